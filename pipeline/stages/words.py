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
# A user too large for one shard spans several, and is counted under this prefix to count once.
LARGE_USER = "large user "


@dataclass(frozen=True)
class WordsStage(Stage):
    """Shards the corpora's records by user, drops repeats and splits each text into words."""

    KIND = "words"
    REVISION = 1
    DISTRIBUTED = True
    THREADED = True

    corpora: Sequence[Artifact]
    shards: int | None = None  # like memory, it changes no count
    share: float = 1

    def __post_init__(self) -> None:
        _require_one_text_kind(self.corpora)
        _require_one_owner_key(self.corpora)

    def settings(self) -> dict[str, Any]:
        return {"share": self.share} if self.share < 1 else {}

    def inputs(self) -> dict[str, str]:
        checksums = sorted(corpus.checksum for corpus in self.corpora)
        return {f"corpus {number}": checksum for number, checksum in enumerate(checksums)}

    def plan(self, work: Workspace, outcome: Outcome) -> list[str]:
        """Split the records into shards that fit in a thread's memory. Each is a part."""
        from pipeline.engine.database import database, escape_glob
        from pipeline.pairs import partition

        files = []
        for corpus in self.corpora:
            files += [escape_glob(file) for file in corpus.files("*.parquet")]
        records = self._total("records")
        threads = work.resources.threads_that_fit
        memory_needed = max(
            records * partition.BYTES_PER_PHOTO,
            self._total("bytes of text") * partition.BYTES_PER_TEXT_BYTE,
        )
        memory_per_thread = work.resources.memory // threads
        shards_for_memory = math.ceil(memory_needed / memory_per_thread)
        shards_for_speed = min(threads, records // PHOTOS_WORTH_A_THREAD)
        shards = self.shards or max(1, shards_for_memory, shards_for_speed)
        memory_limit = memory_per_thread if memory_needed > memory_per_thread else None
        with database(work) as db:
            return partition.partition(db, files, shards, memory_limit, work.scratch / "photos")

    def reads(self, part: str, name: str) -> bool:
        return name.endswith(f"/{part}")

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        from pipeline.pairs.partition import distinct_photos, sole_user
        from pipeline.pairs.shards import tokenise, tokenise_in_order

        photos = distinct_photos(work.scratch / "photos" / part)
        distinct = len(photos)
        owned = int(photos["owned"].to_numpy().sum())
        if self.share < 1:
            # It is a 64-bit hash of the record, so the sample is the same in every run.
            photos = photos.filter(photos["sample_hash"].to_numpy() < self.share * 2**64)
            outcome.dropped["records outside the share"] += distinct - len(photos)
        if self._text == RUNNING_TEXT:
            shard = tokenise_in_order(photos, outcome.dropped)
        else:
            shard = tokenise(photos, outcome.dropped)
        shard.save(work.out / part)

        large_user = sole_user(part)
        users_key = "users" if large_user is None else f"{LARGE_USER}{large_user}"
        outcome.counted.update(
            {
                "distinct with an owner": owned,
                "distinct without": distinct - owned,
                "photos": len(shard.users),
                users_key: shard.user_count,
            }
        )

    def merge(self, work: Workspace, outcome: Outcome) -> None:
        if not outcome.counted["photos"]:
            message = (
                "the corpus is empty: no record keeps a word once stop words, numbers, "
                "file names and over-long records are left out"
            )
            if self.share < 1:
                message += "; raise --share"
            raise InputError(message)

        large_users = [key for key in outcome.counted if key.startswith(LARGE_USER)]
        for key in large_users:
            shards_with_words = outcome.counted.pop(key)
            if shards_with_words:
                outcome.counted["users"] += 1

        sources = set()
        for corpus in self.corpora:
            sources.update(corpus.manifest.facts.get("sources", []))
        outcome.facts |= {"text": self._text, "sources": sorted(sources)}
        if self._text == RUNNING_TEXT:
            outcome.facts["paragraphs"] = outcome.counted.pop("photos")
            del outcome.counted["users"]
        owned = self._total("records with an owner")
        unowned = self._total("records") - owned
        distinct_owned = outcome.counted.pop("distinct with an owner")
        distinct_unowned = outcome.counted.pop("distinct without")
        outcome.dropped["repeated photos"] = owned - distinct_owned
        outcome.dropped["repeated texts without an owner"] = unowned - distinct_unowned

    @property
    def _text(self) -> str:
        return text_kind(self.corpora[0].manifest)

    def _total(self, fact: str) -> int:
        return sum(corpus.manifest.facts.get(fact, 0) for corpus in self.corpora)


def _require_one_text_kind(corpora: Sequence[Artifact]) -> None:
    homes = {text_kind(corpus.manifest): str(corpus.home) for corpus in corpora}
    if len(homes) > 1:
        kinds = " and ".join(f"{home} holds {kind}" for kind, home in homes.items())
        raise InputError(f"{kinds}, which are counted differently; count them apart")


def _require_one_owner_key(corpora: Sequence[Artifact]) -> None:
    homes = {}
    for corpus in corpora:
        if corpus.manifest.facts["records with an owner"]:
            homes[corpus.manifest.settings["owner_key"]] = str(corpus.home)
    if len(homes) > 1:
        raise InputError(
            f"{' and '.join(homes.values())} were imported with different owner keys, so one "
            f"user would count twice; import them with one --store or one {KEY_VARIABLE}"
        )
