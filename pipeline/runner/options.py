"""Each stage's settings and their limits, shared by configs and the command line."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ByteSize,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from embeddings.recipes.best import BEST
from embeddings.recipes.recipe import PARTS, WEIGHTINGS
from embeddings.recipes.visualness import MAX_IMAGES, MIN_IMAGES
from embeddings.trainers import TRAINERS, make_trainer
from embeddings.trainers.base import Trainer
from pipeline.errors import InputError, one_of
from pipeline.release.files import EXPORTS
from pipeline.sources import FORMATS
from pipeline.sources.tables import USUAL_COLUMNS
from pipeline.stages.base import Resources
from zsl.devices import DEVICE
from zsl.models import MODELS

MIN_MEMORY = 256 * 10**6
FLICKR_CALLS_PER_HOUR = 3600
MAX_TASK_HOURS = 29 * 24  # under the visibility timeout in docker/start
PRESETS = ("default", "thesis")


def _choice(options: Iterable[str], what: str) -> AfterValidator:
    return AfterValidator(partial(one_of, options=options, what=what))


def _device_name(name: str) -> str:
    if not DEVICE.fullmatch(name.lower()):
        raise ValueError("choose from auto, cpu, cuda, cuda:N, mps")
    return name.lower()


def _training_device(name: str) -> str:
    if not re.fullmatch(r"cpu|torch-cpu|cuda(:\d{1,2})?", name.lower()):
        raise ValueError("choose from cpu, cuda, cuda:N, torch-cpu")
    return name.lower()


def recipe_name(text: str) -> str:
    """A recipe's parts in their usual order. Either weighting implies `definition`."""
    parts = {one_of(part.strip(), (*PARTS, BEST), "recipe") for part in text.split("+")}
    if BEST in parts:
        if len(parts) > 1:
            raise InputError(f"the recipe {BEST} is whole; it takes no other part")
        return BEST
    if len(parts & WEIGHTINGS) > 1:
        parts.discard("definition")
    if len(parts & WEIGHTINGS) > 1:
        raise InputError("a definition is weighted by visualness or by attention, not by both")
    return "+".join(part for part in PARTS if part in parts)


Preset = Annotated[str, _choice(PRESETS, "preset")]
RecipeName = Annotated[str, AfterValidator(recipe_name)]
ModelName = Annotated[str, _choice(MODELS, "model")]
TrainerName = Annotated[str, _choice(TRAINERS, "embedding model")]
Device = Annotated[str, AfterValidator(_device_name)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def from_flags(cls, **flags: Any) -> Self:
        """Flags that were not given are None."""
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})
        except ValidationError as failure:
            error = failure.errors()[0]
            flag = "--" + str(error["loc"][0]).replace("_", "-").replace("columns", "column")
            raise InputError(f"{flag}: {error['msg'].removeprefix('Value error, ')}") from None

    @classmethod
    def among(cls, flags: Mapping[str, Any]) -> Self:
        """From all of a command's flags, those that are this class's fields."""
        return cls.from_flags(**{name: flags[name] for name in cls.model_fields})

    def only(self, options: type["Options"]) -> dict[str, Any]:
        """The values of one base class's fields."""
        return self.model_dump(include=set(options.model_fields))


class MachineOptions(Options):
    threads: int | None = Field(default=None, ge=1, le=1024)
    memory: ByteSize = ByteSize(2 * 10**9)

    @field_validator("memory", mode="wrap")
    @classmethod
    def _enough(cls, given: Any, parse: ValidatorFunctionWrapHandler) -> ByteSize:
        with suppress(ValidationError):
            if (memory := parse(given)) >= MIN_MEMORY:
                return memory
        raise ValueError("give at least 256MB, with its unit, as in 4GB")

    def resources(self) -> Resources:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return Resources(self.threads or cores or 1, int(self.memory))


class ImportOptions(Options):
    format: Annotated[str, _choice(FORMATS, "format")] | None = None
    columns: dict[Annotated[str, _choice(USUAL_COLUMNS, "field")], str] = {}
    skip_bad_rows: bool = False
    host_as_owner: bool = False


