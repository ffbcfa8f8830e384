"""One of the two things that `tagvec diff` compares: its words, and its classes if it has any."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from embeddings.recipes.recipe import Recipe
from embeddings.vectors.formats import read_vectors
from embeddings.vectors.table import WordVectors
from pipeline.classes.class_list import ClassEntry
from pipeline.engine.runner import Runner
from pipeline.release import files
from pipeline.release.loading import StoredRelease, is_release, locate
from pipeline.stages.prototypes import PROTOTYPES, PrototypesStage
from pipeline.store.artifact import Input
from pipeline.workflows.inputs import vectors_input
from pipeline.zeroshot.lookup import Encoder
from pipeline.zeroshot.texts import ClassTexts
from zsl.datasets.npz import read_npz
from zsl.datasets.prototypes import load_prototypes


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
