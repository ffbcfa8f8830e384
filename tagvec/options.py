"""The keywords of each step, for type checkers. The commands' own classes check the values."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Protocol, TypeAlias, TypedDict

from pipeline.plugins.protocols import Model, Recipe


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
ModelLike: TypeAlias = str | Model | type[Model]
RecipeLike: TypeAlias = str | Recipe | type[Recipe]


class StoreKeywords(TypedDict, total=False):
    store: Location | None
    progress: bool


class ThreadKeywords(StoreKeywords, total=False):
    threads: int | None


class MemoryKeywords(ThreadKeywords, total=False):
    memory: int | str


class ImportKeywords(ThreadKeywords, total=False):
    format: str | None
    columns: Mapping[str, str]
    sheet: str | None
    skip_bad_rows: bool
    no_owners: bool
    join_files: bool
    host_as_owner: bool
    preset: str
    class_format: str
    class_key: str | None


class PairKeywords(MemoryKeywords, total=False):
    min_users: int
    user_filter: bool
    window: int
    share: float
    shards: int | None


class TrainKeywords(MemoryKeywords, total=False):
    model: str | None
    start_from: VectorsLike | None
    start_license: str | None
    engine: str
    device: str
    dim: int | None
    epochs: int | None
    learning_rate: float | None
    seed: int | None
    negatives: int | None
    sample: float | None
    min_n: int | None
    max_n: int | None
    buckets: int | None
    x_max: float | None
    alpha: float | None
    tag_dim: int | None
    glove_python: Location | None
    preset: str


class PrototypeKeywords(StoreKeywords, total=False):
    recipe: RecipeLike
    mu: float | None
    tau: float | None
    visualness: Location | None
    seed: int
    class_format: str
    class_key: str | None


class FeatureKeywords(ThreadKeywords, total=False):
    backbone: str
    crops: int
    device: str


class EvaluateKeywords(StoreKeywords, total=False):
    model: ModelLike
    runs: int
    seed: int
    generalised: bool
    errors: bool
    device: str
    preset: str
    class_format: str
    class_key: str | None


class FitKeywords(PrototypeKeywords, FeatureKeywords, total=False):
    model: ModelLike


class ClassifyKeywords(ThreadKeywords, total=False):
    min_confidence: float
    include_seen: bool
    recipe: RecipeLike | None
    plugin: Sequence[ModelLike | RecipeLike]
    backbone: str | None
    examples: Location | None
    together: bool
    device: str
    class_format: str
    class_key: str | None


class PublishKeywords(ThreadKeywords, total=False):
    to: Location | None
    recipe: RecipeLike | None
    model: ModelLike
    margin: float
    min_coverage: float
    align: bool
    rows: str | None
    license: str
    class_format: str
    class_key: str | None
