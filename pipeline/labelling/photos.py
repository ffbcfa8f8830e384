"""The features of a folder of photos. Each photo is cached, so a grown folder costs little."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pipeline.engine.runner import Runner
from pipeline.engine.stage import describe_dropped
from pipeline.errors import InputError
from pipeline.store.encodings import Encodings
from pipeline.store.manifest import digest
from zsl.datasets.dataset import FeatureFile
from zsl.errors import quote_first_few
from zsl.features.listing import ImageFile, list_shards

if TYPE_CHECKING:
    from zsl.features.backbone import Backbone

CACHE = "cache"
UNREADABLE = "files that could not be read"


class ImageNetwork(NamedTuple):
    """A `Backbone` that may not be loaded yet. `version` tells apart the weights of one name."""

    name: str
    device: str
    crops: int = 1
    version: str = ""
    quick: bool = False

    @property
    def key(self) -> str:
        """What its features are cached under."""
        return digest(["photos", self.name, self.crops, self.version, self.quick])


@lru_cache(2)
def load_backbone(network: ImageNetwork) -> "Backbone":
    """The two networks that label from names stay loaded."""
    from zsl.features.backbone import Backbone

    return Backbone(network.name, network.crops, network.device, network.quick)


def list_photos(source: Path, dropped: Counter[str]) -> list[ImageFile]:
    """Every file under `source` that may be a photo. `dropped` counts the others."""
    return [photo for shard in list_shards(source, dropped) for photo in shard.images(dropped)]


def shown_name(name: str) -> str:
    """A file's name, with the bytes that are not UTF-8 escaped."""
    return name.encode(errors="backslashreplace").decode()


class PhotoReader:
    """Runs backbones over photos, and names the files that it has to skip."""

    def __init__(self, runner: Runner, photos: Sequence[ImageFile], dropped: Counter[str]) -> None:
        self._runner = runner
        self._dropped = +dropped
        self._skipped: defaultdict[str, list[str]] = defaultdict(list)
        self._checksums: dict[ImageFile, str] = {}
        for photo in photos:
            try:
                self._checksums[photo] = hashlib.sha256(photo.read()).hexdigest()
            except OSError:
                self._skipped[UNREADABLE].append(shown_name(photo.name))

    @classmethod
    def of(cls, runner: Runner, source: Path) -> "PhotoReader":
        """The reader of one photo, or of all those in a folder."""
        dropped: Counter[str] = Counter()
        return cls(runner, list_photos(source, dropped), dropped)

    def features(self, networks: Sequence[ImageNetwork]) -> list[FeatureFile]:
        """From each network, a row for each readable photo."""
        folder = self._runner.store.local_state(CACHE)
        with ExitStack() as stack:
            caches = {
                each: stack.enter_context(closing(Encodings(folder, each.key))) for each in networks
            }
            # Photos are grouped by the networks that have yet to see them.
            new = defaultdict(list)
            for photo, key in self._checksums.items():
                new[tuple(each for each in networks if caches[each].get(key) is None)].append(photo)
            for lacking, photos in new.items():
                if lacking:
                    self._extract(photos, {each: caches[each] for each in lacking})
            self._report()
            labels = np.array([shown_name(photo.label) for photo in self._checksums])
            paths = [shown_name(photo.name) for photo in self._checksums]
            files = []
            for network, cache in caches.items():
                rows = np.array([cache.get(key) for key in self._checksums.values()])
                files.append(FeatureFile([rows], labels, network.name, images=paths))
        return files

    def _extract(self, photos: list[ImageFile], caches: dict[ImageNetwork, Encodings]) -> None:
        from zsl.features.backbone import extract

        threads = self._runner.resources.threads
        names = " and ".join(network.name for network in caches)
        done = 0
        with self._runner.reporter.running(f"reading photos with {names}") as progress:
            backbones = [load_backbone(network) for network in caches]
            for photo, result in extract(backbones, photos, ImageFile.read, threads):
                if isinstance(result, str):  # the reason why there is no vector
                    self._skipped[result].append(shown_name(photo.name))
                    del self._checksums[photo]
                    continue
                for cache, row in zip(caches.values(), result, strict=True):
                    cache.put(self._checksums[photo], row)
                done += 1
                progress(done / len(photos))
        for network in caches if done else ():
            self._runner.reporter.info(f"new photos read with {network.name}: {done:,}")

    def _report(self) -> None:
        dropped = self._dropped + Counter({why: len(names) for why, names in self._skipped.items()})
        if not self._checksums:
            raise InputError(f"no image could be read (dropped: {describe_dropped(dropped)})")
        if self._dropped:
            self._runner.reporter.info(f"dropped: {describe_dropped(self._dropped)}")
        for reason, names in self._skipped.items():
            self._runner.reporter.warn(
                f"skipped {reason} ({len(names):,}): {quote_first_few(names)}"
            )
        self._dropped.clear()
        self._skipped.clear()
