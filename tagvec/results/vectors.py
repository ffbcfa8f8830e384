"""The results that hold a vector for each word, class or image."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from embeddings.vectors.table import WordVectors
from pipeline.errors import InputError
from pipeline.stages.features import FEATURES
from pipeline.stages.prototypes import PROTOTYPES
from pipeline.store.artifact import Artifact
from tagvec.results.base import Result, StoredResult, fact_rows, import_pandas
from zsl.datasets.npz import read_npz
from zsl.datasets.prototypes import load_prototypes


class Vectors(Result):
    """Word vectors: `matrix[i]` is that of `words[i]`. They can be given wherever `path` can."""

    def __init__(self, table: WordVectors, path: Path) -> None:
        self.words: Sequence[str] = table.words
        self.matrix: NDArray[Any] = table.matrix
        self.dim: int = table.dim
        self.path: Path = path.absolute()
        self._table = table

    def __fspath__(self) -> str:
        return str(self.path)

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self._table

    def __getitem__(self, word: str) -> NDArray[Any]:
        return self._table[word]

    def nearest(self, vector: ArrayLike, count: int = 10) -> list[tuple[str, float]]:
        """The words closest to a vector, best first, each with its cosine."""
        if isinstance(vector, str):
            raise InputError(f"`nearest` takes a vector, such as vectors[{vector!r}]")
        return self._table.nearest(np.asarray(vector), count)

    def to_frame(self) -> Any:
        """A row for each word, and a column for each dimension."""
        return vector_frame(self.words, self.matrix, "word")

    def to_keyed_vectors(self) -> Any:
        """A copy as gensim's KeyedVectors, without subwords."""
        return keyed_vectors(self.words, self.matrix)

    def _rows(self) -> list[list[str]]:
        subwords = "yes" if self._table.subwords else "no"
        return fact_rows(self, {"words": len(self), "dimensions": self.dim, "subwords": subwords})


class Prototypes(StoredResult):
    """A unit vector for each class: `matrix[i]` is that of `ids[i]`, or zeros if it is unknown."""

    def __init__(self, artifact: Artifact) -> None:
        super().__init__(artifact, PROTOTYPES)
        loaded = load_prototypes(self.path).normalised()
        self.ids: list[str] = list(loaded.ids)
        self.matrix: NDArray[Any] = loaded.vectors

    def to_frame(self) -> Any:
        """A row for each class, and a column for each dimension."""
        return vector_frame(self.ids, self.matrix, "id")

    def to_keyed_vectors(self) -> Any:
        """A copy as gensim's KeyedVectors, with the ids as keys."""
        return keyed_vectors(self.ids, self.matrix)


class Features(StoredResult):
    """A vector for each image: `matrix[i]` is that of `images[i]`, of the class `labels[i]`."""

    def __init__(self, artifact: Artifact) -> None:
        super().__init__(artifact, FEATURES)
        arrays = read_npz(self.path, "paths", "labels")
        self.images: list[str] = arrays["paths"].tolist()
        self.labels: list[str] = arrays["labels"].tolist()

    @cached_property
    def matrix(self) -> NDArray[Any]:
        """The features, which are read into memory only when they are asked for."""
        return read_npz(self.path, "features")["features"]

    def to_frame(self) -> Any:
        """A row for each image, indexed by its path and label, and a column for each dimension."""
        pandas = import_pandas()
        index = pandas.MultiIndex.from_arrays([self.images, self.labels], names=["image", "label"])
        return pandas.DataFrame(np.array(self.matrix), index)


def vector_frame(keys: Sequence[str], matrix: NDArray[Any], name: str) -> Any:
    """A copy of the rows as a data frame, with the keys as its index."""
    pandas = import_pandas()
    return pandas.DataFrame(np.array(matrix), pandas.Index(list(keys), name=name))


def keyed_vectors(keys: Sequence[str], matrix: NDArray[Any]) -> Any:
    """A copy of the rows as gensim's KeyedVectors."""
    from gensim.models import KeyedVectors

    vectors = KeyedVectors(matrix.shape[1])
    vectors.add_vectors(list(keys), np.array(matrix))
    return vectors
