"""The loop that the native trainers share: cut the counts into slices and train them on threads."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from embeddings.arrays import Floats
from embeddings.trainers.base import Progress, Trainer
from embeddings.trainers.counts import PairBlock, PairCounts

PAIRS_PER_SLICE = 6_000_000  # counted with repeats; bounds what a thread holds in memory
MIN_PAIRS_PER_THREAD = 20_000  # below this, threads only overwrite each other's updates
FLOATS_PER_CACHE_LINE = 16


@dataclass(frozen=True)
class Slice:
    """One thread's share of a block, and the stretch of the whole training that it covers."""

    pairs: PairBlock
    start: float
    end: float
    seed: int


def run_epochs(
    trainer: Trainer,
    pairs: PairCounts,
    train_slice: Callable[[Slice], tuple[float, int]],
    progress: Progress,
) -> Iterator[float]:
    """Yield each epoch's mean loss. `train_slice` returns a summed loss and its number of terms."""
    rng = np.random.default_rng(trainer.seed)
    threads = max(1, min(trainer.threads, pairs.size.pairs // MIN_PAIRS_PER_THREAD))
    work = trainer.epochs * pairs.size.pairs
    done = 0.0
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(trainer.epochs):
            loss, terms = 0.0, 0
            for block in pairs.blocks(rng):
                weight = int(block.counts.sum())
                rounds = math.ceil(weight / (threads * PAIRS_PER_SLICE))
                stride, step = rounds * threads, weight / work / rounds
                for offsets in rng.permutation(stride).reshape(rounds, threads):
                    slices = [
                        Slice(_every(block, stride, offset), done, done + step, _seed(rng))
                        for offset in offsets
                    ]
                    for slice_loss, slice_terms in pool.map(train_slice, slices):
                        loss += slice_loss
                        terms += slice_terms
                    done += step
                    progress(min(done, 1))
            yield loss / max(terms, 1)


def aligned_rows(rows: int, dim: int) -> Floats:
    """A matrix of zeros whose rows are padded to whole cache lines, and start on one.

    The padding stays zero under every update, so kernels may work on whole rows.
    """
    width = math.ceil(dim / FLOATS_PER_CACHE_LINE) * FLOATS_PER_CACHE_LINE
    memory = np.zeros(rows * width + FLOATS_PER_CACHE_LINE, np.float32)
    skip = -memory.ctypes.data // memory.itemsize % FLOATS_PER_CACHE_LINE
    return memory[skip : skip + rows * width].reshape(rows, width)


def random_rows(rows: int, dim: int, rng: np.random.Generator) -> Floats:
    """Aligned rows drawn uniformly within 1/dim of zero."""
    matrix = aligned_rows(rows, dim)
    rng.random(dtype=np.float32, out=matrix)
    matrix -= 0.5
    matrix *= 2 / dim
    matrix[:, dim:] = 0
    return matrix


def _every(block: PairBlock, stride: int, offset: int) -> PairBlock:
    # Strided, so that each slice holds frequent and rare words alike.
    return PairBlock(*(np.ascontiguousarray(column[offset::stride]) for column in block))


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 62))
