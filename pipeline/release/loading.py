"""Checking a release against its checksums, and opening it."""

import json
import os
import shutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from embeddings.arrays import Floats
from embeddings.vectors.table import NGRAMS, ORIGINALS, load_folder
from pipeline.errors import InputError
from pipeline.release import files
from pipeline.release.base import Target
from pipeline.release.files import describe_coverage, measure_coverage
from pipeline.release.index import FORGOTTEN_NOTE, INDEX, Entry, Index
from pipeline.release.series import Series
from pipeline.release.targets import Folder
from pipeline.results import Result, Vectors, fact_rows, vector_frame
from pipeline.store.artifact import Artifact, InputFile, open_artifact
from pipeline.store.checksums import remembered_checksum
from pipeline.store.copies import replacing
from pipeline.store.manifest import file_checksum, require_known_version
from pipeline.store.remote import cache_folder
from zsl.datasets.prototypes import load_prototypes

WARN_THE_CALLER = partial(warnings.warn, stacklevel=2)


@dataclass(repr=False, eq=False)
class Release(Result):
    """An opened release. Row i of `prototypes` is the unit vector of the class `ids[i]`.

    The rows of the ids in `missing` are zeros, since the vectors know no word of those classes.
    """

    location: str
    name: str
    version: int | None  # None for a folder that was copied away from its index
    vectors: Vectors
    ids: list[str]
    prototypes: Floats
    coverage: float  # the share of its classes that the vectors know
    missing: list[str]
    about: dict[str, Any]

    def __fspath__(self) -> str:
        return self.location

    def to_frame(self) -> Any:
        """The prototypes: a row for each class, and a column for each dimension."""
        return vector_frame(self.ids, self.prototypes, "id")

    def _rows(self) -> list[list[str]]:
        sizes = {"words": len(self.vectors), "dimensions": self.vectors.dim}
        classes = {"classes": len(self.ids), "coverage": f"{self.coverage:.0%}"}
        return fact_rows(self, {"location": self.location, **classes, **sizes})


@dataclass(frozen=True)
class StoredRelease:
    """A release whose list of checksums is known to be the published one."""

    target: Target
    prefix: str  # its folder in the target
    version: int | None
    checksum: str  # of its SHA256SUMS
    sums: dict[str, str]  # each file's checksum, by name
    forgotten: bool = False

    def __str__(self) -> str:
        return f"{self.target.location}/{self.prefix}"

    def about(self) -> dict[str, Any]:
        """Return the content of `release.json`."""
        about = json.loads(self.file(files.ABOUT).path.read_bytes())
        require_known_version(about["format_version"], files.FORMAT_VERSION, self)
        return about

    def alignment_warning(self) -> str | None:
        """A warning for whoever opens a release that is not aligned with the one before it."""
        problem = self.about().get("not_aligned")
        return files.alignment_warning(str(self), problem) if problem else None

    def coverage(self) -> dict[str, Any]:
        """How much of its class list it covers. Older releases show that only in their arrays."""
        return self.about().get("coverage") or measure_coverage(self.file(files.PROTOTYPES).path)

    def file(self, name: str) -> InputFile:
        """Return one checked file, downloading it if need be."""
        return InputFile(self.on_disk(lambda each: each == name) / name, self.sums[name])

    def with_vectors(self) -> "StoredRelease":
        """Return the release that holds this one's vectors, which may be itself."""
        base = self.about()["vectors_from"]
        if not base:
            return self
        found = locate(f"{self.target.location}/{base['release']}", self.forgotten)
        if found.checksum != base["checksum"]:
            raise InputError(f"{found} is not the release that {self} was built from")
        return found

    def vectors_folder(self) -> Path:
        """Return a local folder with the checked vectors, downloading them if need be."""
        holder = self.with_vectors()
        return holder.on_disk(lambda name: name.startswith(f"{files.VECTORS}/")) / files.VECTORS

    def reference_vectors(self) -> Artifact:
        """The vectors, to rotate others onto. Only the words' own rows are downloaded."""
        holder = self.with_vectors()
        unneeded = () if isinstance(self.target, Folder) else (NGRAMS, ORIGINALS)
        folder = holder.on_disk(
            lambda name: name.startswith(f"{files.VECTORS}/") and not name.endswith(unneeded)
        )
        return open_artifact(folder / files.VECTORS, "vectors")

    def on_disk(self, wanted: Callable[[str], bool]) -> Path:
        """Check the wanted files and return their folder. Remote ones go to the cache."""
        cache = cache_folder() / "releases"
        is_local = isinstance(self.target, Folder)
        folder = Path(str(self)) if is_local else cache / self.checksum
        cache.mkdir(parents=True, exist_ok=True)
        for name in filter(wanted, self.sums):
            path = folder / name
            if path.is_file() and remembered_checksum(path, cache) == self.sums[name]:
                continue
            if is_local:
                raise self._damaged([name])
            with replacing(path) as draft:
                if not self._fetch(name, draft):
                    raise self._damaged([name])
        return folder

    def verify(self) -> None:
        """Check every file against its checksum, without trusting the cache."""
        damaged = [name for name in self.sums if not self._is_intact(name)]
        if damaged:
            raise self._damaged(damaged)
        holder = self.with_vectors()
        if holder is not self:
            holder.verify()

    def _is_intact(self, name: str) -> bool:
        if isinstance(self.target, Folder):
            path = Path(str(self), name)
            return path.is_file() and file_checksum(path) == self.sums[name]
        with TemporaryDirectory() as folder:
            return self._fetch(name, Path(folder, "file"))

    def _fetch(self, name: str, path: Path) -> bool:
        found = self.target.fetch(f"{self.prefix}/{name}", path)
        return found and file_checksum(path) == self.sums[name]

    def _damaged(self, names: list[str]) -> InputError:
        return InputError(f"{self} is damaged: {', '.join(names)} missing or changed")


