"""Input files named by path, glob or fsspec URL."""

import glob
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from pipeline.errors import InputError
from pipeline.store.local import Store
from pipeline.store.manifest import digest, file_checksum

WEB = ("http://", "https://")
PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".avif", ".heic", ".heif", ".dng", ".xmp"),
)
PARALLEL_FROM_BYTES = 4 << 20  # less is read before more processes would have started


@dataclass(frozen=True)
class SourceFile:
    """A file to import, on this machine or at a URL; or a folder with a file per photo."""

    location: str  # a path or a URL
    checksum: str
    size: int

    @property
    def suffixes(self) -> str:
        """The part of the name that decides how the file is read."""
        return "".join(Path(file_name(self.location)).suffixes[-2:])

    @contextmanager
    def on_disk(self, scratch: Path) -> Iterator[Path]:
        """Yield a local path to the file. A remote one is fetched, and deleted after the block."""
        if "://" not in self.location:
            yield Path(self.location)
            return
        with TemporaryDirectory(dir=scratch) as folder:
            path = Path(folder, file_name(self.location))
            _fetch(self.location, path)
            try:
                yield path
            except InputError as error:
                raise InputError(str(error).replace(str(path), self.location)) from None


def file_name(location: str) -> str:
    """The last part of a path or URL, made safe to use as the name of a local file."""
    path = location
    if "://" in location:
        path = location.partition("::")[0]  # fsspec chains URLs, as in zip://a.csv::s3://b/c.zip
    if path.startswith(WEB):
        path = urlsplit(path).path
    return Path(path).name.lstrip(".") or "file"


def checksums(files: Iterable[SourceFile]) -> dict[str, str]:
    """The files as a stage's inputs, named by position and suffix so that they can be moved."""
    return {f"file {number}{file.suffixes}": file.checksum for number, file in enumerate(files)}


def worth_processes(files: Iterable[SourceFile]) -> bool:
    """Whether the files are large enough to be read in several processes."""
    return sum(file.size for file in files) >= PARALLEL_FROM_BYTES


def matching_paths(pattern: str, folder: Path) -> list[Path]:
    """The file of that name if there is one, and otherwise the glob's matches."""
    relative = Path(pattern).expanduser()
    if (folder / relative).exists():
        return [folder / relative]
    names = glob.glob(str(relative), root_dir=folder, recursive=True)  # noqa: PTH207
    if not names:
        raise InputError(f"{folder / relative} does not exist")
    return [folder / name for name in sorted(names, key=_natural_order)]


def source_files(patterns: Iterable[str], store: Store) -> list[SourceFile]:
    """Every file that these paths, globs and URLs name, with its checksum."""
    files = []
    for pattern in patterns:
        if "://" in pattern:
            files += _remote_files(pattern)
            continue
        for path in matching_paths(pattern, Path()):
            if path.is_dir():
                files.append(_source_folder(path))
                continue
            checksum = store.input_file(path).checksum
            files.append(SourceFile(str(path), checksum, path.stat().st_size))
    return files


def text_files_in(folder: Path) -> list[Path]:
    """The .txt files in a folder and in its subfolders, one level down, without hidden ones."""
    names = []
    for pattern in ("*.[tT][xX][tT]", "*/*.[tT][xX][tT]"):
        names += glob.glob(pattern, root_dir=folder)  # noqa: PTH207
    paths = [folder / name for name in sorted(names, key=lambda name: (_natural_order(name), name))]
    return [path for path in paths if path.is_file()]


def holds_photos(folder: Path) -> bool:
    """Whether there is a photo or a sidecar anywhere in the folder."""
    return any(path.suffix.lower() in PHOTO_SUFFIXES for path in folder.rglob("*"))


def _source_folder(folder: Path) -> SourceFile:
    """A folder of text files or of photos as one input, since there may be a million of them."""
    paths = text_files_in(folder)
    contents: list[object] = [file_checksum(path) for path in paths]
    if holds_photos(folder):
        # Hashing a library would read terabytes. Editing a file changes at least its ctime.
        contents.append(folder.resolve().name)
        for path in sorted(folder.rglob("*")):
            if path.suffix.lower() in PHOTO_SUFFIXES and path.is_file():
                status = path.stat()
                name = ascii(path.relative_to(folder).as_posix())
                contents.append([name, status.st_size, status.st_mtime_ns, status.st_ctime_ns])
    if not contents:
        raise InputError(f"{folder} is a folder; name its files, as in '{folder}/*.csv'")
    return SourceFile(str(folder), digest(contents), sum(path.stat().st_size for path in paths))


def _natural_order(name: str) -> str:
    """A sort key that puts `part2` before `part10`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _remote_files(url: str) -> list[SourceFile]:
    """The files at a URL. Hashing one would mean fetching it, so its version stands in."""
    if url.startswith(WEB):
        from pipeline.files.transfer import describe

        remote = describe(url)
        checksum = digest([url, remote.size, remote.version])
        return [SourceFile(url, checksum, remote.size or 0)]
    with _remote_errors(url):
        files = _fsspec_files(url)
    if not files:
        raise InputError(f"no file matches {url}")
    return files


def _fsspec_files(url: str) -> list[SourceFile]:
    import fsspec

    fs, pattern = fsspec.core.url_to_fs(url, use_listings_cache=False)
    is_glob = glob.has_magic(pattern)
    found = fs.glob(pattern, detail=True) if is_glob else {pattern: fs.info(pattern)}
    protocol = url.partition("://")[0]
    outer_urls = url.split("::")[1:]
    files = []
    for path in sorted(found, key=_natural_order):
        info = found[path]
        if info["type"] != "file":
            continue
        location = "::".join([f"{protocol}://{path}", *outer_urls])
        version = info.get("ETag") or info.get("mtime") or fs.ukey(path)
        checksum = digest([location, info["size"], version])
        files.append(SourceFile(location, checksum, info["size"]))
    return files


def _fetch(url: str, path: Path) -> None:
    import fsspec

    from pipeline.files.transfer import describe, download

    if url.startswith(WEB):
        download(describe(url), path)
        return
    with _remote_errors(url):
        fs, remote_path = fsspec.core.url_to_fs(url)
        fs.get_file(remote_path, str(path))


@contextmanager
def _remote_errors(url: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{url} does not exist") from None
    except Exception as error:  # each file system raises its own client's errors
        raise InputError(f"cannot read {url}: {error}") from None
