"""Models by name, and the adapter that gives a plug-in the interface of the built-in ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from pipeline.plugins import runs
from pipeline.plugins.loading import load_plugin, loaded_plugin
from pipeline.plugins.plugin import Plugin, as_json, seeded, value_checksum
from zsl import models as built_in
from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import BATCH_SIZE, Samples
from zsl.errors import ModelError
from zsl.models import MODELS
from zsl.models.base import Model, ParamGrid, Scorer

MAX_FEATURE_BYTES = 32 * 10**9  # three times ImageNet's
SKIPPED = "settings that failed, and were left out of the search"


def checked_model_name(name: str, folder: Path | None = None) -> str:
    """Check a built-in model's name, or load the plug-in that a user names."""
    if name.lower() in MODELS:
        return name.lower()
    return load_plugin("model", name.strip(), MODELS, folder).name


def model_class(name: str) -> type[Model]:
    """The class of a built-in model, or an adapter for a plug-in."""
    if name in MODELS:
        return MODELS[name]
    plugin = loaded_plugin("model", name)

    class Adapter(PluginModel):
        PLUGIN = plugin
        GRID: ClassVar[ParamGrid] = dict(plugin.grid)
        STOCHASTIC = getattr(plugin.target, "STOCHASTIC", True)

    return Adapter


def model_settings(name: str) -> dict[str, str | int]:
    """Describe a model for a fingerprint."""
    if name in MODELS:
        return built_in.model_settings(name)
    return {"model": name, runs.SETTING: runs.current_run()}


def skipped_settings(model: Model) -> list[str]:
    """Why some of a model's settings were skipped."""
    if not isinstance(model, PluginModel):
        return []
    return list(dict.fromkeys(model.skipped))


@dataclass(kw_only=True)
class PluginModel(Model):
    """Hands a plug-in plain arrays of its own, and checks what it returns."""

    PLUGIN: ClassVar[Plugin]

    settings: dict[str, Any] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # one list, which all copies share
    _fitted: Any = field(default=None, init=False, repr=False)
    _failure: ModelError | None = field(default=None, init=False, repr=False)

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        features = self._features(samples)
        with self.PLUGIN.running("fit", self.settings), seeded(self.seed):
            self._fitted = self._instance()
            self._fitted.fit(features, samples.labels.copy(), prototypes.vectors.copy())
        return self

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        """A setting whose fit fails is yielded too, and raises its error when it is scored."""
        for settings in self.PLUGIN.grid_points():
            candidate = replace(self, settings=settings)
            try:
                candidate.fit(samples, prototypes)
            except ModelError as error:
                candidate._failure = error
            yield candidate

    def scorer(self, prototypes: Prototypes) -> Scorer:
        if self._failure:
            raise self._failure

        def scores(features: Floats) -> Floats:
            with self.PLUGIN.running("scores", self.settings), seeded(self.seed):
                result = self._fitted.scores(features.copy(), prototypes.vectors.copy())
            shape = len(features), len(prototypes)
            return self.PLUGIN.matrix(result, *shape, "scores", self.settings)

        return scores

    def skip(self, error: ModelError) -> None:
        self.skipped.append(str(error))

    def grid_point(self) -> dict[str, Any]:
        return as_json(self.settings)

    def saved_settings(self) -> dict[str, Any]:
        if as_json(self.settings) != self.settings:
            raise self.PLUGIN.failure("only numbers and texts can be saved as settings", {})
        return {"seed": self.seed, "settings": as_json(self.settings)}

    def learned(self) -> dict[str, Any]:
        """The attributes that hold arrays, numbers or texts. `fit` may set no others."""
        with self.PLUGIN.running("its constructor", self.settings):
            before = vars(self._instance())
        learned = {}
        for name, value in vars(self._fitted).items():
            is_array = isinstance(value, np.ndarray) and value.dtype != object
            if is_array or isinstance(value, np.generic | bool | int | float | str):
                learned[f"{name}_"] = value  # np.savez keeps some plain names for itself
            elif name not in before or value_checksum(value) != value_checksum(before[name]):
                raise self.PLUGIN.failure(
                    f"its attribute {name!r} is a {type(value).__name__}; "
                    "to be saved, a model keeps what it learns in numpy arrays, such as weights",
                    {},
                )
        return learned

    def _store_learned(self, learned: Mapping[str, Any]) -> None:
        with self.PLUGIN.running("its constructor", self.settings):
            self._fitted = self._instance()
        for name, array in learned.items():
            value = array.item() if np.ndim(array) == 0 and hasattr(array, "item") else array
            vars(self._fitted)[name.removesuffix("_")] = value

    def _instance(self) -> Any:
        return self.PLUGIN.instance(self.settings | {"seed": self.seed, "device": self.device})

    def _features(self, samples: Samples) -> Floats:
        size = 4 * len(samples) * samples.dim
        if size > MAX_FEATURE_BYTES:
            problem = f"a plug-in gets up to {MAX_FEATURE_BYTES / 1e9:g} GB of features"
            raise self.PLUGIN.failure(f"{problem}, and these take {size / 1e9:.0f} GB", {})
        features = np.empty((len(samples), samples.dim), np.float32)
        for start in range(0, len(samples), BATCH_SIZE):
            rows = slice(start, start + BATCH_SIZE)
            features[rows], _ = samples.batch(rows)
        return features
