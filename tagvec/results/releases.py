"""The results of `publish` and `load_release`."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from pipeline.release import loading
from pipeline.workflows import publishing
from tagvec.results.base import Result, fact_rows, import_pandas
from tagvec.results.vectors import Vectors, vector_frame


class Published(Result):
    """Where a release is, and whether `latest` moved to it. It stands for its `location`."""

    def __init__(self, published: publishing.Published) -> None:
        self.location: str = _absolute(published.location)
        self.version: int = published.entry.version
        self.is_new: bool = published.is_new
        self.promoted: bool = published.entry.promoted
        self.verdict: str = published.verdict

    def __fspath__(self) -> str:
        return self.location

    def to_frame(self) -> Any:
        """One row, with the members as its columns."""
        names = ("location", "version", "is_new", "promoted", "verdict")
        return import_pandas().DataFrame([{name: getattr(self, name) for name in names}])

    def _rows(self) -> list[list[str]]:
        return fact_rows(self, {"location": self.location, "verdict": self.verdict})


class Release(Result):
    """An opened release. Row i of `prototypes` is the unit vector of the class `ids[i]`."""

    def __init__(self, release: loading.Release, location: str, vectors_folder: Path) -> None:
        self.location: str = _absolute(location)
        self.name: str = release.name
        self.version: int | None = release.version
        self.vectors: Vectors = Vectors(release.vectors, vectors_folder)
        self.ids: list[str] = release.ids
        self.prototypes: NDArray[Any] = release.prototypes
        self.coverage: float = release.coverage
        self.missing: list[str] = release.missing
        self.about: dict[str, Any] = release.about

    def __fspath__(self) -> str:
        return self.location

    def to_frame(self) -> Any:
        """The prototypes: a row for each class, and a column for each dimension."""
        return vector_frame(self.ids, self.prototypes, "id")

    def _rows(self) -> list[list[str]]:
        sizes = {"words": len(self.vectors), "dimensions": self.vectors.dim}
        classes = {"classes": len(self.ids), "coverage": f"{self.coverage:.0%}"}
        return fact_rows(self, {"location": self.location, **classes, **sizes})


def _absolute(location: str) -> str:
    return location if "://" in location else str(Path(location).absolute())
