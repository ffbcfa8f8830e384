"""Import: tables become a corpus, one part per file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.corpus.owners import OwnerKey
from pipeline.corpus.schema import Record, write_records
from pipeline.errors import InputError
from pipeline.runner.options import ImportOptions
from pipeline.sources import FORMATS, USUAL_COLUMNS, detect_format
from pipeline.sources.columns import Columns
from pipeline.sources.records import BadValueError, to_record
from pipeline.sources.tables import BadRow
from pipeline.stages.base import Outcome, Stage, Workspace
from pipeline.store.artifact import Input
from pipeline.store.manifest import Notice


@dataclass(frozen=True)
class ImportStage(Stage):
    KIND = "corpus"
    REVISION = 1

    files: Sequence[Input]
    options: ImportOptions
    key: OwnerKey

    def settings(self) -> dict[str, Any]:
        return self.options.only(ImportOptions) | {"owner_key": self.key.id}

    def inputs(self) -> dict[str, str]:
        return {f"file {number}": file.checksum for number, file in enumerate(self.files)}

    def plan(self, work: Workspace, outcome: Outcome) -> list[str]:
        outcome.facts["text"] = "tag sets"
        return [f"{number:05}" for number in range(len(self.files))]

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        write_records(
            self._records(self.files[int(part)], outcome), work.out / f"part-{part}.parquet"
        )

    def merge(self, work: Workspace, outcome: Outcome) -> None:
        if not outcome.counted["records with text"]:
            names = ", ".join(str(file.path) for file in self.files)
            raise InputError(f"the corpus is empty: no record in {names} has a title or tags")

    def _records(self, file: Input, outcome: Outcome) -> Iterator[Record]:
        path = file.path
        form = self.options.format or detect_format(path)
        records = owned = with_text = 0
        short: list[int] = []
        for row in FORMATS[form](path, Columns(USUAL_COLUMNS, self.options.columns)):
            if not isinstance(row, BadRow):
                try:
                    record = to_record(row.values, f"{file.checksum[:12]}-{records + 1}")
                except BadValueError as error:
                    row = BadRow(row.number, "a value is not text", str(error))
            if isinstance(row, BadRow):
                if not self.options.skip_bad_rows:
                    raise InputError(
                        f"{path}, {'row' if form == 'parquet' else 'line'} {row.number}: "
                        f"{row.reason} ({row.detail}); --skip-bad-rows drops and counts such rows"
                    )
                outcome.dropped[row.reason] += 1
                continue
            if row.is_short and not short:
                short.append(row.number)
            records += 1
            with_text += bool(record.title or record.tags)
            if record.owner:
                owned += 1
                record = record._replace(owner=self.key.hash(record.owner))
            yield record

        outcome.counted.update(
            {"records": records, "records with an owner": owned, "records with text": with_text}
        )
        for applies, message in (
            (short, f"rows from line {short and short[0]} on lack cells, which were read as empty"),
            (not with_text, "no record has a title or tags"),
            (with_text and not owned, "no record has an owner, so each distinct text counts once"),
        ):
            if applies:
                outcome.notices.append(Notice(message=f"{path.name}: {message}"))
