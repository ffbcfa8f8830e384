"""A fitted model's folder. Nothing in it is pickled, and it holds no code.

Of plug-ins, it holds the checksums of their files, and a few of their answers, which change with
whatever else they read.
"""

import json
import shlex
import sys
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from embeddings.recipes.best import BEST, recipe_of
from embeddings.recipes.recipe import Recipe
from embeddings.recipes.word_weights import Visualness
from pipeline.classes.class_list import ClassEntry
from pipeline.errors import InputError
from pipeline.plugins.loading import class_name, loaded_plugin
from pipeline.plugins.models import checked_model_name, model_class
from pipeline.plugins.recipes import PluginRecipe, checked_recipe_name, is_built_in
from pipeline.prototypes.texts import EmbeddedClasses
from pipeline.store.manifest import file_checksum
from zsl.arrays import Floats, normalise_rows
from zsl.datasets.prototypes import Prototypes
from zsl.models import MODELS
from zsl.models.base import Model

DESCRIPTION = "model.json"
WEIGHTS = "weights.npz"
CALIBRATION = "calibration.json"
FORMAT_VERSION = 1

PLUGIN_CHECK = "plugin-check.npz"
CLASSES_ASKED = 8
IMAGES_ASKED = 8
TOLERANCE = 1e-3  # of the largest value, since another machine may round differently


@dataclass(frozen=True)
class Estimate:
    """Per-class accuracy, in percent, among classes that were held out of every step."""

    top1: float
    top5: float
    chance: float
    classes: int  # at a time
    folds: int


@dataclass(frozen=True)
class FittedModel:
    """A fitted model, with what it takes to build prototypes for new classes in its space."""

    name: str
    model: Model
    recipe: Recipe
    seen: list[ClassEntry]
    vectors: str  # their checksum
    backbone: str | None
    crops: int | None
    dimensions: int  # of the features
    estimate: Estimate | None
    # For each set of vectors, the checksums of earlier ones in its space.
    relatives: Sequence[Sequence[str]] = ()
    temperature: float | None = None  # turns its scores into confidences

    @property
    def plugins(self) -> dict[str, str]:
        """The names of its plug-ins, by "model" or "recipe"."""
        return _plugins(self.name, "+".join(self.recipe.parts))

    def save(self, folder: Path) -> None:
        """Write the description as JSON, and the learned arrays beside it."""
        description: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "model": self.model.saved_settings(),
            "recipe": self.recipe,
            "seen": self.seen,
            "vectors": self.vectors,
            "backbone": self.backbone,
            "crops": self.crops,
            "dimensions": self.dimensions,
            "estimate": self.estimate,
            "relatives": self.relatives,
        }
        if self.temperature:
            (folder / CALIBRATION).write_text(json.dumps({"temperature": self.temperature}))
        (folder / DESCRIPTION).write_text(json.dumps(description, indent=1, default=asdict))
        np.savez(folder / WEIGHTS, allow_pickle=False, **self.model.learned())

    @classmethod
    def load(cls, folder: Path, named: Collection[str] = ()) -> "FittedModel":
        """Read what `save` wrote. The caller has checked the folder's manifest and its version.

        A folder may come from anyone, so only a plug-in that the user has `named` is imported.
        """
        saved = json.loads((folder / DESCRIPTION).read_text())
        name = saved["name"]
        recipe = saved["recipe"]
        recipe_name = "+".join(recipe["parts"])
        if name not in MODELS:
            # All of a model's attributes are saved, so its class can stand in for an instance.
            same_class = [each for each in named if class_name(each) == class_name(name)]
            if name not in named:
                name = same_class[0] if same_class else class_name(name)
        if recipe_name not in named:
            # What follows the # only tells objects apart within the program that made them.
            stem = recipe_name.partition("#")[0]
            same_stem = [each for each in named if each.partition("#")[0] == stem]
            recipe_name = same_stem[0] if same_stem else recipe_name
        _require_named(list(_plugins(name, recipe_name).values()), named)

        with np.load(folder / WEIGHTS) as weights:
            unfitted = model_class(checked_model_name(name))(**saved["model"])
            model = unfitted.with_learned(dict(weights))
        recipe["visualness"] = Visualness(**recipe["visualness"])
        if recipe["parts"] == [BEST]:
            recipe.setdefault("revision", 1)
        if is_built_in(recipe_name):
            recipe = recipe_of(**_with_tuples(recipe))
        else:
            recipe = PluginRecipe((checked_recipe_name(recipe_name),), chosen=recipe["chosen"])
        if (folder / CALIBRATION).is_file():
            saved |= json.loads((folder / CALIBRATION).read_text())
        return cls(
            name=name,
            model=model,
            recipe=recipe,
            seen=[ClassEntry(**_with_tuples(entry)) for entry in saved["seen"]],
            vectors=saved["vectors"],
            backbone=saved["backbone"],
            crops=saved["crops"],
            dimensions=saved["dimensions"],
            estimate=Estimate(**saved["estimate"]) if saved["estimate"] else None,
            relatives=saved.get("relatives", ()),
            temperature=saved.get("temperature"),
        )


