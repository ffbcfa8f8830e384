"""What a source is, the columns that it looks for, and how it accounts for what it cannot read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import pyarrow as pa

from pipeline.corpus.schema import TAG_SETS
from pipeline.engine.stage import Outcome
from pipeline.errors import InputError
from pipeline.files.columns import Columns, listed

FIELDS = ("id", "owner", "title", "tags", "tag", "query", "source")  # what `--column` takes
TEXT_FIELDS = ("title", "tags", "tag", "description")
SINGLE_TAG_NAMES = ("tag", "keyword", "hashtag", "tag name", "tag text")
ROLES = ("owner", "user", "author", "photographer", "uploader", "creator", "artist", "account")
ACCOUNT_KEYS = ("id", "username", "login", "name")

PHOTO_COLUMNS = Columns(
    {
        "id": ("id",),
        "owner": (
            *("owner", "owner id", "user id", "uid", "nsid", "owner nsid", "user nsid", "user"),
            *("username", "owner name", "author", "photographer", "uploader", "creator"),
            *(f"{role} {key}" for key, role in product(ACCOUNT_KEYS, ROLES)),
            *("artist", "by line", "created by", "uploaded by", "posted by", "screen name"),
            "photopage",  # the address of a photo's page on Flickr, which holds its owner
        ),
        "title": (
            *("title", "caption", "alt text", "alt", "text"),
            *("object name", "headline", "caption abstract"),  # IPTC's
        ),
        "tags": (
            *("tags", "user tags", "tag", "keywords", "hashtags", "tag names"),
            *(*SINGLE_TAG_NAMES, "subject"),
        ),
        "tag": (),  # `--column tag=NAME` says that the table has one tag per row
        "query": ("query", "search term"),
        "source": ("source",),
        # Beside tags, a name is a title.
        "name": ("name",),
        # Beside a title or tags these may hold anything, so they stand in only for both.
        "description": (
            *("captions", "sentences", "sentence", "comment", "raw", "description"),
            *(f"caption {kind} description" for kind in ("reference", "alt text", "attribution")),
        ),
        # What tells the photo of a row with one tag. There, `id` often numbers the rows instead.
        "photo": (
            *("photo id", "image id", "flickr id", "picture id", "pic id", "img id", "media id"),
            *("asset id", "file id", "item id", "object id", "resource id", "post id", "movie id"),
        ),
        "file": (
            *("photo", "image", "picture", "img", "item", "image path", "file path", "path"),
            *("photo url", "image url", "url", "image name", "file name", "file"),
        ),
        "marker": ("marker",),  # YFCC100M marks its videos
    },
    advice="; add a header, or use `columns` title=NAME, `columns` tags=NAME or `format`",
    groups=("photo", "image", "flickr", "picture", "img", "media", "post", "metadata", "xp"),
)

# The limit on one web page or Wikipedia article. Common Crawl cuts pages at 5 MiB.
MAX_PAGE_BYTES = 8 << 20
PAGE_TOO_LARGE = f"pages over {MAX_PAGE_BYTES >> 20} MiB"
ROWS_SAMPLED = 500

Rows = Iterator[tuple[str, dict[str, Any]]]  # where a row is, and its raw values


@dataclass
class Reading:
    """One file being read: its path, the import's settings, and the counts so far."""

    path: Path
    outcome: Outcome
    progress: Callable[[float], None] = lambda share: None
    id_prefix: str = ""  # for records that have no id of their own
    columns: Columns = PHOTO_COLUMNS
    skip_bad_rows: bool = False
    host_as_owner: bool = True
    no_owners: bool = False  # whether the file is known not to name them
    # A reader sets the rest before it returns its tables.
    one_tag_per_row: bool = False
    is_yfcc: bool = False  # whether a table has the columns of YFCC100M

    def reject(self, place: str, reason: str, detail: str) -> None:
        """Stop at a bad row, or drop it if asked to. `reason` is the same for all such rows."""
        if not self.skip_bad_rows:
            raise InputError(
                f"{self.path}, {place}: {reason} ({detail}); "
                "`skip_bad_rows` drops and counts such rows"
            )
        self.drop(reason)

    def require_owners(self, header: Sequence[str]) -> None:
        """Refuse a table without an owner column, since each of its texts would count as a user."""
        if self.no_owners or "owner" in self.columns.locate(header):
            return
        raise InputError(
            f"{self.path} has no owner column, so one person's private words could be published; "
            f"it has {listed(header)}; name it with `columns` owner=NAME, or give `no_owners` if "
            "there is none (in a config, columns.owner or no_owners)"
        )

    def drop(self, reason: str, count: int = 1) -> None:
        """Count records that are left out, under their reason."""
        self.outcome.dropped[reason] += count

    def notice(self, message: str, detail: str = "") -> None:
        """Add this file to those that a warning names."""
        name = f"{self.path.name} ({detail})" if detail else self.path.name
        self.outcome.notice(message, [name])

    def damaged(self, detail: str) -> None:
        """Count and report an archive whose end cannot be read."""
        self.drop("damaged ends of archives")
        self.notice("archives cut short or damaged, of which the earlier records were kept", detail)


@dataclass(frozen=True)
class Source:
    """A file format: the function that reads it, and what its records are like."""

    read: Callable[[Reading], Iterator[pa.Table]]  # records whose owners are not hashed yet
    text: str = TAG_SETS  # the kind of text, which decides how pairs are counted
    deduplicated: bool = False  # whether the import drops repeated texts
    has_owners: bool = True
    reads_folders: bool = False
