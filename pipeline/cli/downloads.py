"""The command `download`, which fetches an item of the catalogue of public inputs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field
from typer import Argument, Option, echo

from pipeline.cli.console import ConsoleReporter
from pipeline.cli.parameters import StoreFlag
from pipeline.engine.options import Options
from pipeline.engine.stage import Reporter
from pipeline.errors import InputError, one_of
from pipeline.files.downloads.catalogue import CATALOGUE, DEFAULT_CRAWL, Item
from pipeline.results import format_table, printable

CHECKSUM = re.compile(r"md5:[\da-f]{32}|sha1:[\da-f]{40}|sha256:[\da-f]{64}", re.IGNORECASE)


class DownloadOptions(Options):
    """Where to fetch an item from, and how much of it."""

    url: str | None = Field(default=None, description="Another address, such as a mirror's.")
    checksum: str | None = Field(
        default=None,
        description="md5:HEX, sha1:HEX, sha256:HEX or none [default: the catalogue's].",
    )
    crawl: str = Field(default=DEFAULT_CRAWL, description="Common Crawl: which crawl.")
    files: int = Field(default=1, ge=1, le=100_000, description="Common Crawl: how many files.")


class Download:
    """An item's files, listed but not fetched yet. As text, it says what fetching would take."""

    def __init__(self, name: str, options: DownloadOptions) -> None:
        from pipeline.files.downloads.fetching import remote_files

        self.name = name
        self.item = _item(name, options)
        self.remotes = remote_files(self.item, options.crawl, options.files)

    def __str__(self) -> str:
        from rich.filesize import decimal

        sizes = [remote.size for remote in self.remotes if remote.size is not None]
        amount = decimal(sum(sizes)) if len(sizes) == len(self.remotes) else "size unknown"
        if len(self.remotes) > 1:
            amount += f" in {len(self.remotes):,} files"
        known = "pinned checksums" if self.item.files else self.item.checksum
        checked = f"checked against {known}" if known else "no checksum is known"
        return f"{self.name}: {amount} from {self.item.url}; {checked}"

    def fetch(self, out: Path, reporter: Reporter) -> Iterator[Path]:
        """Each file, once it is whole in the folder `out`."""
        from pipeline.files.downloads.fetching import fetch

        reporter.info(str(self))
        for remote in self.remotes:
            yield from fetch(remote, self.item, out, reporter)


def _item(name: str, options: DownloadOptions) -> Item:
    item = CATALOGUE[one_of(name, CATALOGUE, "download")]
    if options.url:
        item = replace(item, url=options.url)
    if options.checksum == "none":
        return replace(item, checksum=None)
    if not options.checksum:
        return item
    if not CHECKSUM.fullmatch(options.checksum):
        raise InputError("--checksum takes md5:HEX, sha1:HEX, sha256:HEX or none")
    return replace(item, checksum=options.checksum)


def download(
    name: Annotated[str | None, Argument(help="Leave it out to list the catalogue.")] = None,
    *,
    out: Annotated[Path, Option(help="The folder to put the files in.")] = Path(),
    options: DownloadOptions,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show the size.")] = False,
    machine: StoreFlag,
) -> None:
    """Fetch a public corpus, pretrained vectors or class lists."""
    if name is None:
        echo(format_table([[key, item.description] for key, item in CATALOGUE.items()]))
    elif dry_run:
        echo(Download(name, options))
    else:
        for path in Download(name, options).fetch(out, ConsoleReporter()):
            echo(printable(str(path)))
