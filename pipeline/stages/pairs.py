"""Counting: photos are sharded by user and split into words, and the shards' pairs are added up."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow.parquet as pq
from pydantic import Field

from pipeline.corpus.owners import KEY_VARIABLE
from pipeline.corpus.schema import RUNNING_TEXT, text_kind
from pipeline.engine.options import Options
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.pairs.files import (
    COUNTS,
    PHRASES,
    SENTENCES,
    VOCABULARY,
    merge_sentences,
    write_counts,
    write_sentences,
)
from pipeline.store.artifact import Artifact
from pipeline.store.local import Store

PHOTOS_WORTH_A_THREAD = 20_000
# A user too large for one shard spans several, and is counted under this prefix to count once.
LARGE_USER = "large user "
RECORDS_REUSED = "records reused"
# Each refresh adds shards. Past this many times what is needed, and a few more, start afresh.
MAX_SHARD_GROWTH = 4
SPARE_SHARDS = 32


@dataclass(frozen=True)
class WordsStage(Stage):
    """Shards the corpora's records by user, drops repeats and splits each text into words."""

    KIND = "words"
    REVISION = 2
    DISTRIBUTED = True
    THREADED = True

    corpora: Sequence[Artifact]
    shards: int | None = None  # like memory, it changes no count
    share: float = 1
    store: Store | None = None  # where earlier shards may spare splitting most users' texts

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
        from pipeline.pairs import hashing, partition, refreshing

        files = []
        for corpus in self.corpora:
            files += [escape_glob(file) for file in corpus.files("*.parquet")]
        shards, room = self._shards_and_room(work, self._total("records"))
        reused = []
        with database(work) as db:
            db.read_parquet(files, hive_partitioning=False).create_view("corpus")
            candidates = list(self._reusable(shards))
            hashing.hash_records(db, self.corpora, candidates, work.out)
            sketch = refreshing.write_sketch(db, work.out)
            earlier = refreshing.most_similar(candidates, sketch)
            if earlier:
                reused = refreshing.shard_names(earlier)
                records = refreshing.prepare_reuse(db, earlier, work.scratch)
                shards, _ = self._shards_and_room(work, records)
            db.execute(partition.TOUCHED_RECORDS if earlier else partition.ALL_RECORDS)
            first = partition.next_number(reused)
            return reused + partition.partition(db, shards, room, work.scratch / "photos", first)

    def reads(self, part: str, name: str) -> bool:
        from pipeline.pairs.refreshing import TOUCHED

        return bool({part, TOUCHED} & set(name.split("/")))

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        from pipeline.pairs.partition import sole_user
        from pipeline.pairs.refreshing import untouched
        from pipeline.pairs.shards import REASONS, make_shard

        records = work.scratch / "photos" / part
        if records.exists():
            shard, ledger = make_shard(records, self.share, self._text == RUNNING_TEXT)
        else:
            shard, ledger = untouched(work.scratch, part)
            outcome.counted[RECORDS_REUSED] += len(ledger.fate)
        if len(ledger.fate):
            shard.save(work.out / part)
            ledger.save(work.out / part)

        for fate, reason in REASONS.items():
            outcome.dropped[reason] += int((ledger.fate == fate).sum())
        large_user = sole_user(part)
        users_key = "users" if large_user is None else f"{LARGE_USER}{large_user}"
        outcome.counted.update({"photos": len(shard.users), users_key: shard.user_count})

    def merge(self, work: Workspace, outcome: Outcome) -> None:
        if not outcome.counted["photos"]:
            message = (
                "the corpus is empty: no record keeps a word once stop words, numbers, "
                "file names and over-long records are left out"
            )
            if self.share < 1:
                message += "; raise `share`"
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

    def _shards_and_room(self, work: Workspace, records: int) -> tuple[int, int | None]:
        """How many shards these records need, and each one's memory unless any user fits."""
        from pipeline.pairs import partition

        threads = work.resources.threads_that_fit
        bytes_per_record = self._total("bytes of text") / max(1, self._total("records"))
        memory_needed = records * max(
            partition.BYTES_PER_PHOTO, bytes_per_record * partition.BYTES_PER_TEXT_BYTE
        )
        memory_per_thread = work.resources.memory // threads
        shards_for_memory = math.ceil(memory_needed / memory_per_thread)
        shards_for_speed = min(threads, records // PHOTOS_WORTH_A_THREAD)
        shards = self.shards or max(1, shards_for_memory, shards_for_speed)
        return shards, memory_per_thread if memory_needed > memory_per_thread else None

    def _reusable(self, shards_needed: int) -> Iterator[Artifact]:
        """The store's shards that were made in the same way, from any records."""
        from pipeline.pairs.refreshing import shard_names

        if not self.store:
            return
        for words in self.store.all(self.KIND):
            manifest = words.manifest
            if (
                manifest.revision == self.REVISION
                and manifest.settings == self.settings()
                and text_kind(manifest) == self._text
                and 0 < len(shard_names(words)) <= MAX_SHARD_GROWTH * shards_needed + SPARE_SHARDS
            ):
                yield words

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
            f"user would count twice; import them with one `store` or one {KEY_VARIABLE}"
        )


