"""One of the two things that `tagvec diff` compares, and its nearest words and classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from embeddings.arrays import Floats
from embeddings.recipes.recipe import Recipe
from embeddings.vectors.alignment import nearest_to_each
from embeddings.vectors.formats import read_vectors
from embeddings.vectors.table import WordVectors
from pipeline.classes.class_list import ClassEntry
from pipeline.engine.runner import Runner
from pipeline.prototypes.builder import PROTOTYPES
from pipeline.prototypes.lookup import Encoder
from pipeline.prototypes.texts import ClassTexts
from pipeline.release import files
from pipeline.release.loading import StoredRelease, is_release, locate
from pipeline.stages.prototypes import PrototypesStage
from pipeline.store.artifact import Input
from pipeline.vectors.opening import vectors_input
from zsl.datasets.npz import read_npz
from zsl.datasets.prototypes import load_prototypes

NEIGHBOURS = 5


@dataclass(frozen=True)
class Side:
    """A release or a set of vectors, opened."""

    location: str
    vectors: Input
    words: WordVectors | None  # an encoder has none
    release: StoredRelease | None = None
    prototypes: Input | None = None

    @classmethod
    def open(cls, runner: Runner, location: str) -> "Side":
        """Open anything that `--vectors` takes. A release brings its own prototypes."""
        vectors = vectors_input(runner, location)
        if isinstance(vectors, Encoder):
            return cls(location, vectors, None)
        words = read_vectors(vectors.path)
        if not is_release(location):
            return cls(location, vectors, words)
        release = locate(location)
        return cls(str(release), vectors, words, release, release.file(files.PROTOTYPES))

    def with_classes(
        self, runner: Runner, classes: Sequence[ClassEntry], recipe: Recipe, wordnet: Path | None
    ) -> "Side":
        """This side with prototypes that are built from its vectors."""
        stage = PrototypesStage(ClassTexts.of(classes, recipe, wordnet), self.vectors, recipe)
        return replace(self, prototypes=runner.run(stage, self.location).file(PROTOTYPES))

    def class_table(self) -> WordVectors:
        """The prototypes, as a table whose words are class ids."""
        assert self.prototypes
        prototypes = load_prototypes(self.prototypes.path)
        return WordVectors(prototypes.ids, prototypes.vectors)

    def class_names(self) -> dict[str, str]:
        """Each class's synonyms, by id."""
        assert self.prototypes
        arrays = read_npz(self.prototypes.path, "ids", "names")
        return dict(zip(arrays["ids"].tolist(), arrays["names"].tolist(), strict=True))

    def about(self) -> dict[str, Any]:
        """The content of `release.json`, which is empty for anything but a release."""
        return self.release.about() if self.release else {}


def word_neighbours(words: WordVectors, keys: Sequence[str]) -> list[dict[str, list[str]]]:
    """For each of these words, the nearest other words."""
    return [{"classes": [], "words": found} for found in _nearest_others(words, keys)]


def class_neighbours(
    side: Side, classes: WordVectors, ids: Sequence[str]
) -> list[dict[str, list[str]]]:
    """For each of these classes, the names of the nearest other classes, and the nearest words."""
    names = side.class_names()
    nearest_words: list[list[str]] = [[] for _ in ids]
    # A recipe that lays several vectors end to end leaves the words' space.
    if side.words is not None and side.words.dim == classes.dim:
        nearest_words = nearest_to_each(side.words, _rows_of(classes, ids), NEIGHBOURS)
    found = []
    for others, words in zip(_nearest_others(classes, ids), nearest_words, strict=True):
        found.append({"classes": [names[other] for other in others], "words": words})
    return found


def _nearest_others(table: WordVectors, keys: Sequence[str]) -> list[list[str]]:
    nearest = nearest_to_each(table, _rows_of(table, keys), NEIGHBOURS + 1)
    found = []
    for key, candidates in zip(keys, nearest, strict=True):
        found.append([each for each in candidates if each != key][:NEIGHBOURS])
    return found


def _rows_of(table: WordVectors, keys: Sequence[str]) -> Floats:
    return table.matrix[[table.rows[key] for key in keys]]
