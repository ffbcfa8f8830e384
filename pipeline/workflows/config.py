"""The TOML config of `tagvec run`."""

import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from embeddings.trainers import TRAINERS
from pipeline.classes import imagenet500
from pipeline.engine.options import MachineOptions, Options, PresetOptions
from pipeline.errors import InputError, one_of, suggest
from pipeline.files.locations import matching_paths
from pipeline.files.text import read_lines
from pipeline.sources.flickr.options import CollectOptions, VisualnessOptions
from pipeline.stages.corpus import ImportOptions
from pipeline.stages.features import FeatureOptions
from pipeline.stages.package import ReleaseOptions
from pipeline.stages.pairs import PairOptions
from pipeline.stages.prototypes import RecipeName, RecipeOptions
from pipeline.stages.scores import EvaluateOptions, ModelName
from pipeline.stages.vectors import TrainOptions
from pipeline.workflows.inputs import MAX_COMBINED
from zsl.models import MODELS

MAX_TASK_HOURS = 29 * 24  # under the visibility timeout in docker/start
VARIANT_SUFFIXES: dict[str, Callable[[float], str]] = {
    "user_filter": lambda is_on: "" if is_on else "-unfiltered",
    "share": lambda share: "" if share == 1 else f"-{100 * share:g}pc",
}

Item = TypeVar("Item")
Parsed = TypeVar("Parsed", bound=BaseModel)


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    return path


def _expand(patterns: list[Path], info: ValidationInfo) -> list[Path]:
    folder = info.context or Path()
    return list(
        dict.fromkeys(path for each in patterns for path in matching_paths(str(each), folder))
    )


def _expand_paths(locations: list[str], info: ValidationInfo) -> list[str]:
    expanded = ([each] if "://" in each else _expand([Path(each)], info) for each in locations)
    return list(dict.fromkeys(str(location) for group in expanded for location in group))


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


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise ValueError("a name holds up to 100 letters, digits and . + - _")
    return name


Name = Annotated[str, AfterValidator(_plain_name)]  # names become folders under --out
Location = Annotated[str, AfterValidator(_location)]
Existing = Annotated[Path, AfterValidator(_beside_config), AfterValidator(_existing)]
ClassList = Annotated[Path, AfterValidator(_beside_config), AfterValidator(_class_list)]
Several = Annotated[
    list[Item],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
    AfterValidator(lambda items: list(dict.fromkeys(items))),
]
Files = Annotated[Several[Path], AfterValidator(_expand)]


class CorpusConfig(ImportOptions, CollectOptions, PairOptions):
    files: Annotated[Several[str], AfterValidator(_expand_paths)] | None = None
    classes: ClassList | None = None  # the files' records must mention one
    collect: ClassList | None = None  # the class list to search Flickr for

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.files or self.collect):
            raise ValueError("the key 'files' or 'collect' is missing")
        if self.classes and not self.files:
            raise ValueError("'classes' filters 'files'; to search Flickr, use 'collect' alone")
        return self


class EmbeddingConfig(TrainOptions):
    """A model to train on every corpus, a `file` of vectors, an `encoder`, or others combined."""

    file: Existing | None = None
    encoder: Annotated[str, AfterValidator(_folder_or_name)] | None = None
    combine: Annotated[Several[str], Field(max_length=MAX_COMBINED)] | None = None

    @property
    def is_ready(self) -> bool:
        return bool(self.file or self.encoder)

    @property
    def is_trained(self) -> bool:
        return not (self.is_ready or self.combine)


class VisualnessConfig(VisualnessOptions):
    """Scores come from a `file`, from folders of `images`, or else from Flickr."""

    file: Existing | None = None
    images: Existing | None = None


class DatasetConfig(Options):
    features: Files | None = None
    images: Files | None = None
    classes: Annotated[Several[Path], AfterValidator(_class_lists)] | None = None  # one per split
    xlsa17: Existing | None = None
    attributes: bool = False
    attribute_counts: list[Annotated[int, Field(ge=1)]] = Field(default=[], max_length=100)
    partial: bool = False  # the images and the class list need only overlap
    models: Several[ModelName] | None = None

    @model_validator(mode="after")
    def _names_one_source(self) -> Self:
        if bool(self.xlsa17) == bool(self.classes) or (
            (self.features or self.images) and self.xlsa17
        ):
            raise ValueError("give 'classes' (with 'features' or 'images' to score) or 'xlsa17'")
        if self.attributes and not self.xlsa17:
            raise ValueError("'attributes' come only with 'xlsa17'")
        if self.attribute_counts and not self.attributes:
            raise ValueError("'attribute_counts' needs attributes = true")
        return self


class PublishConfig(ReleaseOptions):
    """Where `corpus`, `embedding` or `recipe` is None, the best on validation classes is taken."""

    to: Location | None = None
    name: Name | None = None
    dataset: Name | None = None
    corpus: Name | None = None
    embedding: Name | None = None
    recipe: RecipeName | None = None
    model: ModelName = "ridge-s2v"
    margin: float = Field(default=1, ge=0, le=100)


class ServiceConfig(Options):
    schedule: str = "@weekly"  # "never" for none
    watch: Location | None = None
    watch_schedule: str = "*/5 * * * *"
    tolerated_failures: float = Field(default=0.01, ge=0, lt=1)
    retries: int = Field(default=3, ge=0, le=20)
    retry_seconds: float = Field(default=300, ge=0)
    timeout_hours: float = Field(default=168, gt=0, le=MAX_TASK_HOURS)


