"""What results share: they print as a table, show in a notebook, and become data frames."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from html import escape
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from embeddings.vectors.table import WordVectors
from pipeline.errors import InputError, missing_extra

JSON_VERSION = 1


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that it cannot drive a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Format rows as left-aligned columns, three spaces apart."""
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("   ".join(cells).rstrip())
    return "\n".join(lines)


class Result(ABC):
    """What a step returns. `warnings` holds the step's warnings."""

    warnings: Sequence[str] = ()

    @abstractmethod
    def to_frame(self) -> Any:
        """The result as a pandas data frame."""

    @abstractmethod
    def _rows(self) -> list[list[str]]:
        """The table that shows the result. Its first row is a header."""

    def _notes(self) -> list[str]:
        """What a notebook shows under the table."""
        return []

    def __repr__(self) -> str:
        return format_table([[printable(cell) for cell in row] for row in self._rows()])

    def _repr_html_(self) -> str:
        header, *rows = self._rows()
        lines = ["<table>", _html_row(header, "th")]
        lines += [_html_row(row, "td") for row in rows]
        lines.append("</table>")
        lines += [f"<p>{escape(note)}</p>" for note in self._notes()]
        return "\n".join(lines)


def fact_rows(result: Result, facts: Mapping[str, object]) -> list[list[str]]:
    """A table of names and values, under the name of the result's class."""
    rows = [[type(result).__name__, ""]]
    for name, value in facts.items():
        rows.append([name, f"{value:,}" if type(value) is int else str(value)])
    return rows


def import_pandas() -> Any:
    """pandas, which nothing but `to_frame` needs."""
    try:
        import pandas
    except ImportError:
        raise ImportError("to_frame needs pandas; install it with: pip install pandas") from None
    return pandas


def _html_row(cells: Sequence[str], tag: str) -> str:
    joined = "".join(f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells)
    return f"<tr>{joined}</tr>"


class Vectors(WordVectors, Result):
    """Word vectors: `matrix[i]` is that of `words[i]`. They can be given wherever `path` can."""

    path: Path

    @classmethod
    def at(cls, path: Path, table: WordVectors) -> Self:
        """The table that was read from `path`."""
        vectors = cls(**{each.name: getattr(table, each.name) for each in fields(table)})
        vectors.path = path.absolute()
        return vectors

    def __fspath__(self) -> str:
        return str(self.path)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __repr__(self) -> str:
        return Result.__repr__(self)

    def nearest(self, vector: ArrayLike, count: int = 10) -> list[tuple[str, float]]:
        """The words closest to a vector, best first, each with its cosine."""
        if isinstance(vector, str):
            raise InputError(f"`nearest` takes a vector, such as vectors[{vector!r}]")
        return super().nearest(np.asarray(vector), count)

    def to_frame(self) -> Any:
        """A row for each word, and a column for each dimension."""
        return vector_frame(self.words, self.matrix, "word")

    def to_keyed_vectors(self) -> Any:
        """A copy as gensim's KeyedVectors, without subwords."""
        return keyed_vectors(self.words, self.matrix)

    def _rows(self) -> list[list[str]]:
        subwords = "yes" if self.subwords else "no"
        return fact_rows(self, {"words": len(self), "dimensions": self.dim, "subwords": subwords})


def vector_frame(keys: Sequence[str], matrix: NDArray[Any], name: str) -> Any:
    """A copy of the rows as a data frame, with the keys as its index."""
    pandas = import_pandas()
    return pandas.DataFrame(np.array(matrix), pandas.Index(list(keys), name=name))


def keyed_vectors(keys: Sequence[str], matrix: NDArray[Any]) -> Any:
    """A copy of the rows as gensim's KeyedVectors."""
    try:
        from gensim.models import KeyedVectors
    except ModuleNotFoundError as error:
        raise ImportError(missing_extra(error)) from None

    vectors = KeyedVectors(matrix.shape[1])
    vectors.add_vectors(list(keys), np.array(matrix))
    return vectors
