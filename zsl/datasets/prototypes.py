"""Class prototypes, and the `.npz` file that holds them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zsl.arrays import Floats, Integers, first_unusable_row, normalise_rows
from zsl.datasets.npz import FORMAT_VERSION, as_ids, read_npz
from zsl.errors import DatasetError, quote_first_few

Lineage = tuple[str, ...]


@dataclass(frozen=True)
class Prototypes:
    """`vectors[i]` describes the class `ids[i]`; a row of zeros means that nothing is known.

    `vectors` is (classes, prototype dim). A class may also have a vector for each of its words:
    `word_rows` (classes, most words) lists its rows of `word_vectors` (words, prototype dim).
    For a graph model, `lineages[i]` names the class's node in a hierarchy, then its parent, and so
    on up to a root. It is empty for a class whose place is unknown. Files do not hold lineages.
    """

    ids: Sequence[str]
    vectors: Floats
    word_vectors: Floats | None = None
    word_rows: Integers | None = None  # padded with -1
    lineages: Sequence[Lineage] | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def known(self) -> NDArray[np.bool_]:
        """For each class, whether it has a prototype."""
        return np.asarray(self.vectors.any(axis=1))

    def take(self, rows: Integers) -> "Prototypes":
        """The prototypes at these positions, in this order."""
        word_rows = None if self.word_rows is None else self.word_rows[rows]
        ids = [self.ids[row] for row in rows]
        lineages = None if self.lineages is None else [self.lineages[row] for row in rows]
        return Prototypes(ids, self.vectors[rows], self.word_vectors, word_rows, lineages)

    def words(self) -> tuple[Floats, Integers]:
        """Unit word vectors and each class's rows. Without words, its one vector stands in."""
        if self.word_vectors is None or self.word_rows is None:
            return normalise_rows(self.vectors), np.arange(len(self))[:, None]
        # Keep only the words that these classes use, and number them afresh.
        is_word = self.word_rows >= 0
        used, renumbered = np.unique(self.word_rows[is_word], return_inverse=True)
        rows = np.full(is_word.shape, -1)
        rows[is_word] = renumbered
        return normalise_rows(self.word_vectors[used]), rows

    def normalised(self) -> "Prototypes":
        """A copy whose vectors have length 1."""
        return replace(self, vectors=normalise_rows(self.vectors))

    def of(self, ids: Sequence[str]) -> "Prototypes":
        """The prototypes of these class ids, in this order. A missing id is an error."""
        rows = {class_id: row for row, class_id in enumerate(self.ids)}
        absent = [class_id for class_id in ids if class_id not in rows]
        if absent:
            raise DatasetError(
                f"the prototypes lack the classes {quote_first_few(absent)}; "
                "build them from the same class list"
            )
        return self.take(np.array([rows[class_id] for class_id in ids]))


def save_prototypes(prototypes: Prototypes, path: Path, **columns: Any) -> None:
    """Save unit vectors, with their lengths beside them for models that want those back."""
    arrays: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "ids": prototypes.ids,
        "vectors": normalise_rows(prototypes.vectors).astype(np.float32),
        "norms": np.linalg.norm(prototypes.vectors, axis=1).astype(np.float32),
    }
    if prototypes.word_vectors is not None:
        arrays["word_vectors"] = prototypes.word_vectors
        arrays["word_rows"] = prototypes.word_rows
    np.savez(path, allow_pickle=False, **arrays, **columns)


def load_prototypes(path: Path) -> Prototypes:
    """Read and check a prototypes file, and give the vectors their original lengths."""
    arrays = read_npz(path, "ids", "vectors", optional=["norms", "word_vectors", "word_rows"])
    return checked_prototypes(arrays, path)


def checked_prototypes(arrays: Mapping[str, Any], path: object) -> Prototypes:
    """The prototypes that such a file's arrays hold. Errors name them as `path`."""
    ids = as_ids(arrays["ids"]).tolist()
    vectors = arrays["vectors"]
    if vectors.ndim != 2 or len(vectors) != len(ids) or vectors.dtype.kind not in "biuf":
        raise DatasetError(
            f"{path}: 'vectors' should be one row of numbers for each of the {len(ids):,} ids, "
            f"but is {vectors.dtype} of shape {vectors.shape}"
        )
    repeated = [class_id for class_id, count in Counter(ids).items() if count > 1]
    if repeated:
        raise DatasetError(f"{path} repeats the ids {quote_first_few(repeated)}")
    unusable = first_unusable_row(vectors) if vectors.size else None
    if unusable:
        row, problem = unusable
        raise DatasetError(f"{path}: the prototypes hold {problem}, first for {ids[row]!r}")
    if "norms" in arrays and arrays["norms"].shape == (len(ids),):
        vectors = vectors * arrays["norms"][:, None]
    words, rows = arrays.get("word_vectors"), arrays.get("word_rows")
    if words is None or rows is None or rows.ndim != 2 or len(rows) != len(ids):
        # The file has no words, or was cut down to some of its classes without them.
        return Prototypes(ids, vectors.astype(np.float32))
    return Prototypes(ids, vectors.astype(np.float32), words, rows)


def is_from_image_text(path: Path) -> bool:
    """Whether a prototypes file says that an image-text model gave its vectors."""
    return "image_text" in read_npz(path, optional=["image_text"])
