"""How many users stand behind a class: those of its most used synonym."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.classes.text import class_text
from pipeline.pairs.support import NameSupport, name_support
from pipeline.store.artifact import Artifact


@dataclass(frozen=True)
class ClassSupport:
    """The users of each of a class's synonyms."""

    synonyms: dict[str, NameSupport]

    @property
    def users(self) -> int:
        """The users of the most used synonym. The counts cannot tell who used several."""
        return max((support.users for support in self.synonyms.values()), default=0)

    @property
    def most_used(self) -> str | None:
        """The synonym that has the most users, if any has one."""
        if not self.users:
            return None
        return max(self.synonyms, key=lambda name: self.synonyms[name].users)


def class_support(pairs: Artifact, classes: Sequence[Sequence[str]]) -> list[ClassSupport]:
    """Look up classes, each given as its synonyms, by the spellings that prototypes use."""
    texts = [class_text(synonyms) for synonyms in classes]
    names = [phrase for text in texts for phrase in text.synonyms]
    support_of = dict(zip(names, name_support(pairs, names), strict=True))
    found = []
    for text in texts:
        found.append(ClassSupport({phrase.text: support_of[phrase] for phrase in text.synonyms}))
    return found
