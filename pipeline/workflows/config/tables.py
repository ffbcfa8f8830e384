"""A config's tables and kinds of value. A relative path starts from the config's folder."""

import re
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from embeddings.vectors.archives import split_member
from pipeline.classes import imagenet500
from pipeline.classes.reading import ClassFormat
from pipeline.engine.options import Options
from pipeline.files.locations import matching_paths
from pipeline.prototypes.recipes import RecipeName
from pipeline.publishing.validation import PublishOptions
from pipeline.release.loading import is_release
from pipeline.sources.flickr.plan import CollectOptions, VisualnessOptions
from pipeline.stages.benchmarks import rows_backbone
from pipeline.stages.corpus import ImportOptions
from pipeline.stages.pairs import PairOptions
from pipeline.stages.scores import ModelName
from pipeline.stages.start import LATEST
from pipeline.stages.vectors import TrainOptions
from pipeline.store.artifact import InMemory
from pipeline.vectors.opening import MAX_COMBINED
from pipeline.vectors.starts import FINGERPRINT
from pipeline.workflows.visualness import VisualnessSources

Item = TypeVar("Item")
MAX_TASK_HOURS = 29 * 24  # under the visibility timeout in docker/start


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    return path


def _vector_file(path: Path) -> Path:
    """The path may lead into an archive, whose members are checked when it is read."""
    file, _ = split_member(path)
    _existing(file)
    return path


def _expand(patterns: list[Path], info: ValidationInfo) -> list[Path]:
    folder = info.context or Path()
    paths: list[Path] = []
    for pattern in patterns:
        paths += matching_paths(str(pattern), folder)
    return _without_repeats(paths)


def _features(patterns: list[Path], info: ValidationInfo) -> list[Path]:
    """A classifier's rows are no file, and stay as they are named."""
    return patterns if rows_backbone(patterns) else _expand(patterns, info)


def _expand_paths(locations: list[str], info: ValidationInfo) -> list[str]:
    expanded = []
    for location in locations:
        if "://" in location:
            expanded.append(location)
        else:
            expanded += [str(path) for path in _expand([Path(location)], info)]
    return _without_repeats(expanded)


def _class_list(path: Path) -> Path:
    """ImageNet-500's lists are downloaded if they are not there."""
    return path if path.name == imagenet500.NAME else _existing(path)


def _class_lists(paths: list[Path], info: ValidationInfo) -> list[Path]:
    if [path.name for path in paths] == [imagenet500.NAME]:
        return [_beside_config(paths[0], info)]
    return _expand(paths, info)


def _folder_or_name(model: str, info: ValidationInfo) -> str:
    folder = _beside_config(Path(model), info)
    return str(folder) if folder.is_dir() else model


def _location(location: str, info: ValidationInfo) -> str:
    return location if "://" in location else str(_beside_config(Path(location), info))


def _start(location: str, info: ValidationInfo) -> str:
    """The word `latest` and a fingerprint are no paths."""
    if location == LATEST or FINGERPRINT.fullmatch(location):
        return location
    path = _location(location, info)
    if not is_release(path):
        _vector_file(Path(path))
    return path


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise ValueError("a name holds up to 100 letters, digits and . + - _")
    return name


def _or_in_memory(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    """A dict from a Python program may hold values where a file holds paths."""
    values = value if isinstance(value, list) else [value]
    return value if any(isinstance(each, InMemory) for each in values) else check(value)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _without_repeats(items: list[Item]) -> list[Item]:
    return list(dict.fromkeys(items))


IN_MEMORY = WrapValidator(_or_in_memory)
Name = Annotated[str, AfterValidator(_plain_name)]  # names become folders under --out
Location = Annotated[str, AfterValidator(_location)]
StartLocation = Annotated[str, Field(min_length=1), AfterValidator(_start)]
Existing = Annotated[Path, AfterValidator(_beside_config), AfterValidator(_existing)]
VectorFile = Annotated[Path, AfterValidator(_beside_config), AfterValidator(_vector_file)]
ClassList = Annotated[Path, AfterValidator(_beside_config), AfterValidator(_class_list), IN_MEMORY]
Several = Annotated[
    list[Item], BeforeValidator(_as_list), Field(min_length=1), AfterValidator(_without_repeats)
]
Files = Annotated[Several[Path], AfterValidator(_expand)]
FilesOrRows = Annotated[Several[Path], AfterValidator(_features), IN_MEMORY]
FilesOrUrls = Annotated[Several[str], AfterValidator(_expand_paths)]
ClassLists = Annotated[Several[Path], AfterValidator(_class_lists), IN_MEMORY]
FolderOrName = Annotated[str, AfterValidator(_folder_or_name)]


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
    prototypes: Annotated[Existing, IN_MEMORY] | None = Field(
        default=None, description="An .npz of ready prototypes, to score as they are."
    )
    combine: Annotated[Several[str], Field(max_length=MAX_COMBINED)] | None = Field(
        default=None,
        description="Other embeddings of this config, or attributes, to lay side by side.",
    )

    @property
    def is_ready(self) -> bool:
        """Whether it gives vectors for words, and needs neither training nor other embeddings."""
        return bool(self.file or self.encoder)

    @property
    def is_trained(self) -> bool:
        """Whether it is trained on each corpus."""
        return not (self.is_ready or self.combine or self.prototypes)


class VisualnessConfig(VisualnessOptions, VisualnessSources):
    """Scores come from a `file`, from `images`, from `rows`, or else from Flickr."""

    file: Existing | None = Field(default=None, description="A table from `tagvec visualness`.")
    images: Existing | None = Field(
        default=None, description=VisualnessSources.model_fields["images"].description
    )
    tags: Existing | None = Field(
        default=None, description=VisualnessSources.model_fields["tags"].description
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
        default=None,
        description="A folder with res101.mat and att_splits.mat, instead of features. "
        "One class list may describe its classes.",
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
            is_clear = not (self.features or self.images) and len(self.classes or []) <= 1
        else:
            is_clear = bool(self.classes)
        if not is_clear:
            raise ValueError("give 'classes' (with 'features' or 'images' to score) or 'xlsa17'")
        if self.attributes and not self.xlsa17:
            raise ValueError("'attributes' come only with 'xlsa17'")
        if self.attribute_counts and not self.attributes:
            raise ValueError("'attribute_counts' needs attributes = true")
        return self


class PublishConfig(PublishOptions):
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
    overdue_hours: float | None = Field(
        default=None,
        gt=0,
        description="Alert after so long without a successful run "
        "[default: two turns of the schedule, and at least 24].",
    )
    timeout_hours: float = Field(
        default=168, gt=0, le=MAX_TASK_HOURS, description="How long one task may take."
    )
