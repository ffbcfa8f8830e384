"""Finding images in class folders, and in ImageNet's tar file per class."""

import os
import re
import tarfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from zsl.errors import DatasetError

SNAPSHOTS = "snapshot folders"  # counted whole, since each one repeats the entire disk
# Each pattern is listed under the reason by which its files are counted.
PATTERNS = {
    "thumbnails and previews": (
        r"@eaDir|\.?@__thumb|@Transcode|\.thumbnails|\.thumbs|\.wdmc|.*\.lrdata|CaptureOne"
    ),
    "files in recycle bins": (
        r"[#@]recycle|\.recycle|\$RECYCLE\.BIN|RECYCLER|\.Trash(es|-\d+)?|Network Trash Folder"
    ),
    "system files": r"__MACOSX|\.AppleDouble|@tmp|System Volume Information|lost\+found",
    SNAPSHOTS: r"[#~.]snapshots?|@Recently-Snapshot|@sharesnap",
}
COMPILED = {reason: re.compile(pattern, re.IGNORECASE) for reason, pattern in PATTERNS.items()}

MAX_FILE_BYTES = 200 * 2**20
MIN_SHARD, MAX_SHARD = 256, 2048  # images
# Any other file is tried, since an image's name often says nothing true about it.
NON_IMAGE_SUFFIXES = frozenset(
    [
        ".txt",
        ".csv",
        ".tsv",
        ".html",
        ".json",
        ".jsonl",
        ".xml",
        ".md",
        ".db",
        ".ini",
        ".npz",
        ".xmp",
    ]
)
IMAGENET_TAR = re.compile(r"n\d{8}\.tar")
DAMAGED_TARS = "damaged ends of tar files"


def reason_to_skip(*folders: str) -> str | None:
    """Why the files below these nested folders are not a user's photos, or None if they may be."""
    for folder in folders:
        for reason, pattern in COMPILED.items():
            if pattern.fullmatch(folder):
                return reason
    return None


class ImageFile(NamedTuple):
    """Where an image's bytes lie: in a file of its own, or within a tar file."""

    name: str  # relative to the folder of all classes
    label: str  # empty for an image outside any class folder
    path: Path
    start: int = 0
    size: int | None = None  # of a tar file's member

    def read(self) -> bytes:
        """The image's bytes, up to `MAX_FILE_BYTES`."""
        with self.path.open("rb") as file:
            file.seek(self.start)
            return file.read(min(self.size or MAX_FILE_BYTES, MAX_FILE_BYTES))


@dataclass(frozen=True)
class ImageShard:
    """Files that are extracted together: images, or one tar file."""

    root: Path
    names: tuple[str, ...]
    only: frozenset[str] | None = None  # the `ImageFile.name` of each that is wanted, if not all

    def images(self, dropped: Counter[str]) -> Iterator[ImageFile]:
        """Each image, labelled by its top folder or else its tar file. `dropped` counts others."""
        for image in self._all_images(dropped):
            if self.only is None or image.name in self.only:
                yield image
            else:
                dropped["images that were not asked for"] += 1

    def _all_images(self, dropped: Counter[str]) -> Iterator[ImageFile]:
        for name in self.names:
            top_folder = name.split("/")[0] if "/" in name else ""
            if _is_tar(name):
                label = top_folder or name[: -len(".tar")]
                yield from _members(self.root, name, label, dropped)
            else:
                yield ImageFile(name, top_folder, self.root / name)


def list_shards(source: Path, dropped: Counter[str]) -> list[ImageShard]:
    """Group the files under `source` into shards, counting those left out in `dropped`.

    Shards end where classes do, so a new class leaves most of them as they were.
    """
    if not source.exists():
        raise DatasetError(f"{source} does not exist")
    if source.is_file():
        return [ImageShard(source.parent, (source.name,))]
    groups: list[list[str]] = [[]]
    tars = []
    for names in _folders(source, dropped):
        wanted = [
            name for name in names if PurePosixPath(name).suffix.lower() not in NON_IMAGE_SUFFIXES
        ]
        dropped["text and data files"] += len(names) - len(wanted)
        for name in wanted:
            if _is_special(source / name):
                dropped["pipes, sockets and devices"] += 1
            elif _is_tar(name):
                tars.append([name])
            elif len(groups[-1]) == MAX_SHARD:
                groups.append([name])
            else:
                groups[-1].append(name)
        if len(groups[-1]) >= MIN_SHARD:
            groups.append([])
    shards = [ImageShard(source, tuple(names)) for names in groups + tars if names]
    if not shards:
        raise DatasetError(f"{source} holds no images")
    return shards


def _folders(root: Path, dropped: Counter[str]) -> Iterator[list[str]]:
    """The visible files of each folder. Links are followed, but not in circles."""
    for folder, folders, files in os.walk(root, onerror=_raise, followlinks=True):
        here = Path(folder).relative_to(root)
        ancestors = {(root / each).resolve() for each in (here, *here.parents)}
        visible = []
        for name in sorted(folders):
            reason = reason_to_skip(name)
            if reason:
                dropped[reason] += 1 if reason == SNAPSHOTS else _count_files(Path(folder, name))
            elif not _is_hidden(name):
                visible.append(name)
        folders[:] = [name for name in visible if Path(folder, name).resolve() not in ancestors]
        prefix = f"{here.as_posix()}/" if here.parts else ""
        yield [prefix + name for name in sorted(files) if not _is_hidden(name)]


def _count_files(folder: Path) -> int:
    return sum(len(files) for _, _, files in os.walk(folder))


def _members(root: Path, name: str, label: str, dropped: Counter[str]) -> Iterator[ImageFile]:
    """The images in a tar file. Nothing is unpacked: a member is read where it lies."""
    try:
        with tarfile.open(root / name, "r:") as archive:
            for member in archive:
                inner = PurePosixPath(member.name)
                reason = reason_to_skip(*inner.parent.parts)
                if reason:
                    if member.isfile():
                        dropped["files in snapshots" if reason == SNAPSHOTS else reason] += 1
                    continue
                if inner.suffix == ".tar":
                    raise DatasetError(f"{root / name} holds tar files; unpack it into a folder")
                is_hidden = any(_is_hidden(part) for part in inner.parts)
                if member.isfile() and member.size > 0 and not is_hidden:
                    yield ImageFile(
                        name=f"{name}/{inner}",
                        label=label,
                        path=root / name,
                        start=member.offset_data,
                        size=member.size,
                    )
    except (tarfile.TarError, OSError):
        dropped[DAMAGED_TARS] += 1


def _is_tar(name: str) -> bool:
    return name.lower().endswith(".tar")


def _is_special(path: Path) -> bool:
    """Whether reading it could wait for ever. A broken link is reported when it is read."""
    return not path.is_file() and path.exists()


def _is_hidden(name: str) -> bool:
    return name.startswith(".")


def _raise(error: OSError) -> None:
    raise error
