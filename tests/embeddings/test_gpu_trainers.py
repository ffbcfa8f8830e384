"""The torch trainers. Without a GPU, only their runs on the CPU are tested."""

import warnings
from itertools import combinations

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from embeddings.arrays import normalise_rows
from embeddings.errors import EmbeddingError
from embeddings.trainers import make_trainer, shards
from embeddings.trainers.checkpoint import Checkpoint
from embeddings.trainers.gpu import epochs as gpu_epochs
from embeddings.trainers.gpu import glove as gpu_glove
from embeddings.trainers.gpu import skipgram as gpu_skipgram
from embeddings.trainers.kernels import glove, skipgram
from embeddings.trainers.kernels.noise import Noise, alias_table
from embeddings.trainers.kernels.runs import Runs
from embeddings.trainers.rows import aligned_rows
from tests.support import MemoryPairs, topic_pairs, zipf_pairs

MODELS = ["word2vec", "fasttext", "glove"]
WORDS = 20


@pytest.fixture
def device_name(device):
    return "torch-cpu" if device == "cpu" else device


def trainer(model, **settings):
    return make_trainer(model, "native", **{"dim": 20} | settings)


def share_with_own_topic_nearest(vectors, topics):
    unit = normalise_rows(vectors.matrix)
    nearest = (unit @ unit.T - 2 * np.eye(len(unit))).argmax(axis=1)
    own = np.array([topics[word] for word in vectors.words])
    return np.mean(own[nearest] == own)


def random_matrix(seed):
    matrix = aligned_rows(WORDS, 48)
    matrix[:] = np.random.default_rng(seed).normal(0, 0.2, matrix.shape)
    return matrix


def some_pairs():
    """Words have from 3 to 19 partners, so that runs are both cut and padded."""
    pairs = [(a, b, 1 + a * b % 150) for a, b in combinations(range(WORDS), 2) if a + b < 22]
    return np.array(pairs, np.int32)


def some_runs(device):
    generator = torch.Generator(device).manual_seed(0)
    pairs = torch.tensor(some_pairs().T, device=device)
    return gpu_epochs.arrange_runs(gpu_epochs.draw_examples(pairs, None, generator), generator)


def for_kernels(runs):
    centres, contexts, counts, mask = (each.numpy(force=True) for each in runs)
    lengths = mask.sum(axis=1)
    spans = np.c_[centres, lengths.cumsum() - lengths, lengths.cumsum()][lengths > 0]
    examples = np.c_[contexts[mask > 0], counts[mask > 0]]
    return Runs(spans.astype(np.int32), examples.astype(np.int32))


def assert_same_steps(before, by_kernel, by_torch):
    """At a small rate, the order of the steps hardly matters."""
    for start, first, second in zip(before, by_kernel, by_torch, strict=True):
        step = first - start
        assert np.linalg.norm(second.numpy(force=True) - first) < 0.03 * np.linalg.norm(step)


def test_runs_hold_each_pair_once_in_each_direction(device):
    runs = some_runs(device)
    spans, examples = for_kernels(runs)
    found = [(centre, *each) for centre, start, end in spans for each in examples[start:end]]
    pairs = some_pairs()
    assert sorted(found) == sorted(map(tuple, np.r_[pairs, pairs[:, [1, 0, 2]]]))
    assert 0.5 < runs.mask.mean() < 1
    assert list(spans[:, 0]) != sorted(spans[:, 0])


def test_subsampling_is_exact_on_average(device):
    pairs = torch.tensor([[0], [1], [9]], device=device).repeat(1, 50_000)
    keep = torch.tensor([0.5, 0.3], device=device)
    examples = gpu_epochs.draw_examples(pairs, keep, torch.Generator(device).manual_seed(0))
    assert len(examples.centres) / 100_000 == pytest.approx(9 * 0.5 * 0.3, abs=0.01)


