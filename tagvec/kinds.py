"""The kinds of value that the steps take, for type checkers."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Protocol, TypeAlias

from pipeline.plugins.protocols import ModelPlugin, RecipePlugin


class Table(Protocol):
    """A pandas or Arrow table."""

    @property
    def columns(self) -> Any: ...


class Array(Protocol):
    """Anything that numpy can read, such as an array, a tensor or a data frame."""

    def __array__(self) -> Any: ...


class KeyedVectors(Protocol):
    """gensim's word vectors."""

    index_to_key: Any
    vectors: Any


Location: TypeAlias = str | PathLike[str]
Matrix: TypeAlias = Array | Sequence[Sequence[float]] | Sequence[Array]
RecordsLike: TypeAlias = Location | Table | Iterable[Mapping[str, Any]]
ClassesLike: TypeAlias = Location | Table | Iterable[str | Mapping[str, Any]] | Mapping[Any, str]
VectorsLike: TypeAlias = Location | KeyedVectors | Table | Mapping[Any, Any]
FeaturesLike: TypeAlias = Location | Sequence[Location] | Matrix
ModelLike: TypeAlias = str | ModelPlugin | type[ModelPlugin]
RecipeLike: TypeAlias = str | RecipePlugin | type[RecipePlugin]
