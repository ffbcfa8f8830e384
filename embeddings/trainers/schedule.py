"""Sharing the examples among threads, so that no two threads update the same word.

Threads that write to the same rows spend their time passing cache lines back and forth. So the
words are split into random groups, anew for each set of shards. A thread keeps one group of centre
words, and in each round takes a group of context words that no other thread has.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.kernels.sampling import (
    Runs,
    SampledPairs,
    arrange_runs,
    assign_groups,
    draw_repeats,
)
from embeddings.trainers.shards import read_shard

MIN_WORDS_PER_GROUP = 500  # noise words are drawn within a group, so it must be a fair sample


class Batching(NamedTuple):
    """How a model wants its examples sampled and ordered."""

    run_size: int  # the most examples in a row that share a centre word
    context_groups: int = 1  # used if more than the threads; a small group stays in the cache
    keep_probabilities: Floats | None = None  # per word, for subsampling; None takes each pair once
    block_size: int = 1  # this many consecutive words always share a group


class Batch(NamedTuple):
    """One thread's examples in one round."""

    runs: Runs
    context_words: Integers  # the group that all its contexts belong to
    start: float  # the share of the whole training that is done before it
    end: float  # and after it
    seed: int


def schedule_rounds(
    shards: Sequence[Path],
    vocabulary_size: int,
    batching: Batching,
    start: float,
    end: float,
    rng: np.random.Generator,
    pool: Executor,
) -> Iterator[list[Batch]]:
    """Turn one shard per thread into rounds, each a list of one batch per thread.

    The rounds take the training's progress from the share `start` to the share `end`.
    """
    threads = len(shards)
    wanted_groups = min(batching.context_groups, vocabulary_size // MIN_WORDS_PER_GROUP)
    groups_per_thread = max(1, wanted_groups // threads)
    group_count = threads * groups_per_thread
    block_size = min(batching.block_size, vocabulary_size // group_count)
    thread_of_word = assign_groups(vocabulary_size, threads, rng, block_size)
    group_of_word = assign_groups(vocabulary_size, group_count, rng, block_size)

    def sample(shard: Path, seed: int) -> SampledPairs:
        return _sample_shard(shard, batching.keep_probabilities, seed)

    def arrange(thread: int, seed: int) -> list[Runs]:
        centres = np.flatnonzero(thread_of_word == thread)
        return arrange_runs(sampled, centres, group_of_word, batching.run_size, seed)

    sampled = list(pool.map(sample, shards, _draw_seeds(rng, threads)))
    runs = list(pool.map(arrange, range(threads), _draw_seeds(rng, threads)))  # [thread][group]
    sampled.clear()  # free the memory before training starts

    group_words = [np.flatnonzero(group_of_word == group) for group in range(group_count)]
    progress = np.linspace(start, end, group_count + 1).tolist()
    for round_number in range(group_count):
        batches = []
        for thread, seed in enumerate(_draw_seeds(rng, threads)):
            group = (thread * groups_per_thread + round_number) % group_count
            batch = Batch(
                runs=runs[thread][group],
                context_words=group_words[group],
                start=progress[round_number],
                end=progress[round_number + 1],
                seed=seed,
            )
            batches.append(batch)
        yield batches


def _sample_shard(shard: Path, keep_probabilities: Floats | None, seed: int) -> SampledPairs:
    a, b, counts = read_shard(shard)
    if keep_probabilities is None:
        return SampledPairs(a, b, counts, repeats=np.ones(len(a), np.int32))
    return SampledPairs(a, b, counts, repeats=draw_repeats(a, b, counts, keep_probabilities, seed))


def _draw_seeds(rng: np.random.Generator, count: int) -> list[int]:
    return rng.integers(1 << 62, size=count).tolist()
