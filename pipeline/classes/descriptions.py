"""Each class's definition and ancestors: the list's own, or else WordNet's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from embeddings.recipes.recipe import Recipe
from embeddings.recipes.text import ClassText
from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry, named
from pipeline.classes.text import class_text
from pipeline.classes.wordnet import Synset, WordNet, open_wordnet
from pipeline.errors import InputError

AMBIGUOUS = "names with several senses, read as shown; `tagvec resolve` lets you choose"
UNRESOLVED = "names that WordNet lacks"


@dataclass
class Describer:
    """Opens the database only if some class needs it."""

    classes: Sequence[ClassEntry]
    definitions: bool
    ancestors: int
    folder: Path | None = None
    notices: dict[str, dict[str, str]] = field(
        default_factory=lambda: {AMBIGUOUS: {}, UNRESOLVED: {}}
    )

    @classmethod
    def of(cls, classes: Sequence[ClassEntry], recipe: Recipe, folder: Path | None) -> "Describer":
        return cls(classes, recipe.reads_definitions, recipe.ancestors, folder)

    def texts(self) -> list[ClassText]:
        listed = {entry.id: entry for entry in self.classes}
        texts = []
        for entry in self.classes:
            parent = self._parent(entry, listed, self.ancestors)
            texts.append(class_text(entry.synonyms, self._definition(entry), parent))
        return texts

    def _definition(self, entry: ClassEntry) -> str | None:
        if not self.definitions:
            return None
        if own := entry.definition or imagenet.definitions().get(entry.synset or ""):
            return own
        synset = self._synset(entry, "definition")
        return synset.definition if synset else None

    def _parent(
        self, entry: ClassEntry, listed: dict[str, ClassEntry], levels: int
    ) -> ClassText | None:
        if not levels:
            return None
        if entry.parent in listed:
            other = listed[entry.parent]
            return class_text(
                other.synonyms, self._definition(other), self._parent(other, listed, levels - 1)
            )
        if entry.parent and not imagenet.WORDNET_ID.fullmatch(entry.parent):
            return class_text(named(entry.parent, entry.parent).synonyms)
        wordnet = self._wordnet(entry, "parent")
        if entry.parent:
            try:
                parent: Synset | None = wordnet[entry.parent]
            except InputError as error:
                raise InputError(f"the parent of {entry.label!r}: {error}") from None
        else:
            synset = self._synset(entry, "parent")
            parent = wordnet.parent(synset.id) if synset else None
        return self._line(parent, wordnet, levels)

    def _line(self, synset: Synset | None, wordnet: WordNet, levels: int) -> ClassText | None:
        if not synset or not levels:
            return None
        above = self._line(wordnet.parent(synset.id), wordnet, levels - 1)
        return class_text(synset.lemmas, synset.definition if self.definitions else None, above)

    def _synset(self, entry: ClassEntry, wanted: str) -> Synset | None:
        wordnet = self._wordnet(entry, wanted)
        if entry.synset:
            return wordnet[entry.synset]
        senses = wordnet.senses(entry.synonyms)
        if not senses:
            self.notices[UNRESOLVED][entry.id] = entry.label
        elif len(senses) > 1:
            self.notices[AMBIGUOUS][entry.id] = f"{entry.label} ({senses[0].definition})"
        return senses[0] if senses else None

    def _wordnet(self, entry: ClassEntry, wanted: str) -> WordNet:
        return open_wordnet(self.folder, f"for the {wanted} of {entry.label!r}")