class Config(MachineOptions, PresetOptions, RecipeOptions):
    version: Literal[1] = 1
    store: Location | None = None
    recipes: Several[RecipeName] = ["name"]  # noqa: RUF012
    models: Several[ModelName] = ["ridge-s2v"]  # noqa: RUF012
    wordnet: Existing | None = None
    features: FeatureOptions = FeatureOptions()
    visualness: VisualnessConfig = VisualnessConfig()
    evaluation: EvaluateOptions = EvaluateOptions()
    publish: PublishConfig = PublishConfig()
    service: ServiceConfig = ServiceConfig()
    corpora: dict[Name, CorpusConfig] = {}  # noqa: RUF012
    embeddings: dict[Name, EmbeddingConfig] = {}  # noqa: RUF012
    datasets: dict[Name, DatasetConfig] = {}  # noqa: RUF012

    def offline(self) -> Self:
        """The same config, making do with what the store holds of Flickr's."""
        corpora = {k: v.model_copy(update={"max_calls": 0}) for k, v in self.corpora.items()}
        visualness = self.visualness.model_copy(update={"max_downloads": 0})
        return self.model_copy(update={"corpora": corpora, "visualness": visualness})

    @field_validator("corpora", mode="before")
    @classmethod
    def _variants(cls, tables: Any) -> Any:
        """A list for `user_filter` or `share` makes a corpus of each value."""
        if not isinstance(tables, dict):
            return tables
        for key, suffix in VARIANT_SUFFIXES.items():
            expanded = []
            for name, table in tables.items():
                values = table.get(key) if isinstance(table, dict) else None
                if (
                    isinstance(values, list)
                    and values
                    and all(type(v) in (bool, int, float) for v in values)
                ):
                    if key == "share" and not 0 < min(values) <= max(values) <= 1:
                        raise ValueError(f"the shares of {name!r} must be above 0 and at most 1")
                    expanded += [(name + suffix(value), table | {key: value}) for value in values]
                else:
                    expanded.append((name, table))
            if len(tables := dict(expanded)) < len(expanded):
                raise ValueError(f"the values of {key!r} give two corpora the same name")
        return tables

    @field_validator("embeddings")
    @classmethod
    def _models_from_names(cls, tables: dict[str, EmbeddingConfig]) -> dict[str, EmbeddingConfig]:
        for name, table in tables.items():
            if not table.is_trained and len(table.model_fields_set) > 1:
                raise ValueError(
                    f"{name!r} names a 'file', 'encoder' or 'combine', so it takes no other key"
                )
            plain = [key for key in tables if not tables[key].combine]
            if unknown := [part for part in table.combine or [] if part not in plain]:
                raise ValueError(
                    f"{name!r} cannot combine {unknown[0]!r}; {suggest(unknown[0], plain)}"
                )
            if table.is_trained and not table.model:
                model = one_of(name, TRAINERS, "embedding model (set 'model' or 'file')")
                tables[name] = table.model_copy(update={"model": model})
        return tables

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        for name, table in self.embeddings.items():
            if table.is_trained:
                table.trainer(self.preset == "thesis")
                if not self.corpora:
                    raise ValueError(f"there is no [corpora.NAME] to train {name!r} on")
        for name, dataset in self.datasets.items():
            if not self.embeddings and not dataset.attributes:
                raise ValueError(f"there is no [embeddings.NAME] to score on {name!r}")
            for model in dataset.models or self.models:
                if MODELS[model].ATTRIBUTES_ONLY and not dataset.attributes:
                    raise ValueError(f"{model} needs attributes, which {name!r} does not have")
        if not self.corpora and not self.datasets and not self.publish.to:
            raise ValueError("there is nothing to run; add a [corpora.NAME] or [datasets.NAME]")
        return self


class Outline(BaseModel):
    """What shapes the DAGs. It is read without looking at any file that the config names."""

    service: ServiceConfig = ServiceConfig()
    evaluation: dict[str, Any] = {}
    embeddings: dict[str, dict[str, Any]] = {}

    @property
    def trains_on_gpu(self) -> bool:
        return any(map(_asks_for_cuda, self.embeddings.values()))

    @property
    def scores_on_gpu(self) -> bool:
        return _asks_for_cuda(self.evaluation)


def _asks_for_cuda(table: dict[str, Any]) -> bool:
    return str(table.get("device")).lower().startswith("cuda")


TABLES: dict[str, type[Options]] = {
    "corpora": CorpusConfig,
    "embeddings": EmbeddingConfig,
    "datasets": DatasetConfig,
    "evaluation": EvaluateOptions,
    "features": FeatureOptions,
    "visualness": VisualnessConfig,
    "publish": PublishConfig,
    "service": ServiceConfig,
}


def load_config(path: Path) -> Config:
    return _validated(Config, path)


def load_outline(path: Path) -> Outline:
    return _validated(Outline, path)


def _validated(model: type[Parsed], path: Path) -> Parsed:
    if not path.is_file():
        raise InputError(f"the config {path} does not exist")
    try:
        return model.model_validate(tomllib.loads("".join(read_lines(path))), context=path.parent)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as failure:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        cause = min(failure.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise InputError(f"{path}: {_describe(cause)}") from None


def _describe(error: Any) -> str:
    keys = [key for key in error["loc"] if isinstance(key, str) and key != "[key]"]
    where = ".".join(keys)
    if error["type"] == "extra_forbidden":
        table = TABLES[keys[0]] if len(keys) > 1 else Config
        return f"unknown key {where!r}; {suggest(keys[-1], table.model_fields)}"
    if error["type"] == "missing":
        return f"the key {where!r} is missing"
    if error["type"] in ("model_type", "dict_type"):
        shape = f"{keys[0]}.NAME" if keys[0] in ("corpora", "embeddings", "datasets") else where
        return f"{where!r} should be a table, as in [{shape}]"
    return f"{where}: " * bool(where) + error["msg"].removeprefix("Value error, ")
