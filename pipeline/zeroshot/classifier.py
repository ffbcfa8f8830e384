"""The files of a model folder. Nothing in them is pickled."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from embeddings.recipes.best import recipe_of
from embeddings.recipes.recipe import Recipe
from embeddings.recipes.visualness import Visualness
from pipeline.classes.class_list import ClassEntry
from pipeline.errors import one_of
from zsl.models import MODELS
from zsl.models.base import Model

DESCRIPTION, WEIGHTS = "model.json", "weights.npz"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Estimate:
    """Per-class accuracy, in percent, among classes that were held out of every step."""

    top1: float
    top5: float
    chance: float
    classes: int  # at a time
    folds: int


@dataclass(frozen=True)
class Classifier:
    name: str
    model: Model
    recipe: Recipe
    seen: list[ClassEntry]
    vectors: str  # their checksum
    backbone: str | None
    crops: int | None
    dimensions: int  # of the features
    estimate: Estimate | None

    def save(self, folder: Path) -> None:
        settings = {f.name: getattr(self.model, f.name) for f in fields(self.model) if f.init}
        del settings["device"]
        description = {"format_version": FORMAT_VERSION} | vars(self) | {"model": settings}
        (folder / DESCRIPTION).write_text(json.dumps(description, indent=1, default=asdict))
        np.savez(folder / WEIGHTS, allow_pickle=False, **self.model.learned())

    @classmethod
    def load(cls, folder: Path) -> "Classifier":
        saved = json.loads((folder / DESCRIPTION).read_text())
        del saved["format_version"]  # the manifest's has been checked
        model = MODELS[one_of(saved["name"], MODELS, "model")](**saved["model"])
        with np.load(folder / WEIGHTS) as weights:
            saved["model"] = model.with_learned(dict(weights))
        recipe = saved["recipe"]
        recipe["visualness"] = Visualness(**recipe["visualness"])
        saved["recipe"] = recipe_of(**_with_tuples(recipe))
        saved["seen"] = [ClassEntry(**_with_tuples(entry)) for entry in saved["seen"]]
        saved["estimate"] = saved["estimate"] and Estimate(**saved["estimate"])
        return cls(**saved)


def _with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(each) if isinstance(each, list) else each for key, each in values.items()}
