"""Class prototypes, and the `.npz` file that holds them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zsl.arrays import Floats, Integers, unit_rows
from zsl.datasets.npz import FORMAT_VERSION, as_ids, read_npz
from zsl.errors import DatasetError, some_of


@dataclass(frozen=True)
class Prototypes:
    """`vectors[i]` describes the class `ids[i]`; a row of zeros means that nothing is known.

    A class may also have a vector for each of its words: the `word_rows[i]` of `word_vectors`.
    """

    ids: Sequence[str]
    vectors: Floats
    word_vectors: Floats | None = None
    word_rows: Integers | None = None  # padded with -1

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def known(self) -> NDArray[np.bool_]:
        return np.asarray(self.vectors.any(axis=1))

    def take(self, rows: Integers) -> "Prototypes":
        word_rows = None if self.word_rows is None else self.word_rows[rows]
        ids = [self.ids[row] for row in rows]
        return Prototypes(ids, self.vectors[rows], self.word_vectors, word_rows)

    def words(self) -> tuple[Floats, Integers]:
        """Unit word vectors and each class's rows. Without words, its one vector stands in."""
        if self.word_vectors is None or self.word_rows is None:
            return unit_rows(self.vectors), np.arange(len(self))[:, None]
        listed = self.word_rows >= 0
        rows = np.full(listed.shape, -1)
        used, rows[listed] = np.unique(self.word_rows[listed], return_inverse=True)
        return unit_rows(self.word_vectors[used]), rows

    def normalised(self) -> "Prototypes":
        return replace(self, vectors=unit_rows(self.vectors))

    def of(self, ids: Sequence[str]) -> "Prototypes":
        rows = {class_id: row for row, class_id in enumerate(self.ids)}
        if absent := [class_id for class_id in ids if class_id not in rows]:
            raise DatasetError(
                f"the prototypes lack the classes {some_of(absent)}; "
                "build them from the same class list"
            )
        return self.take(np.array([rows[class_id] for class_id in ids]))


def save_prototypes(prototypes: Prototypes, path: Path, **columns: Any) -> None:
    """Save unit vectors, with their lengths beside them for models that want those back."""
    arrays: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "ids": prototypes.ids,
        "vectors": unit_rows(prototypes.vectors).astype(np.float32),
        "norms": np.linalg.norm(prototypes.vectors, axis=1).astype(np.float32),
    }
    if prototypes.word_vectors is not None:
        arrays |= {"word_vectors": prototypes.word_vectors, "word_rows": prototypes.word_rows}
    np.savez(path, allow_pickle=False, **arrays, **columns)


def load_prototypes(path: Path) -> Prototypes:
    """The prototypes at their original lengths."""
    arrays = read_npz(path, "ids", "vectors", optional=["norms", "word_vectors", "word_rows"])
    ids, vectors = as_ids(arrays["ids"]).tolist(), arrays["vectors"]
    if vectors.ndim != 2 or len(vectors) != len(ids) or vectors.dtype.kind not in "biuf":
        raise DatasetError(
            f"{path}: 'vectors' should be one row of numbers for each of the {len(ids):,} ids, "
            f"but is {vectors.dtype} of shape {vectors.shape}"
        )
    if repeated := [class_id for class_id, count in Counter(ids).items() if count > 1]:
        raise DatasetError(f"{path} repeats the ids {some_of(repeated)}")
    if broken := [ids[row] for row in np.flatnonzero(~np.isfinite(vectors).all(axis=1))]:
        raise DatasetError(f"{path}: the prototypes of {some_of(broken)} hold NaN or infinity")
    if "norms" in arrays and arrays["norms"].shape == (len(ids),):
        vectors = vectors * arrays["norms"][:, None]
    words, rows = arrays.get("word_vectors"), arrays.get("word_rows")
    if words is None or rows is None or rows.ndim != 2 or len(rows) != len(ids):
        words = rows = None  # someone kept only some classes
    return Prototypes(ids, vectors.astype(np.float32), words, rows)
