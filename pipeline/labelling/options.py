"""The options of `classify` and `tag`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from pipeline.engine.options import Device, Flag, Options
from pipeline.prototypes.recipes import RecipeName

DEFAULT_IMAGE_TEXT = "google/siglip2-base-patch16-224"
DEFAULT_BACKBONE = "convnext_tiny.fb_in22k"


class KeepOptions(Options):
    """Where to put labels or keywords, beside the command's output."""

    sidecars: bool = Field(
        default=False, description="Add the results to each photo's XMP sidecar, as keywords."
    )
    lightroom: bool = Field(
        default=False, description="The same, with a sidecar named a.xmp, as Lightroom wants."
    )
    links: Path | None = Field(
        default=None, description="Also make a folder of links to the photos for each name here."
    )

    @property
    def keeps_any(self) -> bool:
        """Whether sidecars or links were asked for."""
        return bool(self.sidecars or self.lightroom or self.links)


class TagOptions(KeepOptions):
    """How to suggest keywords."""

    top: Annotated[int, Flag(("--top", "-k"))] = Field(
        default=10, ge=1, le=100, description="Keywords per photo."
    )
    min_confidence: float = Field(
        default=0, ge=0, le=1, description="Leave out keywords below this confidence."
    )
    own_tags: bool = Field(
        default=True, description="Go by the keywords that a photo has, and do not repeat them."
    )
    device: Device = "auto"


class ClassifyOptions(KeepOptions):
    """How to label images."""

    min_confidence: float = Field(
        default=0, ge=0, le=1, description="Leave photos unlabelled below this confidence."
    )
    include_seen: bool = Field(
        default=False, description="Also choose from the classes that the model was fitted on."
    )
    recipe: RecipeName | None = Field(
        default=None, description="Refuse a model with another recipe."
    )
    plugin: list[str] = Field(
        default=[],
        description="A model or recipe of your own that --model may import; repeatable.",
    )
    image_text: str | None = Field(
        default=None,
        description="Without --model: an image-text model, or none for the thesis's kind of "
        f"zero-shot [default: {DEFAULT_IMAGE_TEXT}; none with --vectors].",
    )
    backbone: str | None = Field(
        default=None,
        description="A timm model for ImageNet, or none "
        f"[default: the model's, or {DEFAULT_BACKBONE}].",
    )
    examples: Path | None = Field(
        default=None,
        description="Without --model: labelled photos in a folder for each class, or a corrected "
        "CSV of labels.",
    )
    together: bool = Field(
        default=True,
        description="Without --model: let a label depend on what the other photos show.",
    )
    multi: bool = Field(
        default=False, description="Without --model: answer yes or no for each name on its own."
    )
    device: Device = "auto"
