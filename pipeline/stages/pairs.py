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
    KIND = "pairs"
    REVISION = 1
    DISTRIBUTED = True

    shards: Artifact
    options: PairOptions

    @property
    def window(self) -> int:
        return self.options.window if text_kind(self.shards.manifest) == RUNNING_TEXT else 0

    def settings(self) -> dict[str, Any]:
        how = {"window": self.window} if self.window else {"user_filter": self.options.user_filter}
        return {"min_users": self.options.min_users} | how

    def inputs(self) -> dict[str, str]:
        # Corpora with the same words may differ in what was dropped, which this manifest repeats.
        return {"words": self.shards.manifest.fingerprint}

    def plan(self, work: Workspace, outcome: Outcome) -> list[str]:
        from pipeline.engine.database import database
        from pipeline.pairs.merging import merge_words

        files, min_users = self.shards.files("*/words.parquet"), self.options.min_users
        with database(work) as db:
            vocabulary, rare = merge_words(db, files, min_users)
        if not len(vocabulary):
            raise InputError(
                f"none of the corpus's {rare:,} words has {min_users} users; lower --min-users "
                "(min_users in a config)"
            )
        pq.write_table(vocabulary, work.out / VOCABULARY)
        outcome.facts |= self.shards.manifest.facts | {"words": len(vocabulary)}
        outcome.dropped.update(self.shards.manifest.dropped)
        outcome.dropped[f"words with under {min_users} users"] = rare
        return [file.parent.name for file in files]

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        import pyarrow.compute as pc

        from pipeline.pairs.counting import count_pairs
        from pipeline.pairs.merging import write_shard_counts
        from pipeline.pairs.shards import Shard

        shard = Shard.load(self.shards.files(f"{part}/*")[0].parent)
        vocabulary = pq.ParquetFile(work.out / VOCABULARY).read()["word"]
        ids = pc.index_in(shard.spellings, vocabulary.cast(shard.spellings.type))
        ids = ids.fill_null(-1).to_numpy()
        how = self.options.user_filter, self.window, work.resources.threads_that_fit
        write_shard_counts(count_pairs(shard, ids, len(vocabulary), *how), work.scratch / part)
        if self.window:
            write_sentences(shard, ids, work.scratch / f"{part}.sentences")

    def merge(self, work: Workspace, outcome: Outcome) -> None:
        from pipeline.engine.database import database
        from pipeline.pairs.merging import merge_counts

        size, once = outcome.facts["words"], self.options.user_filter and not self.window
        sums = merge_counts(work.scratch, size, once, work.resources.threads_that_fit)
        distinct, total = write_counts(sums, work.out / COUNTS)
        if self.window:
            with database(work) as db:
                merge_sentences(db, sorted(work.scratch.glob("*.sentences")), work.out / SENTENCES)
        if not total:
            least = self.options.min_users
            rare = f" of {least} or more users; lower --min-users, and" if least > 1 else ";"
            raise InputError(
                f"there are no pairs: no photo has two words{rare} check that each row holds all "
                "of a photo's tags"
            )
        outcome.facts |= {"distinct pairs": distinct, "pairs": total}
