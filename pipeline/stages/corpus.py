"""Import: files become a corpus, one part per file."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BeforeValidator, Field

from pipeline.classes.queries import Mentions
from pipeline.corpus import extending
from pipeline.corpus.owners import FORGOTTEN_RECORDS, OwnerKey, without_owners
from pipeline.corpus.parts import merge_distinct, within_size_limit, write_part, write_unmerged
from pipeline.corpus.sample import IDS_AS_WORDS, NO_PAIRS, misreading_signs
from pipeline.corpus.schema import read_tables, text_kind
from pipeline.engine.options import Flag, Options, choice
from pipeline.engine.stage import Outcome, Stage, Workspace, describe_dropped
from pipeline.errors import InputError
from pipeline.files.locations import (
    SourceFile,
    checksums,
    file_name,
    holds_photos,
    worth_processes,
)
from pipeline.files.workbooks import is_workbook, read_sheets, sheet_as_tsv
from pipeline.sources.base import FIELDS, PHOTO_COLUMNS, Reading
from pipeline.sources.detection import FORMATS, detect_format
from pipeline.store.artifact import Artifact
from pipeline.store.local import Store
from pipeline.store.manifest import digest

# Each part counts its file under these prefixes, which tells `merge` what was read.
FORMAT_PREFIX = "format: "
TEXT_PREFIX = "text: "

TAG_ROWS = "tag-rows-"  # starts the names of scratch files whose rows `merge` joins by photo

FILES_REUSED = "files reused"
FILES_NAMED_IN_ERROR = 5


def _parse_columns(given: Any) -> Any:
    """The command line gives a list of FIELD=NAME, and a config gives a table."""
    if not isinstance(given, list):
        return given
    columns: dict[str, str] = {}
    for text in given:
        field, equals, name = str(text).partition("=")
        if not equals:
            raise ValueError(f"give FIELD=NAME, as in owner=user, not {text!r}")
        if columns.setdefault(field, name) != name:
            raise ValueError(f"{field!r} takes one column; join the others with it in the file")
    return columns


ColumnNames = Annotated[
    dict[Annotated[str, choice(FIELDS, "field")], str],
    BeforeValidator(_parse_columns),
    Flag(("--column",), takes=list[str], metavar="FIELD=NAME"),
]


class ImportOptions(Options):
    """How to read the files."""

    format: Annotated[str, choice(FORMATS, "format")] | None = Field(
        default=None, description=f"{', '.join(FORMATS)} [default: by content]."
    )
    columns: ColumnNames = Field(
        default={}, description="Name a field's column, as in owner=photographer. Repeatable."
    )
    sheet: str | None = Field(default=None, description="Which of a workbook's sheets to read.")
    skip_bad_rows: bool = Field(
        default=False, description="Drop and count bad rows instead of stopping."
    )
    no_owners: bool = Field(
        default=False,
        description="Accept tables without an owner column. Each distinct text counts as a user.",
    )
    join_files: bool = Field(
        default=False,
        description="Tables with one tag per row: an id means the same photo in every file.",
    )
    host_as_owner: bool = Field(
        default=False,
        description="Web archives: count each site as one user, even with the preset thesis.",
    )

    def with_preset(self, thesis: bool) -> Self:
        """The options to import with. Only the thesis counts each distinct web text as a user."""
        return self.model_copy(update={"host_as_owner": self.host_as_owner or not thesis})


@dataclass(frozen=True)
class ImportStage(Stage):
    """Reads files of any known format into one corpus, with the owners hashed."""

    KIND = "corpus"
    REVISION = 4
    DISTRIBUTED = True

    files: Sequence[SourceFile]
    options: ImportOptions
    key: OwnerKey
    forgotten: frozenset[str]  # not in the fingerprint, since `forget` rewrites finished corpora
    names: Sequence[str] = ()  # if given, only records that mention one are kept
    store: Store | None = None  # where an earlier import may spare reading some of the files

    @property
    def parallel(self) -> bool:
        return worth_processes(self.files[number] for number in self._unread)

    def settings(self) -> dict[str, Any]:
        return self.options.only(ImportOptions) | {"owner_key": self.key.id}

    def inputs(self) -> dict[str, str]:
        inputs = checksums(self.files)
        if self.names:
            inputs["class names"] = digest(self.names)
        return inputs

    def plan(self, work: Workspace, outcome: Outcome) -> list[str]:
        asked = self.options.format
        for file in self.files:
            path = Path(file.location)
            if "://" in file.location or not path.is_dir():
                continue
            if not (FORMATS[asked].reads_folders if asked else holds_photos(path)):
                raise InputError(
                    f"{file.location} is a folder; name its files, as in '{file.location}/*.csv', "
                    "or give `format` tag-files if each text file in it is one photo"
                )
        if self._earlier:
            self._reuse(self._earlier, work, outcome)
        return [f"{number:05}" for number in self._unread]

    def reads(self, part: str, name: str) -> bool:
        return False

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        file = self.files[int(part)]
        columns = replace(PHOTO_COLUMNS, chosen=self.options.columns)
        with ExitStack() as stack:
            path = stack.enter_context(file.on_disk(work.scratch))
            if is_workbook(path):
                sheet = sheet_as_tsv(path, read_sheets(path), self.options.sheet, "`sheet`")
                path = stack.enter_context(sheet)
            reading = Reading(
                path,
                outcome,
                work.progress,
                id_prefix=file.checksum[:12],
                columns=columns,
                skip_bad_rows=self.options.skip_bad_rows,
                host_as_owner=self.options.host_as_owner,
                no_owners=self.options.no_owners,
            )
            format_name = detect_format(reading, self.options.format)
            source = FORMATS[format_name]
            tables = source.read(reading)
            outcome.counted[FORMAT_PREFIX + ("yfcc100m" if reading.is_yfcc else format_name)] += 1
            outcome.counted[TEXT_PREFIX + source.text] += 1
            if reading.one_tag_per_row:
                rows = Outcome()
                hashed = (self._anonymous(table, outcome) for table in tables)
                write_part(hashed, work.scratch / f"{TAG_ROWS}{part}.parquet", rows)
                _notice_empty_fields(reading, rows.counted, source.has_owners)
                return
            kept = (self._anonymous(self._wanted(table, outcome), outcome) for table in tables)
            if source.deduplicated:
                write_unmerged(kept, part, work, outcome)
            else:
                write_part(kept, work.out / f"part-{part}.parquet", outcome)
                _notice_empty_fields(reading, outcome.counted, source.has_owners)

    def merge(self, work: Workspace, outcome: Outcome) -> None:
        text_kinds = _pop_prefixed(outcome.counted, TEXT_PREFIX)
        if len(text_kinds) > 1:
            raise InputError("running text and tags are counted differently; import them apart")
        outcome.facts["text"] = text_kinds[0]

        sources = set(_pop_prefixed(outcome.counted, FORMAT_PREFIX))
        if outcome.counted["replies"]:
            sources.add("flickr")
        outcome.facts["sources"] = sorted(sources)

        # Rows of tags are joined across files, so a new file could change any of their photos.
        if not any(work.scratch.glob(f"{TAG_ROWS}*")):
            outcome.facts[extending.READ] = self._keys
        self._join_tag_rows(work, outcome)
        extending.merge_earlier(work, outcome)
        outcome.dropped["repeated texts"] += merge_distinct("owner, title, tags", work, outcome)
        # A search that found nothing is a fact, not a fault in the file.
        found_nothing = outcome.counted["replies"] and not outcome.dropped.total()
        if not outcome.counted["records with text"] and not found_nothing:
            raise InputError(self._empty_corpus_message(outcome))

        names = [file_name(file.location) for file in self.files[:FILES_NAMED_IN_ERROR]]
        for sign in misreading_signs(sorted(work.out.glob("*.parquet"))):
            outcome.notice(sign, names)

    @cached_property
    def _keys(self) -> list[str]:
        """For each file, all that decides its records besides the settings."""
        names = digest(self.names)
        return [digest([file.checksum, file.suffixes, names])[:24] for file in self.files]

    @cached_property
    def _earlier(self) -> Artifact | None:
        return extending.find_earlier_corpus(self.store, self, self._keys) if self.store else None

    @cached_property
    def _reused(self) -> list[int]:
        """For each file of the earlier corpus, its number among these files."""
        if not self._earlier:
            return []
        numbers = defaultdict(list)
        for number, key in enumerate(self._keys):
            numbers[key].append(number)
        return [numbers[key].pop(0) for key in self._earlier.manifest.facts[extending.READ]]

    @property
    def _unread(self) -> list[int]:
        return sorted(set(range(len(self.files))) - set(self._reused))

    def _reuse(self, earlier: Artifact, work: Workspace, outcome: Outcome) -> None:
        """Leave the files and counts that reading the earlier corpus's files would leave."""
        names = {}
        for old, new in enumerate(self._reused):
            names[f"part-{old:05}.parquet"] = f"part-{new:05}.parquet"
        extending.copy_records(earlier, work, names)
        extending.copy_outcome(earlier.manifest, outcome, [FILES_REUSED, NO_PAIRS, IDS_AS_WORDS])
        for source in earlier.manifest.facts["sources"]:
            outcome.counted[f"{FORMAT_PREFIX}{source}"] += 1
        outcome.counted[f"{TEXT_PREFIX}{text_kind(earlier.manifest)}"] += 1
        outcome.facts[FILES_REUSED] = len(self._reused)

    def _join_tag_rows(self, work: Workspace, outcome: Outcome) -> None:
        """Write the photos of the tables with one tag per row. A photo may span several files."""
        files = sorted(work.scratch.glob(f"{TAG_ROWS}*.parquet"))
        if not files:
            return
        from pipeline.corpus.distinct import TagRows

        rows = TagRows(files, work)
        if len(files) > 1 and not self.options.join_files:
            self._refuse_shared_ids(rows.photo_in_several_files())
        if not rows.need_joining():
            for file in files:
                kept = (self._wanted(table, outcome) for table in read_tables(file))
                write_part(kept, work.out / file.name.replace(TAG_ROWS, "part-"), outcome)
            return

        def photos() -> Iterator[pa.Table]:
            for table in rows.photos():
                outcome.counted["merged rows"] -= len(table)
                yield self._wanted(table, outcome)

        row_count = sum(pq.read_metadata(file).num_rows for file in files)
        outcome.counted.update({"rows of tags": row_count, "merged rows": row_count})
        write_part(photos(), work.out / "part-joined.parquet", outcome)

    def _refuse_shared_ids(self, clash: tuple[str, list[Path]] | None) -> None:
        if clash is None:
            return
        photo, parts = clash
        numbers = [int(part.stem.removeprefix(TAG_ROWS)) for part in parts[:2]]
        first, second = (self.files[number].location for number in numbers)
        raise InputError(
            f"{first} and {second} give different tags for the photo {photo!r}; if an id means the "
            "same photo in every file, add `join_files` (join_files in a config); if not, import "
            "the files apart and count both corpora with `tagvec pairs`"
        )

    def _empty_corpus_message(self, outcome: Outcome) -> str:
        names = ", ".join(file.location for file in self.files[:FILES_NAMED_IN_ERROR])
        if len(self.files) > FILES_NAMED_IN_ERROR:
            names += ", ..."
        message = f"the corpus is empty: no record in {names} has a title or tags"
        reasons = describe_dropped(outcome.dropped)
        if reasons:
            message += f" (dropped: {reasons})"
        return message

    def _wanted(self, table: pa.Table, outcome: Outcome) -> pa.Table:
        """Drop records that are too large or off topic."""
        within_limit = within_size_limit(table, outcome)
        on_topic = self._mentions.keep(within_limit) if self.names else within_limit
        outcome.dropped["records that mention no class"] += len(within_limit) - len(on_topic)
        return on_topic

    def _anonymous(self, table: pa.Table, outcome: Outcome) -> pa.Table:
        """Hash the owners, and drop the records of those who are forgotten."""
        kept = without_owners(self.key.hash_owners(table), self.forgotten)
        outcome.dropped[FORGOTTEN_RECORDS] += len(table) - len(kept)
        return kept

    @cached_property
    def _mentions(self) -> Mentions:
        return Mentions(self.names)


def _notice_empty_fields(reading: Reading, counted: Counter[str], has_owners: bool) -> None:
    """Warn of a field that is empty throughout a file, which suggests a misnamed column."""
    if not counted["records with text"]:
        reading.notice("files that gave no title or tags")
        return
    if has_owners and not reading.no_owners and not counted["records with an owner"]:
        reading.notice("files where no record has an owner, so each distinct text counts once")


def _pop_prefixed(counted: Counter[str], prefix: str) -> list[str]:
    """Remove the keys that start with `prefix`, and return them without it."""
    keys = [key for key in counted if key.startswith(prefix)]
    for key in keys:
        del counted[key]
    return [key.removeprefix(prefix) for key in keys]
