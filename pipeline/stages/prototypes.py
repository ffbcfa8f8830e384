"""Prototypes: one vector per class, from word vectors and a recipe."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from embeddings.recipes import RECIPES
from embeddings.recipes.base import Coverage, Embedded
from pipeline.classes.class_list import ClassEntry
from pipeline.classes.lookup import class_text, vectors_for
from pipeline.errors import InputError
from pipeline.stages.base import Outcome, Stage, Workspace
from pipeline.store.artifact import Input
from pipeline.store.manifest import digest
from zsl.datasets.prototypes import Prototypes, save_prototypes

PROTOTYPES = "prototypes.npz"
GAPS = {
    Coverage.UNKNOWN: "classes with no known word, so no prototype",
    Coverage.GUESSED: "classes only guessed from subwords",
    Coverage.PARTIAL: "classes with some unknown words",
}


@dataclass(frozen=True)
class PrototypesStage(Stage):
    KIND = "prototypes"
    REVISION = 1

    classes: Sequence[ClassEntry]
    vectors: Input
    recipe: str

    def settings(self) -> dict[str, Any]:
        return {"recipe": self.recipe}

    def inputs(self) -> dict[str, str]:
        # Not the splits, so that every split of one data set shares its prototypes.
        names = digest([(entry.id, entry.synonyms) for entry in self.classes])
        return {"classes": names, "vectors": self.vectors.checksum}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        texts = [class_text(entry.synonyms) for entry in self.classes]
        recipe = RECIPES[self.recipe]().fit(vectors_for(texts, self.vectors.path))
        embedded = recipe.transform(texts)
        matrix = np.stack([each.vector for each in embedded])
        if not matrix.any():
            labels = ", ".join(entry.label for entry in self.classes[:5])
            raise InputError(f"the vectors know no word of any class, such as {labels}")
        save_prototypes(
            Prototypes([entry.id for entry in self.classes], matrix),
            work.out / PROTOTYPES,
            names=[", ".join(entry.synonyms) for entry in self.classes],
            coverage=[each.coverage.value for each in embedded],
        )
        outcome.facts["classes"] = len(embedded)
        outcome.counted.update(each.coverage.value for each in embedded)
        self._name_gaps(embedded, outcome)

    def _name_gaps(self, embedded: list[Embedded], outcome: Outcome) -> None:
        gaps, twins = defaultdict(list), defaultdict(list)
        for entry, each in zip(self.classes, embedded, strict=True):
            lacks = f" (lacks {', '.join(each.missing)})" * (each.coverage == Coverage.PARTIAL)
            gaps[each.coverage].append(entry.label + lacks)
            if each.vector.any():
                twins[each.vector.tobytes()].append(entry.label)
        for coverage, message in GAPS.items():
            outcome.notice(message, gaps[coverage])
        groups = [" = ".join(labels) for labels in twins.values() if len(labels) > 1]
        outcome.notice("groups of classes with identical prototypes", groups)
