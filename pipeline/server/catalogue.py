"""The releases that the server answers from. They are in memory, and follow their target."""

import json
import logging
import threading
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakValueDictionary

from fastapi import HTTPException

from embeddings.recipes.best import BEST, recipe_of
from embeddings.recipes.recipe import Recipe
from embeddings.recipes.word_weights import Visualness
from embeddings.vectors.table import load_folder
from pipeline.errors import InputError
from pipeline.keywords.tagger import Tagger
from pipeline.plugins.recipes import is_built_in, parts_of
from pipeline.prototypes.lookup import LoadedVectors
from pipeline.release.files import KEYWORDS, LEARNED
from pipeline.release.index import INDEX, Entry, Index
from pipeline.release.loading import StoredRelease, drop_retired_from_cache, stored_release
from pipeline.release.series import Series
from pipeline.release.targets import open_target
from pipeline.vectors.keywords import released_keywords

MAX_PINNED = 4  # versions in memory beside each series' latest

log = logging.getLogger("tagvec")


@dataclass(frozen=True)
class Space:
    """What the releases that have the same vectors share."""

    vectors: LoadedVectors
    tagger: Tagger | None


@dataclass(frozen=True)
class Served:
    """One release. A request keeps it from start to end, and so never mixes versions."""

    entry: Entry
    space: Space
    recipe: Recipe | None  # None if it cannot build further prototypes


class Catalogue:
    """The series at TARGET, or the one at TARGET/NAME. `refresh` alone reads their indexes."""

    def __init__(self, location: str | None) -> None:
        self.indexes: dict[str, Index] = {}
        self.is_current = True  # False while some of the target cannot be read
        self._latest: dict[str, Served] = {}
        self._pinned: dict[tuple[str, str], Served] = {}  # by name and checksum, oldest first
        self._spaces: WeakValueDictionary[str, Space] = WeakValueDictionary()
        self._loading = threading.RLock()
        self._target = open_target(location) if location else None
        self._only: str | None = None
        if location and "://" not in location and not Path(location).expanduser().is_dir():
            raise InputError(f"{location} is not a folder; name a target, or TARGET/NAME")
        if location and self._target and self._target.read(INDEX):
            series, _ = Series.at(location)
            self._target, self._only = series.target, series.name

    def follow(self, seconds: float, stopped: threading.Event) -> None:
        """Refresh at this interval until told to stop."""
        while not stopped.wait(seconds):
            self.refresh()

    def refresh(self) -> None:
        """Take up each series' changes. What cannot be read stays as it was."""
        if not self._target:
            return
        problems = []
        names = set(self.indexes)
        try:
            names.update([self._only] if self._only else self._target.folders())
        except Exception as error:  # each kind of target raises its own client's errors
            problems.append(error)
        for name in sorted(names):
            try:
                self._refresh(Series(self._target, name))
            except Exception as error:
                problems.append(error)
        if problems and self.is_current:
            log.warning("the releases may be out of date: %s", problems[0])
        self.is_current = not problems

    def get(self, name: str, version: int | None) -> Served:
        """A series' latest release, or the given version."""
        index = self.indexes.get(name)
        if index is None:
            raise HTTPException(404, f"there is no series {name!r}; /v1/releases lists them")
        latest = self._latest.get(name)
        if latest and version in (None, latest.entry.version):
            return latest
        if version is None and index.latest is None:
            raise HTTPException(404, f"{name} has no latest release")
        entry = index.get(version or index.latest)
        if entry is None or entry.state == "uploading":
            raise HTTPException(404, f"{name} has no v{version}")
        if entry.is_retired:
            raise HTTPException(
                410, f"{name}/v{entry.version} is {index.status(entry)}: {entry.note}"
            )
        try:
            return self._pin(name, entry)
        except Exception as error:  # its message names the target, which clients need not know
            log.warning("%s/v%d cannot be loaded: %s", name, entry.version, error)
            raise HTTPException(503, f"{name}/v{entry.version} cannot be read now") from None

    def has_keywords(self, name: str) -> bool:
        """Whether a series' latest release can suggest keywords."""
        latest = self._latest.get(name)
        return bool(latest and latest.space.tagger)

    def _refresh(self, series: Series) -> None:
        name = series.name
        index = series.index() if name in self.indexes else series.find_index()
        if index is None:
            return
        entry = index.get(index.latest)
        served = self._latest.get(name)
        retired = {each.checksum for each in index.releases if each.is_retired}
        try:
            if entry and (not served or served.entry.checksum != entry.checksum):
                self._latest[name] = served = self._load(name, entry)
        finally:  # a retired release goes even if the next one cannot be loaded
            self.indexes = self.indexes | {name: index}
            if served and (not entry or served.entry.checksum in retired):
                del self._latest[name]
            for checksum in retired:
                self._pinned.pop((name, checksum), None)
            drop_retired_from_cache(index)

    def _pin(self, name: str, entry: Entry) -> Served:
        key = name, entry.checksum
        served = self._pinned.get(key)
        if not served:
            with self._loading:
                served = self._pinned[key] = self._pinned.get(key) or self._load(name, entry)
                for oldest in list(self._pinned)[:-MAX_PINNED]:
                    self._pinned.pop(oldest, None)
        return served

    def _load(self, name: str, entry: Entry) -> Served:
        assert self._target
        release = stored_release(Series(self._target, name), entry)
        holder = release.with_vectors()
        with self._loading:
            space = self._spaces.get(holder.checksum)
            if space is None:
                # A copy, since a mapped file would take the server down with its disk.
                table = deepcopy(load_folder(holder.vectors_folder()))
                tagger = Tagger(released_keywords(holder)) if KEYWORDS in holder.sums else None
                space = self._spaces[holder.checksum] = Space(LoadedVectors.of(table), tagger)
        return Served(entry, space, _recipe_of(release))


def _recipe_of(release: StoredRelease) -> Recipe | None:
    """The recipe as it was fitted. A release is data, so its plug-in is never imported."""
    settings = release.about()["prototypes"]
    if not is_built_in(settings["recipe"]):
        return None
    parts = parts_of(settings["recipe"])
    chosen = {key: settings[key] for key in ("mu", "tau") if key in settings}
    if parts == (BEST,):
        chosen["revision"] = settings.get("recipe_revision", 1)
    recipe = recipe_of(parts, **chosen)
    if not {"attention", "visualness"} & set(parts):
        return recipe
    if LEARNED not in release.sums:
        return None
    learned = json.loads(release.file(LEARNED).path.read_bytes())
    attention = tuple(learned["attention"] or ())
    return replace(recipe, attention=attention, visualness=Visualness(learned["visualness"]))
