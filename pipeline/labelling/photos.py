"""The features of a folder of photos. Each photo is cached, so a grown folder costs little."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from pipeline.engine.runner import Runner
from pipeline.engine.stage import describe_dropped
from pipeline.errors import InputError
from pipeline.store.encodings import Encodings
from pipeline.store.manifest import digest
from zsl.arrays import Floats
from zsl.datasets.dataset import FeatureFile
from zsl.errors import quote_first_few
from zsl.features.listing import ImageFile, list_shards

CACHE = "cache"
UNREADABLE = "files that could not be read"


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

    def features(
        self, backbone: str, device: str, crops: int = 1, version: str = ""
    ) -> FeatureFile:
        """A row for each readable photo. `version` tells apart the weights of one name."""
        folder = self._runner.store.local_state(CACHE)
        with closing(Encodings(folder, digest(["photos", backbone, crops, version]))) as cache:
            new = [photo for photo, key in self._checksums.items() if cache.get(key) is None]
            if new:
                self._extract(new, cache, backbone, device, crops)
            rows: list[Floats | None] = [cache.get(key) for key in self._checksums.values()]
        self._report()
        labels = np.array([shown_name(photo.label) for photo in self._checksums])
        paths = [shown_name(photo.name) for photo in self._checksums]
        return FeatureFile([np.array(rows)], labels, backbone, images=paths)

    def _extract(
        self, photos: list[ImageFile], cache: Encodings, name: str, device: str, crops: int
    ) -> None:
        import torch

        from zsl.features.backbone import Backbone, extract

        threads = self._runner.resources.threads
        torch.set_num_threads(threads)
        done = 0
        with self._runner.reporter.running(f"reading photos with {name}") as progress:
            results = extract(Backbone(name, crops, device), photos, ImageFile.read, threads)
            for photo, result in results:
                if isinstance(result, str):  # the reason why there is no vector
                    self._skipped[result].append(shown_name(photo.name))
                    del self._checksums[photo]
                else:
                    cache.put(self._checksums[photo], result)
                    done += 1
                    progress(done / len(photos))
        if done:
            self._runner.reporter.info(f"new photos read with {name}: {done:,}")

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