class PairOptions(Options):
    """What to count."""

    min_users: int = Field(
        default=5, ge=1, lt=2**31, description="Drop words that fewer users have used."
    )
    user_filter: bool = Field(
        default=True, description="Count a pair once per user, not per photo."
    )
    window: int = Field(
        default=10, ge=1, le=100, description="Running text: how far apart a pair's words may be."
    )
    share: float = Field(default=1, gt=0, le=1, description="Count only this share of the records.")
    shards: int | None = Field(
        default=None, ge=1, le=10_000, description="Groups of users [default: from the memory]."
    )


@dataclass(frozen=True)
class PairsStage(Stage):
    """Counts how often each two words occur together, one shard of users per part."""

    KIND = "pairs"
    REVISION = 1
    DISTRIBUTED = True
    THREADED = True

    shards: Artifact  # made by WordsStage
    options: PairOptions

    @property
    def window(self) -> int:
        """How far apart a pair's words may be in running text. It is 0 for tags."""
        return self.options.window if text_kind(self.shards.manifest) == RUNNING_TEXT else 0

    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {"min_users": self.options.min_users}
        if self.window:
            settings["window"] = self.window
        else:
            settings["user_filter"] = self.options.user_filter
        return settings

    def inputs(self) -> dict[str, str]:
        # Corpora with the same words may differ in what was dropped, which this manifest repeats.
        return {"words": self.shards.manifest.fingerprint}

    def plan(self, work: Workspace, outcome: Outcome) -> list[str]:
        """Write the vocabulary that all parts share, and name a part for each shard."""
        from pipeline.engine.database import database
        from pipeline.pairs.merging import merge_words

        files = self.shards.files("*/words.parquet")
        min_users = self.options.min_users
        with database(work) as db:
            vocabulary, phrases, rare_words = merge_words(db, files, min_users)
        if len(vocabulary) == 0:
            raise InputError(
                f"none of the corpus's {rare_words:,} words has {min_users} users; "
                "lower `min_users` (min_users in a config)"
            )
        pq.write_table(vocabulary, work.out / VOCABULARY)
        if len(phrases):
            pq.write_table(phrases, work.out / PHRASES)
        outcome.facts |= self.shards.manifest.facts | {"words": len(vocabulary)}
        outcome.facts.pop(RECORDS_REUSED, None)  # it says nothing about the counts
        outcome.dropped.update(self.shards.manifest.dropped)
        outcome.dropped[f"words with under {min_users} users"] = rare_words
        return [file.parent.name for file in files]

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        import pyarrow.compute as pc

        from pipeline.pairs.counting import count_pairs
        from pipeline.pairs.merging import write_shard_counts
        from pipeline.pairs.shards import Shard

        shard = Shard.load(self.shards.files(f"{part}/*")[0].parent)
        vocabulary = pq.ParquetFile(work.out / VOCABULARY).read()["word"]
        ids = pc.index_in(shard.spellings, vocabulary.cast(shard.spellings.type))
        ids = ids.fill_null(-1).to_numpy()  # -1 for a word outside the vocabulary
        counts = count_pairs(shard, ids, len(vocabulary), self.options.user_filter, self.window)
        write_shard_counts(counts, work.scratch / part)
        if self.window:
            write_sentences(shard, ids, work.scratch / f"{part}.sentences")

    def merge(self, work: Workspace, outcome: Outcome) -> None:
        from pipeline.engine.database import database
        from pipeline.pairs.merging import merge_counts

        once_per_user = self.options.user_filter and not self.window
        threads = work.resources.threads_that_fit
        sums = merge_counts(work.scratch, outcome.facts["words"], once_per_user, threads)
        distinct, total = write_counts(sums, work.out / COUNTS)
        if self.window:
            with database(work) as db:
                merge_sentences(db, sorted(work.scratch.glob("*.sentences")), work.out / SENTENCES)
        if not total:
            raise InputError(self._no_pairs_message())
        outcome.facts |= {"distinct pairs": distinct, "pairs": total}

    def _no_pairs_message(self) -> str:
        problem = "there are no pairs: no photo has two words"
        advice = (
            "check that each record holds all of a photo's tags (for one tag per row, import "
            "with `columns` id=NAME `columns` tag=NAME; for a file per photo, `format` tag-files)"
        )
        min_users = self.options.min_users
        if min_users > 1:
            return f"{problem} of {min_users} or more users; lower `min_users`, and {advice}"
        return f"{problem}; {advice}"