class FlickrOptions(Options):
    endpoint: str = "https://api.flickr.com/services/rest/"
    calls_per_hour: int = Field(default=3500, ge=1)
    timeout: float = Field(default=30, gt=0, le=3600)

    @field_validator("endpoint")
    @classmethod
    def _on_the_web(cls, endpoint: str) -> str:
        address = urlsplit(endpoint)
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError("give an http:// or https:// address")
        return endpoint

    @field_validator("calls_per_hour")
    @classmethod
    def _within_flickrs_limit(cls, rate: int, info: ValidationInfo) -> int:
        host = urlsplit(info.data.get("endpoint", "")).hostname
        if rate > FLICKR_CALLS_PER_HOUR and f".{host}".endswith(".flickr.com"):
            raise ValueError(f"Flickr disables keys that pass {FLICKR_CALLS_PER_HOUR:,} an hour")
        return rate


class CollectOptions(FlickrOptions):
    limit: int = Field(default=5000, ge=1, le=100_000)
    max_calls: int | None = Field(default=None, ge=0)
    max_age: float = Field(default=180, ge=0)  # days


class VisualnessOptions(FlickrOptions):
    limit: int = Field(default=MAX_IMAGES, ge=2, le=500)
    min_images: int = Field(default=MIN_IMAGES, ge=2, le=500)
    max_downloads: int | None = Field(default=None, ge=0)
    downloads_per_hour: int | None = Field(default=None, ge=1)

    @property
    def pace(self) -> int:
        return self.downloads_per_hour or self.calls_per_hour


class PairOptions(Options):
    min_users: int = Field(default=5, ge=1, lt=2**31)
    user_filter: bool = True
    share: float = Field(default=1, gt=0, le=1)  # of the records
    window: int = Field(default=10, ge=1, le=100)  # for running text


class TrainOptions(Options):
    """None leaves a setting to the preset, or else to the trainer."""

    model: TrainerName | None = None
    engine: Annotated[str, _choice(["native", "reference"], "engine")] = "native"
    device: Annotated[str, AfterValidator(_training_device)] = "cpu"
    dim: int | None = Field(default=None, ge=1, le=4096)
    epochs: int | None = Field(default=None, ge=1, le=100_000)
    learning_rate: float | None = Field(default=None, gt=0, le=10)
    seed: Seed | None = None
    negatives: int | None = Field(default=None, ge=1, le=100)
    sample: float | None = Field(default=None, gt=0, le=1)
    min_n: int | None = Field(default=None, ge=1, le=20)
    max_n: int | None = Field(default=None, ge=1, le=20)
    buckets: int | None = Field(default=None, ge=1, le=50_000_000)
    x_max: float | None = Field(default=None, gt=0)
    alpha: float | None = Field(default=None, ge=0, le=2)
    glove_python: str | None = None

    def trainer(self, thesis: bool) -> Trainer:
        given = {
            name: value for name, value in self.only(TrainOptions).items() if value is not None
        }
        model, engine = given.pop("model"), given.pop("engine")
        if (model, engine) == ("glove", "reference"):
            given.setdefault("glove_python", os.environ.get("TAGVEC_GLOVE_PYTHON", ""))
        return make_trainer(model, engine, thesis, **given)


class FeatureOptions(Options):
    backbone: str = "resnet101.tv_in1k"
    crops: Literal[1, 10] = 1
    device: Device = "auto"


class RecipeOptions(Options):
    """None leaves a setting to be chosen on validation classes."""

    mu: float | None = Field(default=None, ge=0, le=1)
    tau: float | None = Field(default=None, ge=1e-6)


class EvaluateOptions(Options):
    runs: int = Field(default=5, ge=1, le=100)
    seed: Seed = 0
    generalised: bool = False
    errors: bool = False
    device: Device = "auto"


class ReleaseOptions(Options):
    formats: list[Annotated[str, _choice(EXPORTS, "format")]] = [
        "word2vec-text",
        "word2vec-binary",
        "fasttext-bin",
    ]
    license: str = Field(default="unknown", max_length=100)
    terms: str = Field(default="", max_length=10_000)


class ServiceOptions(Options):
    schedule: str = "@weekly"  # "never" for none
    watch: str | None = None
    watch_schedule: str = "*/5 * * * *"
    tolerated_failures: float = Field(default=0.01, ge=0, lt=1)
    retries: int = Field(default=3, ge=0, le=20)
    retry_seconds: float = Field(default=300, ge=0)
    timeout_hours: float = Field(default=168, gt=0, le=MAX_TASK_HOURS)
