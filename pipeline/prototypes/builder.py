"""One vector per class, from word vectors and a recipe."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from embeddings.recipes.recipe import Recipe
from pipeline.classes.class_list import ClassEntry, class_from_name
from pipeline.plugins.recipes import PluginRecipe, plain_recipe
from pipeline.prototypes.lookup import VectorSource, image_text_models
from pipeline.prototypes.texts import ClassTexts, EmbeddedClasses
from zsl.datasets.dataset import Dataset
from zsl.datasets.prototypes import Prototypes, save_prototypes

PROTOTYPES = "prototypes.npz"
WORD_WEIGHTS = "word-weights.json"
LEARNED = "learned.json"  # what a recipe needs for further classes, beside its settings


@dataclass(frozen=True)
class BuiltPrototypes:
    """Prototypes, with the fitted recipe that made them and what is missing from them."""

    prototypes: Prototypes
    recipe: Recipe
    names: list[str]  # each class's synonyms
    coverage: list[str]  # how much of each class's name the vectors know
    notices: dict[str, list[str]]
    word_weights: dict[str, list[tuple[str, float]]] | None  # of each class's definition
    image_text: bool = False  # whether an image-text model gave them

    def save(self, folder: Path) -> None:
        """Write the prototypes file, and the weights of the words if there are any."""
        save_prototypes(
            self.prototypes,
            folder / PROTOTYPES,
            names=self.names,
            coverage=self.coverage,
            recipe="+".join(self.recipe.parts),
            **self.recipe.settings(),
            **({"image_text": True} if self.image_text else {}),
        )
        if self.word_weights is not None:
            (folder / WORD_WEIGHTS).write_text(json.dumps(self.word_weights))
        attention, visualness = self.recipe.attention, self.recipe.visualness.measured
        if attention or visualness:
            learned = {"format_version": 1, "attention": attention, "visualness": visualness}
            (folder / LEARNED).write_text(json.dumps(learned))


@dataclass(frozen=True)
class PrototypeBuilder:
    """Builds prototypes for any number of class lists. `LoadedVectors` are indexed only once."""

    vectors: VectorSource
    recipe: Recipe = field(default_factory=lambda: plain_recipe("name"))
    wordnet: Path | None = None

    def build(self, classes: Sequence[ClassEntry | str]) -> BuiltPrototypes:
        """Build a prototype for each class. A name stands for the class that has it as its id."""
        entries = [
            class_from_name(each, each) if isinstance(each, str) else each for each in classes
        ]
        return self.build_from(ClassTexts.of(entries, self.recipe, self.wordnet))

    def build_from(
        self, texts: ClassTexts, dataset: Dataset | None = None, seed: int = 0
    ) -> BuiltPrototypes:
        """Build from texts that are looked up already. The recipe learns from any `dataset`."""
        embedded = texts.embedded(self.vectors)
        notices = texts.gaps(embedded, self.recipe)
        recipe = embedded.fit(self.recipe, dataset, seed) if dataset else self.recipe
        has_weights = recipe.reads_definitions and not isinstance(recipe, PluginRecipe)
        return BuiltPrototypes(
            embedded.prototypes(recipe),
            recipe,
            names=[", ".join(entry.synonyms) for entry in texts.classes],
            coverage=[name.coverage.value for name in embedded.class_vectors.names],
            notices=notices,
            word_weights=_word_weights(embedded, recipe) if has_weights else None,
            image_text=bool(image_text_models(self.vectors)),
        )


def _word_weights(embedded: EmbeddedClasses, recipe: Recipe) -> dict[str, list[tuple[str, float]]]:
    """List, by class id, each word of the definition with its weight in the prototype."""
    definitions = embedded.class_vectors.definitions
    weights = recipe.word_weights(definitions).round(4).tolist()  # of all definitions, end to end
    by_class = {}
    start = 0
    for class_id, sentence in zip(embedded.ids, definitions.sentences, strict=True):
        end = start + len(sentence.words)
        by_class[class_id] = list(zip(sentence.words, weights[start:end], strict=True))
        start = end
    return by_class