def is_release(location: str) -> bool:
    """Say whether a location names a release or a series, and not some other file or folder."""
    if "://" in location:
        return True
    path = Path(location)
    if path.exists():
        return (path / INDEX).is_file() or (path / files.SUMS).is_file()
    return (path.parent / INDEX).is_file()  # such as NAME/latest, which is no folder


def locate(location: str, even_if_forgotten: bool = False) -> StoredRelease:
    """Find a release by its series' index, or in a folder that was copied away from it."""
    path = Path(location).expanduser().resolve()
    if (path / files.SUMS).is_file() and not (path.parent / INDEX).exists():
        text = (path / files.SUMS).read_bytes()
        sums = files.read_sums(text, location)
        return StoredRelease(
            Folder(str(path.parent)), path.name, None, files.checksum_of(text), sums
        )
    series, version = Series.at(location)
    index = series.index()
    drop_retired_from_cache(index)
    entry = series.entry(index, version)
    if entry.forgotten and not even_if_forgotten:
        raise InputError(f"{series}/v{entry.version} cannot be used: {FORGOTTEN_NOTE}")
    return stored_release(series, entry)


def stored_release(series: Series, entry: Entry) -> StoredRelease:
    """The release that an entry of the series' index describes."""
    prefix = f"{series.name}/v{entry.version}"
    source = f"{series}/v{entry.version}"
    text = series.target.read(f"{prefix}/{files.SUMS}") or b""
    if files.checksum_of(text) != entry.checksum:
        raise InputError(f"{source} is damaged: {files.SUMS} missing or changed")
    sums = files.read_sums(text, source)
    return StoredRelease(
        series.target, prefix, entry.version, entry.checksum, sums, entry.forgotten
    )


def refuse_forgotten_file(path: Path) -> None:
    """Refuse a file or folder that lies inside a release which its index marks as forgotten."""
    for folder in path.resolve().parents:
        if (folder / files.SUMS).is_file() and (folder.parent / INDEX).is_file():
            locate(str(folder))


def drop_retired_from_cache(index: Index) -> None:
    """Delete this machine's downloads of the releases that were withdrawn or forgotten since."""
    retired = {each.checksum for each in index.releases if each.is_retired}
    for folder in (cache_folder() / "releases").glob("*/"):
        if folder.name in retired:
            shutil.rmtree(folder, ignore_errors=True)


def load_release(
    location: str | PathLike[str], warn: Callable[[str], None] = WARN_THE_CALLER
) -> Release:
    """Open TARGET/NAME, which is the latest, or TARGET/NAME/vN, and check its files."""
    found = locate(os.fspath(location))
    # The exports are not worth a download, but those at hand are checked too.
    is_local = isinstance(found.target, Folder)
    folder = found.on_disk(lambda name: is_local or name not in files.EXPORTS.values())
    about = found.about()
    warning = found.alignment_warning()
    if warning:
        warn(warning)
    coverage = found.coverage()
    if coverage["missing"]:
        warn(f"{found} {describe_coverage(coverage)}")
    prototypes = load_prototypes(folder / files.PROTOTYPES).normalised()
    vectors = found.vectors_folder()
    return Release(
        location=str(found),
        name=about["name"],
        version=found.version,
        vectors=Vectors.at(vectors, load_folder(vectors)),
        ids=list(prototypes.ids),
        prototypes=prototypes.vectors,
        coverage=coverage["share"],
        missing=coverage["missing"],
        about=about,
    )
