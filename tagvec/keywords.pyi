# Written by docs/generate.py from the options of the commands.

from collections.abc import Mapping, Sequence
from typing import TypedDict

from tagvec.kinds import Location, ModelLike, RecipeLike, VectorsLike

class StoreKeywords(TypedDict, total=False):
    store: Location | None
    progress: bool

class ThreadKeywords(TypedDict, total=False):
    store: Location | None
    threads: int | None
    progress: bool

class ImportKeywords(TypedDict, total=False):
    store: Location | None
    threads: int | None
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
    progress: bool

class PairKeywords(TypedDict, total=False):
    store: Location | None
    threads: int | None
    memory: int | str
    min_users: int
    user_filter: bool
    window: int
    share: float
    shards: int | None
    progress: bool

class TrainKeywords(TypedDict, total=False):
    store: Location | None
    threads: int | None
    memory: int | str
    model: ModelLike | None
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
    progress: bool

class PrototypeKeywords(TypedDict, total=False):
    store: Location | None
    mu: float | None
    tau: float | None
    recipe: RecipeLike | None
    visualness: Location | None
    seed: int
    class_format: str
    class_key: str | None
    progress: bool

class FeatureKeywords(TypedDict, total=False):
    store: Location | None
    threads: int | None
    backbone: str
    crops: int
    device: str
    progress: bool

class EvaluateKeywords(TypedDict, total=False):
    store: Location | None
    model: ModelLike | None
    runs: int
    seed: int
    generalised: bool
    errors: bool
    fit_on: str
    device: str
    preset: str
    class_format: str
    class_key: str | None
    progress: bool

class FitKeywords(TypedDict, total=False):
    store: Location | None
    threads: int | None
    model: ModelLike | None
    mu: float | None
    tau: float | None
    recipe: RecipeLike | None
    visualness: Location | None
    seed: int
    backbone: str
    crops: int
    device: str
    class_format: str
    class_key: str | None
    progress: bool

class ClassifyKeywords(TypedDict, total=False):
    store: Location | None
    threads: int | None
    sidecars: bool
    lightroom: bool
    links: Location | None
    min_confidence: float
    include_seen: bool
    recipe: RecipeLike | None
    plugin: Sequence[ModelLike | RecipeLike]
    image_text: str | None
    backbone: str | None
    examples: Location | None
    together: bool
    multi: bool
    device: str
    class_format: str
    class_key: str | None
    progress: bool

class TagKeywords(TypedDict, total=False):
    store: Location | None
    threads: int | None
    sidecars: bool
    lightroom: bool
    links: Location | None
    top: int
    min_confidence: float
    own_tags: bool
    device: str
    progress: bool

class PublishKeywords(TypedDict, total=False):
    store: Location | None
    threads: int | None
    license: str
    model: ModelLike | None
    margin: float
    min_coverage: float
    align: bool
    rows: str | None
    keywords: bool
    share_private: bool
    to: Location | None
    recipe: RecipeLike | None
    class_format: str
    class_key: str | None
    progress: bool
