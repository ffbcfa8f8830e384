"""Import: files become a corpus, one part per file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import pyarrow as pa
from pydantic import BeforeValidator, Field

from pipeline.classes.mentions import Mentions
from pipeline.corpus.owners import FORGOTTEN_RECORDS, OwnerKey, without_owners
from pipeline.corpus.parts import merge_distinct, within_size_limit, write_part, write_unmerged
from pipeline.engine.options import Flag, Options, choice
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.files.columns import Columns
from pipeline.files.locations import SourceFile, checksums, worth_processes
from pipeline.sources.base import Reading
from pipeline.sources.detection import detect_format
from pipeline.sources.formats.tables import USUAL_COLUMNS
from pipeline.sources.registry import FORMATS
from pipeline.store.manifest import digest

FORMAT_FACT = "format: "


def _parse_columns(given: Any) -> Any:
    """The command line gives a list of FIELD=NAME, and a config gives a table."""
    if not isinstance(given, list):
        return given
    columns = {}
    for text in given:
        field, equals, name = str(text).partition("=")
        if not equals:
            raise ValueError(f"give FIELD=NAME, as in owner=user, not {text!r}")
        columns[field] = name
    return columns


ColumnNames = Annotated[
    dict[Annotated[str, choice(USUAL_COLUMNS, "field")], str],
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
    skip_bad_rows: bool = Field(
        default=False, description="Drop and count bad rows instead of stopping."
    )
    host_as_owner: bool = Field(
        default=False, description="Web archives: count each site as one user."
    )


@dataclass(frozen=True)
class ImportStage(Stage):
    KIND = "corpus"
    REVISION = 1
    DISTRIBUTED = True

    files: Sequence[SourceFile]
    options: ImportOptions
    key: OwnerKey
    forgotten: frozenset[str]  # not in the fingerprint, since `forget` rewrites finished corpora
    names: Sequence[str] = ()  # if given, only records that mention one are kept

    @property
    def parallel(self) -> bool:
        return worth_processes(self.files)

    def settings(self) -> dict[str, Any]:
        return self.options.only(ImportOptions) | {"owner_key": self.key.id}

    def inputs(self) -> dict[str, str]:
        return checksums(self.files) | ({"class names": digest(self.names)} if self.names else {})

    def plan(self, work: Workspace, outcome: Outcome) -> list[str]:
        return [f"{number:05}" for number in range(len(self.files))]

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        file, options = self.files[int(part)], self.options
        with file.on_disk(work.scratch) as path:
            columns = Columns(USUAL_COLUMNS, options.columns, "; add a header, or use --column")
            reading = Reading(
                path,
                outcome,
                work.progress,
                file.checksum[:12],
                columns,
                options.skip_bad_rows,
                options.host_as_owner,
            )
            source = FORMATS[format := options.format or detect_format(reading)]
            outcome.counted[f"{FORMAT_FACT}{format}"] += 1
            outcome.counted[f"text: {source.text}"] += 1
            tables = self._admitted(source.read(reading), reading)
            if source.deduplicated:
                write_unmerged(tables, part, work, outcome)
                return
            write_part(tables, work.out / f"part-{part}.parquet", outcome)
        if not (has_text := outcome.counted["records with text"]):
            reading.notice("files that gave no title or tags")
        elif source.has_owners and not outcome.counted["records with an owner"]:
            reading.notice("files where no record has an owner, so each distinct text counts once")
        if source.has_owners and has_text and not outcome.counted["tags"]:
            reading.notice("files without tags; --column tags=NAME names their column")

    def merge(self, work: Workspace, outcome: Outcome) -> None:
        texts = [fact for fact in outcome.counted if fact.startswith("text: ")]
        if len(texts) > 1:
            raise InputError("running text and tags are counted differently; import them apart")
        del outcome.counted[texts[0]]
        outcome.facts["text"] = texts[0].removeprefix("text: ")
        formats = [fact for fact in outcome.counted if fact.startswith(FORMAT_FACT)]
        sources = {fact.removeprefix(FORMAT_FACT) for fact in formats if outcome.counted.pop(fact)}
        outcome.facts["sources"] = sorted(
            sources | ({"flickr"} if outcome.counted["replies"] else set())
        )
        outcome.dropped["repeated texts"] += merge_distinct("owner, title, tags", work, outcome)
        # A search that found nothing is a fact, not a fault in the file.
        found_nothing = outcome.counted["replies"] and not outcome.dropped.total()
        if not outcome.counted["records with text"] and not found_nothing:
            names = ", ".join(file.location for file in self.files[:5]) + ", ..." * (
                len(self.files) > 5
            )
            reasons = ", ".join(f"{count:,} {why}" for why, count in (+outcome.dropped).items())
            raise InputError(
                f"the corpus is empty: no record in {names} has a title or tags"
                + f" (dropped: {reasons})" * bool(reasons)
            )

    def _admitted(self, tables: Iterable[pa.Table], reading: Reading) -> Iterator[pa.Table]:
        for table in tables:
            fitting = within_size_limit(table, reading.outcome)
            wanted = self._mentions.keep(fitting) if self.names else fitting
            reading.drop("records that mention no class", len(fitting) - len(wanted))
            kept = without_owners(self.key.hash_owners(wanted), self.forgotten)
            reading.drop(FORGOTTEN_RECORDS, len(wanted) - len(kept))
            yield kept

    @cached_property
    def _mentions(self) -> Mentions:
        return Mentions(self.names)