def _plugins(model: str, recipe: str) -> dict[str, str]:
    """Those of the two names that are not built in, by their kind."""
    plugins = {}
    if model not in MODELS:
        plugins["model"] = model
    if not is_built_in(recipe):
        plugins["recipe"] = recipe
    return plugins


def _require_named(plugins: list[str], named: Collection[str]) -> None:
    unnamed = [name for name in plugins if name not in named]
    if unnamed:
        flags = " ".join(f"`plugin` {shlex.quote(name)}" for name in unnamed)
        raise InputError(
            "this classifier was fitted with code that is not part of this tagvec; "
            f"if you trust that code and have it, allow it with {flags}"
        )


def _with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    """Turn back into tuples the values that JSON stored as lists."""
    return {key: tuple(each) if isinstance(each, list) else each for key, each in values.items()}


def save_plugin_check(folder: Path, classifier: FittedModel, seen: EmbeddedClasses) -> None:
    """Record what the classifier's plug-ins are and answer, if it has any."""
    if not classifier.plugins:
        return
    prototypes = seen.prototypes(classifier.recipe)
    asked = normalise_rows(prototypes.vectors[prototypes.known][:CLASSES_ASKED])
    rng = np.random.default_rng(0)
    features = normalise_rows(rng.random((IMAGES_ASKED, classifier.dimensions), np.float32))
    arrays = {"features": features, "asked": asked, "prototypes": prototypes.vectors}
    if "model" in classifier.plugins:
        arrays["scores"] = _scores(classifier, features, asked)
    for kind, name in classifier.plugins.items():
        arrays[f"{kind} file"] = np.array(_file_checksum(kind, name))
    np.savez(folder / PLUGIN_CHECK, allow_pickle=False, **arrays)


def require_same_plugins(
    folder: Path, classifier: FittedModel, seen: EmbeddedClasses | None
) -> None:
    """Refuse plug-ins that differ. `seen` is given if its vectors are those of the fitting."""
    with np.load(folder / PLUGIN_CHECK) as saved:
        for kind, name in classifier.plugins.items():
            is_same = saved[f"{kind} file"] == _file_checksum(kind, name)
            if is_same and kind == "model":
                scores = _scores(classifier, saved["features"], saved["asked"])
                is_same = _agree(scores, saved["scores"])
            elif is_same and seen:
                is_same = _agree(seen.prototypes(classifier.recipe).vectors, saved["prototypes"])
            if not is_same:
                raise InputError(
                    f"the {kind} {name} has changed since the classifier was fitted; "
                    "fit it again, or restore the code and data that it had then"
                )


def _scores(classifier: FittedModel, features: Floats, prototypes: Floats) -> Floats:
    ids = [str(number) for number in range(len(prototypes))]
    return classifier.model.scorer(Prototypes(ids, prototypes))(features)


def _agree(now: Floats, then: Floats) -> bool:
    return now.shape == then.shape and np.allclose(now, then, 0, TOLERANCE * np.abs(then).max())


def _file_checksum(kind: str, name: str) -> str:
    module = loaded_plugin(kind, name).cls.__module__
    file = getattr(sys.modules.get(module), "__file__", None)
    # A script also holds the calls to tagvec, which may change.
    if module == "__main__" or not file or not Path(file).is_file():
        return ""
    return file_checksum(Path(file))
