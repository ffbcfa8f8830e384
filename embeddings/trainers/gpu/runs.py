"""Drawing a shard's examples on the device, and cutting them into runs and mini-batches.

As in the kernels, a run is a few examples with the same centre word.
"""

from typing import NamedTuple

import torch
from torch import Generator, Tensor
from torch.nn.functional import pad

MAX_RUN_SIZE = 16
RUNS_PER_GROUP = 8  # a mini-batch consists of whole groups; in skip-gram they share noise words
WORDS_PER_GROUP = 32  # a mini-batch has one group for every so many words of the vocabulary
MAX_GROUPS = 1024


class Examples(NamedTuple):
    """Centre words, each with a context word and the pair's count. Shapes are (examples,)."""

    centres: Tensor
    contexts: Tensor
    counts: Tensor


class Runs(NamedTuple):
    """A row per run. Short runs are padded, and empty ones fill the last group."""

    centres: Tensor  # (runs,)
    contexts: Tensor  # (runs, run size)
    counts: Tensor  # (runs, run size)
    mask: Tensor  # (runs, run size): 1 for an example, 0 for padding


def draw_examples(pairs: Tensor, keep: Tensor | None, generator: Generator) -> Examples:
    """Turn `pairs`, whose rows are a, b and count, into examples in both directions.

    With `keep`, each word's probability of being kept, a pair is repeated count · keep[a] · keep[b]
    times on average. Without it, each pair is taken once.
    """
    if keep is not None:
        a, b, counts = pairs
        expected = counts.double() * keep[a] * keep[b]
        uniform = torch.rand(len(expected), generator=generator, device=pairs.device)
        pairs = pairs.repeat_interleave((expected + uniform).long(), dim=1)
    a, b, counts = pairs
    return Examples(torch.cat([a, b]), torch.cat([b, a]), torch.cat([counts, counts]))


def arrange_runs(examples: Examples, generator: Generator) -> Runs:
    """Put each centre word's examples into runs at random, and shuffle the runs."""
    device = examples.centres.device
    shuffled = torch.randperm(len(examples.centres), generator=generator, device=device)
    centres, by_centre = examples.centres[shuffled].sort(stable=True)
    order = shuffled[by_centre]
    words, totals = centres.unique_consecutive(return_counts=True)

    # Runs are no longer than a word's mean total, so less than half of their places are padding.
    run_size = min(len(order) // len(words), MAX_RUN_SIZE)
    word_ends = totals.cumsum(0)
    word_of_run, number_in_word = enumerate_parts((totals + run_size - 1) // run_size)
    starts = (word_ends - totals)[word_of_run] + number_in_word * run_size
    spans = torch.stack([words[word_of_run], starts, word_ends[word_of_run]])
    spans = spans[:, torch.randperm(len(starts), generator=generator, device=device)]
    run_centres, starts, ends = pad(spans, (0, -len(starts) % RUNS_PER_GROUP))

    positions = starts[:, None] + torch.arange(run_size, device=device)
    # Padding holds other examples, so that its words and counts are valid.
    chosen = order[positions % len(order)]
    return Runs(
        centres=run_centres,
        contexts=examples.contexts[chosen].long(),
        counts=examples.counts[chosen].float(),
        mask=(positions < ends[:, None]).float(),
    )


def enumerate_parts(lengths: Tensor, total: int | None = None) -> tuple[Tensor, Tensor]:
    """For parts that lie end to end, return each item's part and its position within the part.

    The lengths [2, 3] give [0, 0, 1, 1, 1] and [0, 1, 0, 1, 2]. Without `total`, the sum of the
    lengths, the host waits for the device.
    """
    parts = torch.repeat_interleave(lengths, output_size=total)
    starts = lengths.cumsum(0) - lengths
    return parts, torch.arange(len(parts), device=lengths.device) - starts[parts]


def minibatches(runs: Runs, vocabulary_size: int) -> list[Runs]:
    """Cut the runs into mini-batches, which are views of them.

    They are smaller for a small vocabulary, where more of their steps fall on the same rows.
    """
    groups = min(max(vocabulary_size // WORDS_PER_GROUP, 1), MAX_GROUPS)
    pieces = [tensor.split(groups * RUNS_PER_GROUP) for tensor in runs]
    return [Runs(*batch) for batch in zip(*pieces, strict=True)]
