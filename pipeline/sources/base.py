"""What a source is, and how it accounts for what it cannot read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from pipeline.corpus.schema import TAG_SETS
from pipeline.engine.stage import Outcome
from pipeline.errors import InputError
from pipeline.files.columns import Columns


@dataclass(frozen=True)
class Reading:
    """One file being read."""

    path: Path
    outcome: Outcome
    progress: Callable[[float], None] = lambda share: None
    id_prefix: str = ""  # for records that have no id of their own
    columns: Columns = Columns({})  # noqa: RUF009
    skip_bad_rows: bool = False
    host_as_owner: bool = False

    def reject(self, place: str, reason: str, detail: str) -> None:
        """Stop at a bad row, or drop it if asked to. `reason` is the same for all such rows."""
        if not self.skip_bad_rows:
            raise InputError(
                f"{self.path}, {place}: {reason} ({detail}); "
                "--skip-bad-rows drops and counts such rows"
            )
        self.drop(reason)

    def drop(self, reason: str, count: int = 1) -> None:
        self.outcome.dropped[reason] += count

    def notice(self, message: str, detail: str = "") -> None:
        self.outcome.notice(message, [self.path.name + f" ({detail})" * bool(detail)])

    def damaged(self, detail: str) -> None:
        self.drop("damaged ends of archives")
        self.notice("archives cut short or damaged, of which the earlier records were kept", detail)


@dataclass(frozen=True)
class Source:
    read: Callable[[Reading], Iterator[pa.Table]]  # records whose owners are not hashed yet
    text: str = TAG_SETS
    deduplicated: bool = False
    has_owners: bool = True
