"""A cache of single vectors, such as a photo's features or a prompt's, on this machine."""

import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from pipeline.store.manifest import digest
from zsl.arrays import Floats

SAVED_AT_ONCE = 64


class Encodings:
    """The vectors that one model gave, each under a hash of its input."""

    def __init__(self, folder: Path, model: str) -> None:
        self._model = model
        self._database = sqlite3.connect(
            folder / "encodings.sqlite", timeout=60, isolation_level=None, check_same_thread=False
        )
        self._database.execute("PRAGMA synchronous = NORMAL")
        self._database.execute(
            "CREATE TABLE IF NOT EXISTS vectors_1 (key TEXT PRIMARY KEY, vector BLOB)"
        )

    def get(self, content: str) -> Floats | None:
        """The vector of a text, or of the file that has this checksum."""
        query = "SELECT vector FROM vectors_1 WHERE key = ?"
        row = self._database.execute(query, [digest([self._model, content])]).fetchone()
        return np.frombuffer(row[0], np.float32) if row else None

    def put(self, content: str, vector: Floats) -> None:
        """Keep a vector."""
        values = digest([self._model, content]), vector.astype(np.float32).tobytes()
        self._database.execute("INSERT OR REPLACE INTO vectors_1 VALUES (?, ?)", values)

    def of_texts(
        self,
        texts: Sequence[str],
        encode: Callable[[Sequence[str]], Floats],
        progress: Callable[[float], None],
    ) -> Floats:
        """A row for each text. Only those that are new are encoded."""
        new = [text for text in dict.fromkeys(texts) if self.get(text) is None]
        for start in range(0, len(new), SAVED_AT_ONCE):
            some = new[start : start + SAVED_AT_ONCE]
            for text, vector in zip(some, encode(some), strict=True):
                self.put(text, vector)
            progress((start + len(some)) / len(new))
        return np.array([self.get(text) for text in texts])

    def close(self) -> None:
        """Let go of the database."""
        self._database.close()
