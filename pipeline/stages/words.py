"""The first half of counting: distinct photos, sharded by user and split into words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.corpus.owners import KEY_VARIABLE
from pipeline.corpus.schema import RUNNING_TEXT, text_kind
from pipeline.errors import InputError
from pipeline.stages.base import Outcome, Stage, Workspace
from pipeline.store.artifact import Artifact

BYTES_PER_PHOTO = 4000  # at the peak of splitting a shard into words
BYTES_PER_TEXT_BYTE = 20  # the same, where records are long


@dataclass(frozen=True)
class WordsStage(Stage):
    KIND = "words"
    REVISION = 1
    SPREADS = True

    corpora: Sequence[Artifact]
    shards: int | None = None  # like memory, it changes no count

    def __post_init__(self) -> None:
        if len(kinds := {text_kind(each.manifest): str(each.home) for each in self.corpora}) > 1:
            raise InputError(
                f"{' and '.join(f'{home} holds {kind}' for kind, home in kinds.items())}, "
                "which are counted differently; count them apart"
            )
        owned = [each for each in self.corpora if each.manifest.facts["records with an owner"]]
        homes = {each.manifest.settings["owner_key"]: str(each.home) for each in owned}
        if len(homes) > 1:
            raise InputError(
                f"{' and '.join(homes.values())} were imported with different owner keys, so one "
                f"user would count twice; import them with one --store or one {KEY_VARIABLE}"
            )

    def settings(self) -> dict[str, Any]:
        return {}

    def inputs(self) -> dict[str, str]:
        checksums = sorted(corpus.checksum for corpus in self.corpora)
        return {f"corpus {number}": checksum for number, checksum in enumerate(checksums)}

    def plan(self, work: Workspace, outcome: Outcome) -> list[str]:
        from pipeline.pairs.database import database
        from pipeline.pairs.partition import partition

        files = [file for corpus in self.corpora for file in corpus.files("*.parquet")]
        peak = max(
            self._total("records") * BYTES_PER_PHOTO,
            self._total("bytes of text") * BYTES_PER_TEXT_BYTE,
        )
        needed = max(1, math.ceil(peak / work.resources.memory))
        with database(work) as db:
            return partition(db, files, self.shards or needed, work.scratch / "photos")

    def reads(self, part: str, name: str) -> bool:
        return f"/{part}/" in name

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        from pipeline.pairs.shards import tokenise, tokenise_in_order

        files = sorted((work.scratch / "photos" / part).iterdir())
        photos = pa.concat_tables(pq.ParquetFile(file).read() for file in files)
        split = tokenise_in_order if self._text == RUNNING_TEXT else tokenise
        shard = split(photos, outcome.dropped)
        shard.save(work.out / part.replace("=", "-"))
        owned = int(photos["owned"].to_numpy().sum())
        outcome.counted.update(
            {
                "distinct with an owner": owned,
                "distinct without": len(photos) - owned,
                "photos": len(shard.users),
                "users": shard.user_count,
            }
        )

    def merge(self, work: Workspace, outcome: Outcome) -> None:
        if not outcome.counted["photos"]:
            raise InputError(
                "the corpus is empty: no record keeps a word once stop words, numbers, "
                "file names and over-long records are left out"
            )
        sources = {name for each in self.corpora for name in each.manifest.facts.get("sources", [])}
        outcome.facts |= {"text": self._text, "sources": sorted(sources)}
        if self._text == RUNNING_TEXT:
            outcome.facts["paragraphs"] = outcome.counted.pop("photos")
            del outcome.counted["users"]
        owned = self._total("records with an owner")
        outcome.dropped["repeated photos"] = owned - outcome.counted.pop("distinct with an owner")
        outcome.dropped["repeated texts without an owner"] = (
            self._total("records") - owned - outcome.counted.pop("distinct without")
        )

    @property
    def _text(self) -> str:
        return text_kind(self.corpora[0].manifest)

    def _total(self, fact: str) -> int:
        return sum(corpus.manifest.facts.get(fact, 0) for corpus in self.corpora)
