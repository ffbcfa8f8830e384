"""What is written about a class."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Phrase:
    """A name or a definition: its words without stop words, and its spelling as one Flickr tag."""

    words: tuple[str, ...]
    joined: str  # as in `birdofparadise`; empty for a definition
    text: str = field(default="", compare=False)  # as written, for encoders that read sentences


@dataclass(frozen=True)
class ClassText:
    """A class's names and definition, and the same for its parent class and its children."""

    synonyms: tuple[Phrase, ...]
    definition: Phrase | None = None
    parent: "ClassText | None" = None
    # Left out of the repr, which the fingerprints of all recipes hash.
    children: "tuple[ClassText, ...]" = field(default=(), repr=False)

    @property
    def forms(self) -> set[str]:
        """Every spelling that a recipe may look up."""
        phrases = list(self.synonyms)
        if self.definition:
            phrases.append(self.definition)
        forms: set[str] = set()
        for phrase in phrases:
            forms.update(phrase.words)
            forms.add(phrase.joined)
        forms.discard("")
        if self.parent:
            forms.update(self.parent.forms)
        for child in self.children:
            forms.update(child.forms)
        return forms

    @property
    def defining_words(self) -> tuple[str, ...]:
        """The words of the definition, followed by those of every ancestor's definition."""
        words = self.definition.words if self.definition else ()
        if self.parent:
            words += self.parent.defining_words
        return words