def test_noise_words_follow_their_distribution(device):
    probabilities = [0, 0.7, 0, 0.1, 0.2]
    cumulative = torch.tensor([0, 0.7, 0.7, 0.8, 1], dtype=torch.float64, device=device)
    words = gpu_skipgram.draw_words(cumulative, (50_000,), torch.Generator(device).manual_seed(0))
    assert (words.bincount() / len(words)).tolist() == pytest.approx(probabilities, rel=0.05)


@pytest.mark.parametrize("most_rows", [1, 3])
def test_skipgram_in_torch_takes_the_kernels_steps(device, most_rows):
    rows_per_word = 1 + np.arange(WORDS) % most_rows
    starts = np.r_[0, rows_per_word.cumsum()]
    rows = np.arange(starts[-1]) % WORDS
    word_rates = np.linspace(0.2, 3, WORDS, dtype=np.float32)
    before = [random_matrix(0), random_matrix(1)]
    arrays = [random_matrix(0), random_matrix(1)]
    runs, rate, noise_word, negatives = some_runs(device), 2e-5, 3, 5

    model = skipgram.Weights(*arrays, starts, rows.astype(np.uint32), word_rates)
    noise = Noise(*alias_table(np.array([noise_word]), np.ones(1)), negatives, draws=1)
    loss = skipgram.train_runs(model, for_kernels(runs), noise, (rate, rate), 0)

    tensors = [torch.tensor(each, device=device) for each in (*before, starts, rows, word_rates)]
    noise_words = torch.full_like(runs.contexts, noise_word)
    row_count = rows_per_word[runs.centres.tolist()].sum()
    torch_loss = gpu_skipgram.train_minibatch(
        gpu_skipgram.Weights(*tensors), runs, noise_words, negatives, rate, row_count
    )
    assert float(torch_loss) == pytest.approx(loss, 5e-3)
    assert_same_steps(before, arrays, tensors[:2])
    # The noise word's step is far larger than the contexts', and would hide an error in them.
    others = np.arange(WORDS) != noise_word
    assert_same_steps([before[1][others]], [arrays[1][others]], [tensors[1].cpu()[others]])


@pytest.mark.parametrize("noise_pairs", [False, True])
def test_glove_in_torch_takes_the_kernels_steps(device, noise_pairs):
    def parameters():
        scalars = [[1e4], [0.1], [1e6]]
        sides = [(random_matrix(n), *np.full((3, WORDS), scalars, np.float32)) for n in (0, 1)]
        return [*sides[0], *sides[1]]

    before, arrays, runs = parameters(), parameters(), some_runs(device)
    if noise_pairs:
        # Noise words are drawn from the contexts, so with one context both sides draw the same.
        runs = runs._replace(contexts=torch.full_like(runs.contexts, 3))
    objective, rate = glove.Objective(10.0, 0.75, noise_pairs), 0.002

    centres, contexts = glove.Parameters(*arrays[:4]), glove.Parameters(*arrays[4:])
    loss = glove.train_runs(centres, contexts, for_kernels(runs), objective, rate, 0)

    tensors = [torch.tensor(each, device=device) for each in before]
    centres, contexts = gpu_glove.Parameters(*tensors[:4]), gpu_glove.Parameters(*tensors[4:])
    if noise_pairs:
        runs = gpu_glove.with_noise_pairs(runs, runs.contexts.ravel(), torch.Generator(device))
    torch_loss = gpu_glove.train_minibatch(centres, contexts, runs, objective, rate)
    assert float(torch_loss) == pytest.approx(loss, 5e-3)
    assert_same_steps(before, arrays, tensors)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.slow
def test_torch_learns_what_the_kernels_learn(model, device_name):
    pairs, topics = topic_pairs()
    epochs = 50 if model == "glove" else 3
    kernels = trainer(model, epochs=epochs).fit(pairs)
    fitted = trainer(model, epochs=epochs, device=device_name).fit(pairs)
    assert share_with_own_topic_nearest(fitted.vectors_, topics) == 1
    assert fitted.losses_[-1] == pytest.approx(kernels.losses_[-1], rel=0.1, abs=0.005)


