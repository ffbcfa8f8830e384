"""The second half of counting: one vocabulary, each shard's pairs, and their sum."""

from dataclasses import dataclass
from typing import Any

import pyarrow.parquet as pq
from pydantic import Field

from pipeline.corpus.schema import RUNNING_TEXT, text_kind
from pipeline.engine.options import Options
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.pairs.files import COUNTS, VOCABULARY, write_counts
from pipeline.pairs.sentences import SENTENCES, merge_sentences, write_sentences
from pipeline.stages.words import RECORDS_REUSED
from pipeline.store.artifact import Artifact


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
            vocabulary, rare_words = merge_words(db, files, min_users)
        if len(vocabulary) == 0:
            raise InputError(
                f"none of the corpus's {rare_words:,} words has {min_users} users; "
                "lower --min-users (min_users in a config)"
            )
        pq.write_table(vocabulary, work.out / VOCABULARY)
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
        threads = work.resources.threads_that_fit
        counts = count_pairs(
            shard, ids, len(vocabulary), self.options.user_filter, self.window, threads
        )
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
            "with --column id=NAME --column tag=NAME; for a file per photo, --format tag-files)"
        )
        min_users = self.options.min_users
        if min_users > 1:
            return f"{problem} of {min_users} or more users; lower --min-users, and {advice}"
        return f"{problem}; {advice}"
