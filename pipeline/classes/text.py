"""A class's names and definition, split into the words that vectors are looked up by."""

from collections.abc import Iterable

from embeddings.recipes.text import ClassText, Phrase
from pipeline.corpus.words import STOP_WORDS, joined, split_words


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