@pytest.mark.parametrize("model", ["word2vec", "fasttext"])
@pytest.mark.slow
def test_torch_learns_what_the_kernels_learn_with_word_rates(model, device_name):
    pairs, topics = zipf_pairs()
    kernels = trainer(model, epochs=5, word_rates=True).fit(pairs)
    fitted = trainer(model, epochs=5, word_rates=True, device=device_name).fit(pairs)
    assert share_with_own_topic_nearest(fitted.vectors_, topics) > 0.9
    assert fitted.losses_[-1] == pytest.approx(kernels.losses_[-1], rel=0.05)


def test_frequent_words_do_not_overshoot_at_a_high_rate(device_name):
    pairs = zipf_pairs()[0]
    settings = {"epochs": 2, "learning_rate": 0.2, "sample": 1.0, "device": device_name}
    untrained_loss = 6 * np.log(2)
    assert trainer("word2vec", **settings).fit(pairs).losses_[-1] < 0.7 * untrained_loss


def test_glove_finds_topics_whose_pairs_each_occur_once(device_name):
    counts = {(a, b): 1 for a, b in combinations(range(120), 2) if a // 20 == b // 20}
    topics = {f"word{number}": number // 20 for number in range(120)}
    fitted = trainer("glove", device=device_name).fit(MemoryPairs(list(topics), counts))
    assert share_with_own_topic_nearest(fitted.vectors_, topics) == 1


@pytest.mark.parametrize("model", MODELS)
def test_a_resumed_fit_equals_a_whole_one(model, device_name, tmp_path):
    pairs, checkpoint = zipf_pairs(draws=3000)[0], Checkpoint(tmp_path / "checkpoint")
    whole = trainer(model, epochs=3, device=device_name).fit(pairs, checkpoint=checkpoint)
    again = trainer(model, epochs=3, device=device_name).fit(pairs, checkpoint=checkpoint)
    assert (whole.resumed_, again.resumed_) == (0, 2)
    # A GPU adds up a row's steps in no fixed order.
    np.testing.assert_allclose(again.vectors_.matrix, whole.vectors_.matrix, atol=1e-5)
    assert again.losses_ == pytest.approx(whole.losses_)


def test_shards_hold_each_pair_once_and_a_fair_share_of_each_word(monkeypatch, tmp_path):
    monkeypatch.setattr(gpu_epochs, "PAIRS_PER_SHARD", 20_000)
    pairs, _ = topic_pairs(blocks=7)
    blocks = [shards.read_shard(path) for path in gpu_epochs.write_fair_shards(pairs, tmp_path)]
    assert len(blocks) == 3
    assert sorted(row for shard in blocks for row in zip(*shard, strict=True)) == sorted(
        map(tuple, pairs.rows)
    )
    assert np.ptp([np.bincount(shard.a, minlength=48) for shard in blocks], axis=0).max() == 1


def test_shards_are_uploaded_once_if_they_fit_and_give_the_same_vectors(device_name, monkeypatch):
    reads, shares = [], []

    def read_shard(path):
        reads.append(path)
        return shards.read_shard(path)

    monkeypatch.setattr(gpu_epochs, "read_shard", read_shard)
    monkeypatch.setattr(gpu_epochs, "PAIRS_PER_SHARD", 1000)
    pairs = zipf_pairs(draws=3000)[0]
    kept = trainer("word2vec", epochs=2, device=device_name).fit(pairs, shares.append)
    assert len(reads) == 3
    assert shares == pytest.approx(np.arange(1, 7) / 6)
    monkeypatch.setattr(gpu_epochs, "MAX_BYTES_ON_DEVICE", 0)
    streamed = trainer("word2vec", epochs=2, device=device_name).fit(pairs)
    assert len(reads) == 3 + 6
    np.testing.assert_allclose(streamed.vectors_.matrix, kept.vectors_.matrix, atol=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_one_pair_is_enough_even_with_empty_shards(model, device_name, monkeypatch):
    monkeypatch.setattr(gpu_epochs, "PAIRS_PER_SHARD", 1)
    fitted = trainer(model, dim=1, device=device_name).fit(MemoryPairs(["a", "b"], {(0, 1): 2}))
    assert list(fitted.vectors_.words) == ["a", "b"]


def test_the_learning_rate_falls_linearly(device_name, monkeypatch):
    rates = []

    def record_rate(model, batch, noise, negatives, rate, row_count):
        rates.append(rate)
        return 0

    monkeypatch.setattr(gpu_skipgram, "train_minibatch", record_rate)
    settings = {"epochs": 2, "learning_rate": 0.1, "sample": 1.0, "device": device_name}
    trainer("word2vec", **settings).fit(zipf_pairs(draws=3000)[0])
    assert len(rates) > 4
    assert rates == pytest.approx(np.linspace(0.1, 0, len(rates), endpoint=False))


@pytest.mark.parametrize("model", MODELS)
def test_divergence_stops_at_once(model, device_name):
    with pytest.raises(EmbeddingError, match="diverged in epoch 1; lower the learning rate"):
        trainer(model, learning_rate=1e39, epochs=10_000, device=device_name).fit(topic_pairs()[0])


def test_a_lack_of_memory_during_training_is_named(monkeypatch):
    def fail(*arguments):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(gpu_glove, "train_minibatch", fail)
    with pytest.raises(EmbeddingError, match="ran out of memory on torch-cpu"):
        trainer("glove", device="torch-cpu").fit(topic_pairs()[0])


class Transfers(TorchFunctionMode):
    """Counts the calls that move values between the host and a device."""

    NAMES = frozenset(["tolist", "numpy", "__array__", "cpu", "to", "copy_", "tensor", "as_tensor"])
    count = 0

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        self.count += function.__name__ in self.NAMES
        return function(*arguments, **keywords or {})


class ValueReads(TorchDispatchMode):
    """Counts the operations whose result is a Python value, or has a shape that values decide."""

    count = 0

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if operation is torch.ops.aten.index.Tensor:
            self.count += any(each.dtype == torch.bool for each in arguments[1] if each is not None)
        elif operation is torch.ops.aten.repeat_interleave.Tensor:
            self.count += keywords.get("output_size") is None
        else:
            tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
            self.count += bool(tags.intersection(operation.tags))
        return operation(*arguments, **keywords)


def count_waits(work, device):
    """How often `work` makes the host wait for a GPU, or would if it ran on one."""
    if device == "cpu":
        with Transfers() as transfers, ValueReads() as reads:
            work()
        return transfers.count + reads.count
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(each.message) for each in caught)


@pytest.mark.parametrize(
    "wait",
    [
        lambda values: float(values.sum()),
        lambda values: values.tolist(),
        lambda values: values[values > 1],
        lambda values: values.repeat_interleave(values),
        lambda values: torch.tensor([1, 2], device=values.device),
    ],
)
def test_each_kind_of_wait_is_counted(wait, device):
    values = torch.arange(4, device=device)
    assert count_waits(lambda: wait(values), device) > 0
    assert count_waits(lambda: values[values] + 1, device) == 0


@pytest.mark.parametrize("model", MODELS)
def test_more_minibatches_do_not_make_the_host_wait_more(model, device, device_name, monkeypatch):
    pairs, batch_counts = zipf_pairs(draws=1500)[0], []

    real_minibatches = gpu_epochs.minibatches

    def minibatches(runs, vocabulary_size):
        batches = real_minibatches(runs, vocabulary_size)
        batch_counts.append(len(batches))
        return batches

    def fit():
        trainer(model, epochs=1, device=device_name).fit(pairs)

    fit()  # the first use of a GPU may wait for it to start
    monkeypatch.setattr(gpu_epochs, "minibatches", minibatches)
    waits_with_few = count_waits(fit, device)
    monkeypatch.setattr(gpu_epochs, "MAX_GROUPS", 1)
    waits_with_many = count_waits(fit, device)
    assert batch_counts[1] > 10 * batch_counts[0]
    assert 0 < waits_with_many == waits_with_few
