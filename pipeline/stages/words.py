"""The first half of counting: distinct photos, sharded by user and split into words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.corpus.owners import KEY_VARIABLE
from pipeline.corpus.schema import RUNNING_TEXT, text_kind
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.store.artifact import Artifact

PHOTOS_WORTH_A_THREAD = 20_000
LARGE_USER = "large user "


@dataclass(frozen=True)
class WordsStage(Stage):
    KIND = "words"
    REVISION = 1
    DISTRIBUTED = True
    THREADED = True

    corpora: Sequence[Artifact]
    shards: int | None = None  # like memory, it changes no count
    share: float = 1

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
        return {"share": self.share} if self.share < 1 else {}

    def inputs(self) -> dict[str, str]:
        checksums = sorted(corpus.checksum for corpus in self.corpora)
        return {f"corpus {number}": checksum for number, checksum in enumerate(checksums)}

    def plan(self, work: Workspace, outcome: Outcome) -> list[str]:
        from pipeline.engine.database import database, literal
        from pipeline.pairs import partition

        files = [literal(file) for corpus in self.corpora for file in corpus.files("*.parquet")]
        records, threads = self._total("records"), work.resources.threads_that_fit
        peak = max(
            records * partition.BYTES_PER_PHOTO,
            self._total("bytes of text") * partition.BYTES_PER_TEXT_BYTE,
        )
        room = work.resources.memory // threads
        needed = max(1, math.ceil(peak / room), min(threads, records // PHOTOS_WORTH_A_THREAD))
        shards, out = self.shards or needed, work.scratch / "photos"
        with database(work) as db:
            return partition.partition(db, files, shards, room if peak > room else None, out)

    def reads(self, part: str, name: str) -> bool:
        return name.endswith(f"/{part}")

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        from pipeline.pairs.partition import distinct_photos, sole_user
        from pipeline.pairs.shards import tokenise, tokenise_in_order

        photos, sole = distinct_photos(work.scratch / "photos" / part), sole_user(part)
        owned, distinct = int(photos["owned"].to_numpy().sum()), len(photos)
        if self.share < 1:
            photos = photos.filter(photos["lot"].to_numpy() < self.share * 2**64)
            outcome.dropped["records outside the share"] += distinct - len(photos)
        split = tokenise_in_order if self._text == RUNNING_TEXT else tokenise
        shard = split(photos, outcome.dropped)
        shard.save(work.out / part)
        outcome.counted.update(
            {
                "distinct with an owner": owned,
                "distinct without": distinct - owned,
                "photos": len(shard.users),
                "users" if sole is None else f"{LARGE_USER}{sole}": shard.user_count,
            }
        )

    def merge(self, work: Workspace, outcome: Outcome) -> None:
        if not outcome.counted["photos"]:
            raise InputError(
                "the corpus is empty: no record keeps a word once stop words, numbers, "
                "file names and over-long records are left out"
                + "; raise --share"
                * (self.share < 1)
            )
        for key in [key for key in outcome.counted if key.startswith(LARGE_USER)]:
            outcome.counted["users"] += bool(outcome.counted.pop(key))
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
