"""What is written about a class."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Phrase:
    """A name or a definition: its telling words, and its spelling as one Flickr tag."""

    words: tuple[str, ...]
    joined: str  # as in `birdofparadise`; empty for a definition
    text: str = field(default="", compare=False)  # as written, for encoders that read sentences


@dataclass(frozen=True)
class ClassText:
    synonyms: tuple[Phrase, ...]
    definition: Phrase | None = None
    parent: "ClassText | None" = None

    @property
    def forms(self) -> set[str]:
        """Every spelling that a recipe may look up."""
        phrases = filter(None, [*self.synonyms, self.definition])
        own = {form for phrase in phrases for form in (*phrase.words, phrase.joined) if form}
        return own | self.parent.forms if self.parent else own

    @property
    def defining_words(self) -> tuple[str, ...]:
        own = self.definition.words if self.definition else ()
        return own + self.parent.defining_words if self.parent else own
