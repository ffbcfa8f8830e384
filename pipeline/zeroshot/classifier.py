"""The files of a model folder. Nothing in them is pickled."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from embeddings.recipes.best import BEST
from embeddings.recipes.recipe import Recipe
from embeddings.recipes.registry import recipe_of
from embeddings.recipes.visualness import Visualness
from pipeline.classes.class_list import ClassEntry
from pipeline.errors import one_of
from zsl.models import MODELS
from zsl.models.base import Model

DESCRIPTION = "model.json"
WEIGHTS = "weights.npz"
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

    def save(self, folder: Path) -> None:
        """Write the description as JSON, and the learned arrays beside it."""
        settings = {
            field.name: getattr(self.model, field.name)
            for field in fields(self.model)
            if field.init and field.name != "device"
        }
        description: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "model": settings,
            "recipe": self.recipe,
            "seen": self.seen,
            "vectors": self.vectors,
            "backbone": self.backbone,
            "crops": self.crops,
            "dimensions": self.dimensions,
            "estimate": self.estimate,
        }
        if any(self.relatives):
            description["relatives"] = self.relatives
        (folder / DESCRIPTION).write_text(json.dumps(description, indent=1, default=asdict))
        np.savez(folder / WEIGHTS, allow_pickle=False, **self.model.learned())

    @classmethod
    def load(cls, folder: Path) -> "Classifier":
        """Read what `save` wrote. The caller has checked the folder's manifest and its version."""
        saved = json.loads((folder / DESCRIPTION).read_text())
        model_class = MODELS[one_of(saved["name"], MODELS, "model")]
        with np.load(folder / WEIGHTS) as weights:
            model = model_class(**saved["model"]).with_learned(dict(weights))
        recipe = saved["recipe"]
        recipe["visualness"] = Visualness(**recipe["visualness"])
        if recipe["parts"] == [BEST]:
            recipe.setdefault("revision", 1)
        return cls(
            name=saved["name"],
            model=model,
            recipe=recipe_of(**_with_tuples(recipe)),
            seen=[ClassEntry(**_with_tuples(entry)) for entry in saved["seen"]],
            vectors=saved["vectors"],
            backbone=saved["backbone"],
            crops=saved["crops"],
            dimensions=saved["dimensions"],
            estimate=Estimate(**saved["estimate"]) if saved["estimate"] else None,
            relatives=saved.get("relatives", ()),
        )


def _with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    """Turn back into tuples the values that JSON stored as lists."""
    return {key: tuple(each) if isinstance(each, list) else each for key, each in values.items()}
