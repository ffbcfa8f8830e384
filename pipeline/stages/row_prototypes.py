"""What is learned once from all of a classifier's classes, so that any later list starts fast."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from embeddings.recipes.class_vectors import ClassVectors
from embeddings.recipes.recipe import Recipe
from embeddings.recipes.text import ClassText
from pipeline.classes import imagenet
from pipeline.classes.text import class_text
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.stages.features import FEATURES
from pipeline.store.artifact import Artifact
from pipeline.zeroshot.lookup import Vectors, checksums_of, lexicon_for
from zsl.arrays import Floats
from zsl.from_names.head import Head

HEAD = "head.npz"
RECIPE = Recipe(("name",))
CLASSES_AT_ONCE = 1000
MIN_KNOWN_CLASSES = 100


@dataclass(frozen=True)
class RowPrototypesStage(Stage):
    """Builds a prototype for each row of a classifier, and learns to predict rows from them."""

    KIND = "row-prototypes"
    REVISION = 1

    rows: Artifact
    vectors: Vectors

    def settings(self) -> dict[str, Any]:
        return {}

    def inputs(self) -> dict[str, str]:
        return {"rows": self.rows.checksum} | checksums_of(self.vectors)

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        with np.load(self.rows.path / FEATURES) as rows:
            weights = rows["features"]
            biases = rows["biases"]
            ids = rows["labels"].tolist()
        texts = [class_text(imagenet.lemmas().get(synset, "").split(", ")) for synset in ids]
        lexicon = lexicon_for(texts, self.vectors)
        blocks = []
        for start in range(0, len(texts), CLASSES_AT_ONCE):
            some = texts[start : start + CLASSES_AT_ONCE]
            blocks.append(RECIPE.transform(ClassVectors(lexicon, some)))
            work.progress(start / len(texts))
        prototypes = np.concatenate(blocks)
        known = int(prototypes.any(axis=1).sum())
        if known < MIN_KNOWN_CLASSES:
            raise InputError(
                f"the vectors know the names of only {known:,} of the backbone's {len(ids):,} "
                f"classes, and {MIN_KNOWN_CLASSES} are needed; name larger ones with --vectors"
            )
        head = Head.fit(weights, biases, prototypes)
        np.savez(
            work.out / HEAD,
            prototypes=head.prototypes,
            centre=head.centre,
            regression=head.regression,
        )
        outcome.facts |= {"classes": len(ids), "known to the vectors": known}


def load_head(rows: Artifact, row_prototypes: Artifact) -> tuple[Head, list[str]]:
    """The classifier with what was learned from it, and the WordNet id of each of its rows."""
    with np.load(rows.path / FEATURES) as layer, np.load(row_prototypes.path / HEAD) as learned:
        return Head(layer["features"], layer["biases"], **learned), layer["labels"].tolist()


def prototypes_like_rows(texts: list[ClassText], vectors: Vectors) -> Floats:
    """Other classes' prototypes, made by the same recipe as those of the rows."""
    return RECIPE.transform(ClassVectors(lexicon_for(texts, vectors), texts))
