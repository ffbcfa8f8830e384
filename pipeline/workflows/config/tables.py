"""The tables of a config. Each adds its inputs to the options of the stages that it runs."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from pipeline.classes.reading import ClassFormat
from pipeline.engine.options import Options
from pipeline.release.promotion import DEFAULT_MARGIN, DEFAULT_MIN_COVERAGE
from pipeline.sources.flickr.options import CollectOptions, VisualnessOptions
from pipeline.stages.classifier_rows import DEFAULT_BACKBONE
from pipeline.stages.corpus import ImportOptions
from pipeline.stages.package import ReleaseOptions
from pipeline.stages.pairs import PairOptions
from pipeline.stages.prototypes import RecipeName
from pipeline.stages.scores import ModelName
from pipeline.stages.vectors import TrainOptions
from pipeline.workflows.config.values import (
    ClassList,
    ClassLists,
    Existing,
    Files,
    FilesOrRows,
    FilesOrUrls,
    FolderOrName,
    Location,
    Name,
    Several,
    StartLocation,
    VectorFile,
)
from pipeline.workflows.inputs import MAX_COMBINED

MAX_TASK_HOURS = 29 * 24  # under the visibility timeout in docker/start


class CorpusConfig(ImportOptions, CollectOptions, PairOptions):
    """Files to import, a class list to search Flickr for, or both; and how to count them."""

    files: FilesOrUrls | None = Field(default=None, description="Paths, globs or URLs to import.")
    classes: ClassList | None = Field(
        default=None, description="Keep only the files' records that mention a class of this list."
    )
    collect: ClassList | None = Field(
        default=None, description="A class list to search Flickr for."
    )

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.files or self.collect):
            raise ValueError("the key 'files' or 'collect' is missing")
        if self.classes and not self.files:
            raise ValueError("'classes' filters 'files'; to search Flickr, use 'collect' alone")
        return self


class EmbeddingConfig(TrainOptions):
    """A model to train on every corpus, or one of the four keys that take its place."""

    start_from: StartLocation | None = Field(
        default=None,
        description="Vectors to start from: a file, a folder, a release, a stored fingerprint, "
        "or latest for the config's own latest release.",
    )
    file: VectorFile | None = Field(
        default=None, description="Ready-made vectors, instead of training."
    )
    encoder: FolderOrName | None = Field(
        default=None, description="A sentence encoder's name or folder, instead of training."
    )
    prototypes: Existing | None = Field(
        default=None, description="An .npz of ready prototypes, to score as they are."
    )
    combine: Annotated[Several[str], Field(max_length=MAX_COMBINED)] | None = Field(
        default=None, description="Other embeddings of this config, to lay side by side."
    )

    @property
    def is_ready(self) -> bool:
        """Whether it gives vectors for words, and needs neither training nor other embeddings."""
        return bool(self.file or self.encoder)

    @property
    def is_trained(self) -> bool:
        """Whether it is trained on each corpus."""
        return not (self.is_ready or self.combine or self.prototypes)


class VisualnessConfig(VisualnessOptions):
    """Scores come from a `file`, from folders of `images`, or else from Flickr."""

    file: Existing | None = Field(default=None, description="A table from `tagvec visualness`.")
    images: Existing | None = Field(
        default=None, description="A folder with a folder of images per word."
    )


class DatasetConfig(Options):
    """Classes to build prototypes for, and the images to score them on."""

    features: FilesOrRows | None = Field(
        default=None, description="Files of image features, or rows:TIMM_NAME for a proxy."
    )
    images: Files | None = Field(
        default=None, description="Folders of images, to extract features from."
    )
    classes: ClassLists | None = Field(default=None, description="Class lists, one for each split.")
    class_format: ClassFormat | None = Field(
        default=None, description="How to read these class lists [default: the config's]."
    )
    class_key: str | None = Field(
        default=None, description="Which list, sheet or column to read [default: the config's]."
    )
    xlsa17: Existing | None = Field(
        default=None, description="A folder with res101.mat and att_splits.mat, instead of these."
    )
    attributes: bool = Field(
        default=False, description="Also score the xlsa17 folder's own attributes."
    )
    attribute_counts: list[Annotated[int, Field(ge=1)]] = Field(
        default=[], max_length=100, description="Also score random subsets of so many attributes."
    )
    partial: bool = Field(
        default=False, description="The images and the class list need only overlap."
    )
    models: Several[ModelName] | None = Field(
        default=None, description="Models for this data set [default: the config's]."
    )

    @model_validator(mode="after")
    def _names_one_source(self) -> Self:
        if self.xlsa17:
            is_clear = not (self.classes or self.features or self.images)
        else:
            is_clear = bool(self.classes)
        if not is_clear:
            raise ValueError("give 'classes' (with 'features' or 'images' to score) or 'xlsa17'")
        if self.attributes and not self.xlsa17:
            raise ValueError("'attributes' come only with 'xlsa17'")
        if self.attribute_counts and not self.attributes:
            raise ValueError("'attribute_counts' needs attributes = true")
        return self


class PublishConfig(ReleaseOptions):
    """What to publish, and where."""

    to: Location | None = Field(
        default=None, description="A folder, s3://BUCKET/PREFIX or hf://OWNER/REPOSITORY."
    )
    name: Name | None = Field(
        default=None, description="The name of the releases [default: the class list's]."
    )
    dataset: Name | None = Field(
        default=None, description="Whose classes to publish [default: the first with a class list]."
    )
    corpus: Name | None = Field(
        default=None, description="The corpus to publish [default: the best on validation classes]."
    )
    embedding: Name | None = Field(
        default=None,
        description="The embedding to publish [default: the best on validation classes].",
    )
    recipe: RecipeName | None = Field(
        default=None, description="The recipe to publish [default: the config's best, or name]."
    )
    model: ModelName = Field(default="ridge-s2v", description="The model that validates a release.")
    margin: float = Field(
        default=DEFAULT_MARGIN,
        ge=0,
        le=100,
        description="Points below the best that still move latest.",
    )
    min_coverage: float = Field(
        default=DEFAULT_MIN_COVERAGE,
        ge=0,
        le=1,
        description="The share of its classes that a release must cover to move latest.",
    )
    align: bool = Field(
        default=True, description="Rotate the vectors onto those of the previous release."
    )
    rows: str | None = Field(
        default=None,
        description="The timm model whose rows validate a release without images, or none to "
        f"waive the comparison [default: $TAGVEC_ROWS, or {DEFAULT_BACKBONE}].",
    )


class ServiceConfig(Options):
    """When Airflow runs the config, and how patient it is."""

    schedule: str = Field(
        default="@weekly", description="When to collect: a cron line, a preset, or never."
    )
    watch: Location | None = Field(
        default=None, description="A folder where new class lists are dropped."
    )
    watch_schedule: str = Field(default="*/5 * * * *", description="When to look into that folder.")
    tolerated_failures: float = Field(
        default=0.01,
        ge=0,
        lt=1,
        description="The share of queries, or of words to measure, that may be missing.",
    )
    retries: int = Field(
        default=3, ge=0, le=20, description="How often a failed task is tried again."
    )
    retry_seconds: float = Field(default=300, ge=0, description="The wait before the first retry.")
    timeout_hours: float = Field(
        default=168, gt=0, le=MAX_TASK_HOURS, description="How long one task may take."
    )
