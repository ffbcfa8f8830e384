"""A whole config, and the rules between its tables."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from embeddings.trainers import TRAINERS
from pipeline.classes.reading import ClassListOptions
from pipeline.engine.options import MachineOptions, PresetOptions
from pipeline.errors import one_of, suggest
from pipeline.plugins.models import model_class
from pipeline.prototypes.recipes import RecipeName, RecipeOptions
from pipeline.stages.features import FeatureOptions
from pipeline.stages.scores import EvaluateOptions, ModelName
from pipeline.stages.start import LATEST
from pipeline.workflows.config.tables import (
    CorpusConfig,
    DatasetConfig,
    EmbeddingConfig,
    Existing,
    Location,
    Name,
    PublishConfig,
    ServiceConfig,
    Several,
    VisualnessConfig,
)

VARYING_KEYS = ("user_filter", "share")


class Config(MachineOptions, PresetOptions, RecipeOptions, ClassListOptions):
    """Every corpus, embedding, recipe and model to score on every data set."""

    version: Literal[1] = Field(default=1, description="The config's format version.")
    store: Location | None = Field(
        default=None, description=MachineOptions.model_fields["store"].description
    )
    recipes: Several[RecipeName] = Field(
        default=["name"],
        description="The recipes to build prototypes with; your own as module:Class.",
    )
    models: Several[ModelName] = Field(
        default=["ridge-s2v"],
        description="The zero-shot models to score; your own as module:Class.",
    )
    wordnet: Existing | None = Field(
        default=None,
        description="WordNet 3.0's folder [default: $TAGVEC_WORDNET, or the usual ones].",
    )
    features: FeatureOptions = FeatureOptions()
    visualness: VisualnessConfig = VisualnessConfig()
    evaluation: EvaluateOptions = EvaluateOptions()
    publish: PublishConfig = PublishConfig()
    service: ServiceConfig = ServiceConfig()
    corpora: dict[Name, CorpusConfig] = Field(default={})
    embeddings: dict[Name, EmbeddingConfig] = Field(default={})
    datasets: dict[Name, DatasetConfig] = Field(default={})

    def offline(self) -> Self:
        """The same config, but using only what the store already holds from Flickr."""
        corpora = {
            name: table.model_copy(update={"max_calls": 0}) for name, table in self.corpora.items()
        }
        visualness = self.visualness.model_copy(update={"max_downloads": 0})
        return self.model_copy(update={"corpora": corpora, "visualness": visualness})

    @field_validator("corpora", mode="before")
    @classmethod
    def _variants(cls, tables: Any) -> Any:
        return expand_variants(tables) if isinstance(tables, dict) else tables

    @field_validator("embeddings")
    @classmethod
    def _models_from_names(cls, tables: dict[str, EmbeddingConfig]) -> dict[str, EmbeddingConfig]:
        for name, table in tables.items():
            if not table.is_trained and len(table.model_fields_set) > 1:
                raise ValueError(
                    f"{name!r} names a 'file', 'encoder', 'combine' or 'prototypes', "
                    "so it takes no other key"
                )
            plain = [key for key in tables if not tables[key].combine] + ["attributes"]
            for part in table.combine or []:
                if part not in plain:
                    raise ValueError(f"{name!r} cannot combine {part!r}; {suggest(part, plain)}")
            start_decides = table.start_from not in (None, LATEST) and name.lower() not in TRAINERS
            if table.is_trained and not table.model and not start_decides:
                model = one_of(name, TRAINERS, "embedding model (set 'model' or 'file')")
                tables[name] = table.model_copy(update={"model": model})
        return tables

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        for name, table in self.embeddings.items():
            if table.is_trained:
                table.check_start()
                if table.model:
                    table.trainer(self.is_thesis)
                if not self.corpora:
                    raise ValueError(f"there is no [corpora.NAME] to train {name!r} on")
        for name, dataset in self.datasets.items():
            if not self.embeddings and not dataset.attributes:
                raise ValueError(f"there is no [embeddings.NAME] to score on {name!r}")
            for model in dataset.models or self.models:
                if model_class(model).ATTRIBUTES_ONLY and not dataset.attributes:
                    raise ValueError(f"{model} needs attributes, which {name!r} does not have")
                may_share = any(one.encoder or one.prototypes for one in self.embeddings.values())
                if model_class(model).SHARED_SPACE_ONLY and not may_share:
                    raise ValueError(f"{model} needs an image-text model as an `encoder`")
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


def expand_variants(tables: dict[str, Any]) -> dict[str, Any]:
    """The [corpora] tables of a config, before they are checked, with one value for each key."""
    for key in VARYING_KEYS:
        expanded = []
        for name, table in tables.items():
            expanded += _variants(name, table, key)
        tables = dict(expanded)
        if len(tables) < len(expanded):
            raise ValueError(f"the values of {key!r} give two corpora the same name")
    return tables


def _variants(name: str, table: Any, key: str) -> list[tuple[str, Any]]:
    values = table.get(key) if isinstance(table, dict) else None
    is_list = isinstance(values, list) and all(isinstance(each, int | float) for each in values)
    if not (values and is_list):
        return [(name, table)]
    if key == "share" and not 0 < min(values) <= max(values) <= 1:
        raise ValueError(f"the shares of {name!r} must be above 0 and at most 1")
    return [(name + _suffix(key, value), table | {key: value}) for value in values]


def _suffix(key: str, value: float) -> str:
    if key == "user_filter":
        return "" if value else "-unfiltered"
    return "" if value == 1 else f"-{100 * value:g}pc"
