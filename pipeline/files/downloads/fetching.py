"""From an item of the catalogue to files that tagvec reads."""

import shutil
import zipfile
import zlib
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.engine.stage import Reporter
from pipeline.errors import InputError
from pipeline.files.downloads.catalogue import Item
from pipeline.files.locations import file_name
from pipeline.files.text import read_lines
from pipeline.files.transfer import Remote, describe, download, matches, require_space
from pipeline.store.copies import replacing


def remote_files(item: Item, crawl: str, count: int) -> list[Remote]:
    """Ask the server about an item's files. Of those in a crawl's index, take the first `count`."""
    base = item.url.rstrip("/")
    if item.files:
        return [describe(f"{base}/{name}") for name in item.files]
    if not item.index:
        return [describe(item.url)]
    with TemporaryDirectory(prefix="tagvec-") as folder:
        index = Path(folder, "paths.gz")
        download(describe(f"{base}/{item.index.format(crawl=crawl)}"), index)
        lines = (line.strip() for line in read_lines(index) if line.strip())
        paths = list(islice(lines, count))
    return [describe(f"{base}/{path}") for path in paths]


def fetch_missing(item: Item, folder: Path) -> None:
    """Download an item that names its files. If they are all there, no server is asked."""
    if not all((folder / name).exists() for name in item.files or []):
        for remote in remote_files(item, crawl="", count=0):
            fetch(remote, item, folder, Reporter())


def fetch(remote: Remote, item: Item, folder: Path, reporter: Reporter) -> list[Path]:
    """Download a file unless it is already there. Returns its path, or its members' if a ZIP."""
    path = folder / file_name(remote.url)
    checksum = item.files[path.name] if item.files else item.checksum
    if not path.exists():
        with reporter.running(path.name) as progress:
            download(remote, path, checksum, progress)
    elif _is_same_file(path, remote, checksum):
        reporter.info(f"{path} is already there")
    else:
        raise InputError(f"{path} exists and is not the file on offer; move it, or change `out`")
    return _unzip(path, item.keeps_folders) if path.suffix == ".zip" else [path]


def _is_same_file(path: Path, remote: Remote, checksum: str | None) -> bool:
    if remote.size is not None and remote.size != path.stat().st_size:
        return False
    return not checksum or matches(path, checksum)


def _unzip(path: Path, keeps_folders: bool) -> list[Path]:
    """Extract every member beside the archive. No name can lead out of that folder."""
    try:
        with zipfile.ZipFile(path) as archive:
            files = {}
            for member in archive.infolist():
                parts = [file_name(part) for part in member.filename.split("/")]
                if not member.is_dir():
                    files[path.parent.joinpath(*(parts if keeps_folders else parts[-1:]))] = member
            for file, member in files.items():
                if not file.exists():
                    file.parent.mkdir(parents=True, exist_ok=True)
                    require_space(file, member.file_size)
                    with replacing(file) as draft, draft.open("wb") as out:
                        shutil.copyfileobj(archive.open(member), out)
                elif file.stat().st_size != member.file_size:
                    raise InputError(f"{file} exists and is not the one in {path}; move it")
    except (zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged ({error}); delete it and download it again") from None
    return list(files)
