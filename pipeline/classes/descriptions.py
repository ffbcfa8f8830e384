"""Each class's definition and ancestors: the list's own, or else WordNet's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from embeddings.recipes.lexicon import ClassText, Phrase
from embeddings.recipes.recipe import Recipe
from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry, class_from_name
from pipeline.classes.senses import Sense, is_doubtful, rank_senses
from pipeline.classes.wordnet import Synset, WordNet, open_wordnet
from pipeline.corpus.words import STOP_WORDS, joined, split_words
from pipeline.errors import InputError

AMBIGUOUS = "names with several senses, read as shown; `tagvec resolve` lets you choose"
UNRESOLVED = "names that WordNet lacks"


def class_text(
    synonyms: Iterable[str], definition: str | None = None, parent: ClassText | None = None
) -> ClassText:
    """Split a class's synonyms and definition into words, leaving out repeated synonyms."""
    phrases = [_phrase(text.replace("_", " "), joined(text)) for text in synonyms]
    distinct = dict.fromkeys(phrase for phrase in phrases if phrase)
    return ClassText(tuple(distinct), _phrase(definition or ""), parent)


def _phrase(text: str, as_tag: str = "") -> Phrase | None:
    words = split_words(text)
    if not words:
        return None
    content_words = [word for word in words if word not in STOP_WORDS]
    return Phrase(tuple(content_words or words), as_tag, text.strip())


@dataclass
class ClassDescriber:
    """Finds each class's definition and ancestors, opening WordNet only if one needs it."""

    classes: Sequence[ClassEntry]
    definitions: bool  # whether to look them up
    ancestors: int  # how many levels to look up
    folder: Path | None = None  # WordNet's
    children: bool = False  # whether to look them up
    # For each message, the labels of the classes that it is about, by id.
    notices: dict[str, dict[str, str]] = field(
        default_factory=lambda: {AMBIGUOUS: {}, UNRESOLVED: {}}
    )
    _senses: dict[str, list[Sense]] = field(default_factory=dict, init=False)  # by class id

    @classmethod
    def of(
        cls, classes: Sequence[ClassEntry], recipe: Recipe, folder: Path | None
    ) -> "ClassDescriber":
        """Make a describer that looks up only what the recipe reads."""
        return cls(
            classes, recipe.reads_definitions, recipe.ancestors, folder, recipe.reads_children
        )

    def texts(self) -> list[ClassText]:
        """Return the text of each class, and fill in `notices`."""
        listed = {entry.id: entry for entry in self.classes}
        texts = []
        for entry in self.classes:
            parent = self._parent(entry, listed, self.ancestors)
            text = class_text(entry.synonyms, self._definition(entry), parent)
            texts.append(replace(text, children=self._children(entry)))
        return texts

    def _children(self, entry: ClassEntry) -> tuple[ClassText, ...]:
        # A class with a parent of its own is in the list's hierarchy, and may need no WordNet.
        if not self.children or entry.parent:
            return ()
        synset = self._synset(entry, "children")
        if not synset:
            return ()
        wordnet = self._wordnet(entry, "children")
        hyponyms = [wordnet[synset_id] for synset_id in synset.hyponyms]
        kinds = [hyponym for hyponym in hyponyms if not hyponym.is_instance]
        return tuple(class_text(kind.lemmas, kind.definition) for kind in kinds)

    def _definition(self, entry: ClassEntry) -> str | None:
        if not self.definitions:
            return None
        definition = entry.definition or imagenet.definitions().get(entry.synset or "")
        if definition:
            return definition
        synset = self._synset(entry, "definition")
        return synset.definition if synset else None

    def _parent(
        self, entry: ClassEntry, listed: dict[str, ClassEntry], levels: int
    ) -> ClassText | None:
        if not levels:
            return None
        if entry.parent in listed:
            listed_parent = listed[entry.parent]
            definition = self._definition(listed_parent)
            grandparent = self._parent(listed_parent, listed, levels - 1)
            return class_text(listed_parent.synonyms, definition, grandparent)
        if entry.parent and not imagenet.WORDNET_ID.fullmatch(entry.parent):
            return class_text(class_from_name(entry.parent, entry.parent).synonyms)
        wordnet = self._wordnet(entry, "parent")
        if entry.parent:
            try:
                parent: Synset | None = wordnet[entry.parent]
            except InputError as error:
                raise InputError(f"the parent of {entry.label!r}: {error}") from None
        else:
            synset = self._synset(entry, "parent")
            parent = wordnet.parent(synset.id) if synset else None
        return self._synset_text(parent, wordnet, levels)

    def _synset_text(
        self, synset: Synset | None, wordnet: WordNet, levels: int
    ) -> ClassText | None:
        """The text of a synset, with `levels - 1` of its ancestors."""
        if not synset or not levels:
            return None
        parent = self._synset_text(wordnet.parent(synset.id), wordnet, levels - 1)
        definition = synset.definition if self.definitions else None
        return class_text(synset.lemmas, definition, parent)

    def _synset(self, entry: ClassEntry, needed_for: str) -> Synset | None:
        wordnet = self._wordnet(entry, needed_for)
        if entry.synset:
            return wordnet[entry.synset]
        if not self._senses:
            ids = [listed.id for listed in self.classes]
            self._senses = dict(zip(ids, rank_senses(self.classes, wordnet), strict=True))
        senses = self._senses[entry.id]
        if not senses:
            self.notices[UNRESOLVED][entry.id] = entry.label
            return None
        synset = senses[0].synset
        if is_doubtful(senses):
            self.notices[AMBIGUOUS][entry.id] = f"{entry.label} ({synset.definition})"
        return synset

    def _wordnet(self, entry: ClassEntry, needed_for: str) -> WordNet:
        return open_wordnet(self.folder, f"for the {needed_for} of {entry.label!r}")
