"""A synthetic corpus of any size, for measuring time and memory only: its words mean nothing.

Users are drawn from the Flickr sample with all their photos, which keeps its photos per user,
words per photo, and each user's habit of repeating words. Then some of each user's words are
swapped for others of about the same frequency, so that new pairs keep appearing; and rare words
turn into new ones, from a heavy tail, so that the vocabulary keeps growing.
"""

from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.measure import parser_for, sample_shard
from embeddings.arrays import Integers
from pipeline.corpus.schema import SCHEMA, record_counts, write_tables
from pipeline.engine.runner import Runner
from pipeline.engine.stage import Outcome, Resources, Stage, Workspace
from pipeline.pairs.shards import Shard
from pipeline.store import open_store
from pipeline.store.artifact import open_artifact
from pipeline.store.manifest import digest
from pipeline.store.output import write_artifact

PHOTOS_PER_FILE = 100_000
ROWS_PER_TABLE = 10_000
TITLE_WORDS = 2
SWAPPED_SHARE, RANK_SPREAD = 0.25, 0.2
NOVELTY = 0.8  # a word of n users becomes a new one with this chance, divided by n
TAIL = 0.3  # the vocabulary grows as the size to the power of 1 / (1 + TAIL)


@dataclass(frozen=True)
class Synthetic(Stage):
    KIND = "corpus"
    REVISION = 1

    sample: Shard = field(repr=False)
    photos: int
    largest_user: int = 0  # the first so many photos get one owner
    seed: int = 0

    def settings(self) -> dict[str, Any]:
        sizes = {"photos": self.photos, "largest_user": self.largest_user, "seed": self.seed}
        return sizes | {"owner_key": "synthetic"}

    def inputs(self) -> dict[str, str]:
        return {"sample": digest(np.diff(self.sample.starts).tolist())}

    def plan(self, work: Workspace, outcome: Outcome) -> list[str]:
        outcome.facts["sources"] = ["synthetic"]
        return list(map(str, range(0, self.photos, PHOTOS_PER_FILE)))

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        first, sample = int(part), self.sample
        rng = np.random.default_rng([self.seed, first])
        size = min(PHOTOS_PER_FILE, self.photos - first)
        users = rng.permutation(sample.users.max() + 1)[sample.users]
        photos = np.resize(np.argsort(users, kind="stable"), size)
        users = np.cumsum(np.diff(users[photos], prepend=-1) != 0)
        lists = pa.LargeListArray.from_arrays(sample.starts, sample.words).take(photos)
        owners = users[pc.list_parent_indices(lists).to_numpy()]
        words = self._respelled(owners, lists.flatten().to_numpy(), rng)
        lists = pa.ListArray.from_arrays(lists.offsets.cast(pa.int32()), words)

        ids = first + np.arange(size)
        columns = {
            "id": ids,
            "owner": np.where(ids < self.largest_user, 0, first + users),
            "title": pc.binary_join(pc.list_slice(lists, 0, TITLE_WORDS), " "),
            "tags": pc.list_slice(lists, TITLE_WORDS),
            "query": pa.nulls(size),
            "source": pa.repeat("synthetic", size),
        }
        table = pa.table(columns).cast(SCHEMA)
        pieces = (table[start : start + ROWS_PER_TABLE] for start in range(0, size, ROWS_PER_TABLE))
        write_tables(pieces, work.out / f"part-{first // PHOTOS_PER_FILE:05}.parquet")
        outcome.counted.update(record_counts(table))

    def _respelled(self, users: Integers, words: Integers, rng: np.random.Generator) -> pa.Array:
        """A user's word changes in the same way on all their photos."""
        counts = self.sample.users_per_word()
        by_rank = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        ranks = np.zeros(len(counts), np.int64)
        ranks[by_rank] = np.arange(len(by_rank))
        keys, places = np.unique(users << 32 | words, return_inverse=True)
        old = ranks[keys.astype(np.int32)]
        moved = (old + 0.5) * rng.lognormal(0, RANK_SPREAD, len(old))
        is_swapped = (rng.random(len(old)) < SWAPPED_SHARE) & (moved < len(by_rank))
        new = by_rank[np.where(is_swapped, moved.astype(np.int64), old)]
        variants = (NOVELTY / counts[new] / (1 - rng.random(len(new)))) ** (1 / TAIL)
        endings = pa.array(np.minimum(variants, 1e9).astype(np.int64), mask=variants < 1)
        stems = self.sample.spellings.cast(pa.string()).take(new)
        spelled = pc.binary_join_element_wise(
            stems, endings.cast(pa.string()), "x", null_handling="skip"
        )
        return spelled.take(places)


def generate(home: Path, stage: Synthetic) -> Path:
    runner = Runner(open_store(str(home / "synthetic")), Resources(1, 2 * 10**9))
    return runner.run(stage, "").home


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("photos", type=int)
    parser.add_argument("--out", type=Path, required=True, help="the corpus folder to write")
    parser.add_argument("--largest-user", type=int, default=0, help="photos by one owner")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        stage = Synthetic(sample_shard(Path(scratch)), given.photos, given.largest_user, given.seed)
        write_artifact(open_artifact(generate(Path(scratch), stage), "corpus"), given.out)


if __name__ == "__main__":
    main()
