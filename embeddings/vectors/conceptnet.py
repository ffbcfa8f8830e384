"""ConceptNet Numberbatch, whose words carry their language: `/c/en/sea_lion`."""

import logging
import re
from pathlib import Path

from embeddings.errors import EmbeddingError
from embeddings.vectors.table import WordFilter, WordVectors

TERM = re.compile(r"/c/[a-z-]+/.")
ENGLISH = "/c/en/"

log = logging.getLogger("tagvec")


class EnglishFilter:
    """A word filter that passes only the English rows of a ConceptNet file on to `keep`.

    It knows such a file by its first word, and changes nothing for any other file.
    """

    def __init__(self, keep: WordFilter) -> None:
        self._keep = keep
        self._is_conceptnet: bool | None = None
        self._english = 0
        self._others = 0

    def __call__(self, word: str) -> bool:
        if self._is_conceptnet is None:
            self._is_conceptnet = bool(TERM.match(word))
        if not self._is_conceptnet:
            return self._keep(word)
        if not word.startswith(ENGLISH):
            self._others += 1
            return False
        self._english += 1
        return self._keep(word.removeprefix(ENGLISH))

    def finish(self, vectors: WordVectors, path: Path) -> WordVectors:
        """Take the language off the words that were kept, and say what was left out."""
        if not self._is_conceptnet:
            return vectors
        if not self._english:
            raise EmbeddingError(f"{path} holds ConceptNet terms, but no English ({ENGLISH}) ones")
        if self._others:
            log.warning(
                f"{path}: took ConceptNet's English terms ({self._english:,}), "
                f"and left out those of other languages ({self._others:,})"
            )
        words = [word.removeprefix(ENGLISH) for word in vectors.words]
        return WordVectors(words, vectors.matrix, vectors.subwords, vectors.users)
