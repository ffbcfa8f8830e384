"""`download`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.cli.console import ConsoleReporter, printable, say
from pipeline.cli.flags import StoreFlag
from pipeline.errors import InputError, one_of
from pipeline.files.downloads.catalogue import CATALOGUE, DEFAULT_CRAWL
from pipeline.report.text import aligned

CHECKSUM = re.compile(r"md5:[\da-f]{32}|sha1:[\da-f]{40}|sha256:[\da-f]{64}", re.IGNORECASE)


def download(
    name: Annotated[str | None, Argument(help="Leave it out to list the catalogue.")] = None,
    out: Annotated[Path, Option(help="The folder to put the files in.")] = Path(),
    url: Annotated[str | None, Option(help="Another address, such as a mirror's.")] = None,
    checksum: Annotated[
        str | None, Option(help="md5:HEX, sha1:HEX, sha256:HEX or none [default: the catalogue's].")
    ] = None,
    crawl: Annotated[str, Option(help="Common Crawl: which crawl.")] = DEFAULT_CRAWL,
    files: Annotated[int, Option(min=1, max=100_000, help="Common Crawl: how many files.")] = 1,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show the size.")] = False,
    store: StoreFlag = None,
) -> None:
    """Fetch a public corpus, pretrained vectors or class lists."""
    if name is None:
        echo(aligned([[key, item.description] for key, item in CATALOGUE.items()]))
        return
    from rich.filesize import decimal

    from pipeline.files.downloads.fetching import fetch, remote_files

    item = CATALOGUE[one_of(name, CATALOGUE, "download")]
    item = replace(item, url=url or item.url, checksum=checksum or item.checksum)
    if checksum == "none":
        item = replace(item, checksum=None)
    elif checksum and not CHECKSUM.fullmatch(checksum):
        raise InputError("--checksum takes md5:HEX, sha1:HEX, sha256:HEX or none")
    remotes = remote_files(item, crawl, files)
    sizes = [remote.size for remote in remotes if remote.size is not None]
    size = decimal(sum(sizes)) if len(sizes) == len(remotes) else "size unknown"
    known = "pinned checksums" if item.files else item.checksum
    checked = f"checked against {known}" if known else "no checksum is known"
    count = f" in {len(remotes):,} files" * (len(remotes) > 1)
    (echo if dry_run else say)(f"{name}: {size}{count} from {item.url}; {checked}")
    for remote in [] if dry_run else remotes:
        for path in fetch(remote, item, out, ConsoleReporter()):
            echo(printable(str(path)))
