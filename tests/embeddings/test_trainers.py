import os
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from embeddings.arrays import normalise_rows
from embeddings.errors import EmbeddingError
from embeddings.trainers import FROM_SCRATCH, TRAINERS, make_trainer, schedule
from embeddings.trainers.base import Job
from embeddings.trainers.checkpoint import Checkpoint
from embeddings.trainers.counts import CorpusSize, word_totals
from embeddings.trainers.reference import stock
from tests.support import MemoryPairs, topic_pairs, unavailable, zipf_pairs

EVERY_TRAINER = [(model, engine) for model in FROM_SCRATCH for engine in TRAINERS[model]]
SGD_MODELS = ["word2vec", "fasttext", "glove"]


def trainer(model, engine="native", **settings):
    if (model, engine) == ("glove", "reference"):
        if "TAGVEC_GLOVE_PYTHON" not in os.environ:
            unavailable("TAGVEC_GLOVE_PYTHON names no Python 3.8 with glove-python-binary")
        settings["glove_python"] = os.environ["TAGVEC_GLOVE_PYTHON"]
    return make_trainer(model, engine, **{"dim": 20} | settings)


def share_with_own_topic_nearest(vectors, topics):
    unit = normalise_rows(vectors.matrix)
    nearest = (unit @ unit.T - 2 * np.eye(len(unit))).argmax(axis=1)
    own = np.array([topics[word] for word in vectors.words])
    return np.mean(own[nearest] == own)


@pytest.mark.parametrize(("model", "engine"), EVERY_TRAINER)
def test_every_trainer_finds_planted_topics(model, engine):
    pairs, topics = topic_pairs()
    pairs.words = [*pairs.words, "loner"]
    untrained = trainer(model, engine, threads=2, epochs=100 if model == "glove" else 5)
    assert untrained.fit(pairs) is untrained
    vectors = untrained.vectors_
    assert sorted(vectors.words) == sorted(topics)
    assert (vectors.matrix.shape, vectors.matrix.dtype) == ((48, 20), np.float32)
    assert share_with_own_topic_nearest(vectors, topics) == 1
    assert (vectors.subwords is not None) == (model == "fasttext")


@pytest.mark.parametrize("model", SGD_MODELS)
@pytest.mark.slow
def test_many_blocks_and_shards_learn_as_well(model, monkeypatch):
    monkeypatch.setattr(schedule, "PAIRS_PER_TILE", 400)
    monkeypatch.setattr("embeddings.trainers.schedule.MIN_WORDS_PER_GROUP", 1)
    pairs, topics = topic_pairs(blocks=3)
    shares = []
    settings = {"x_max": 100.0} if model == "glove" else {}  # noise pairs put a floor on the loss
    fitted = trainer(model, threads=2, **settings).fit(pairs, shares.append)
    assert share_with_own_topic_nearest(fitted.vectors_, topics) == 1
    # Skip-gram starts at 4.2 per pair, and these counts allow about 1.6.
    assert fitted.losses_[-1] < (fitted.losses_[0] / 10 if model == "glove" else 1.8)
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)


@pytest.mark.parametrize("model", FROM_SCRATCH)
def test_a_seed_gives_the_same_bytes_on_one_thread(model):
    pairs, _ = topic_pairs()
    same = trainer(model, epochs=2, seed=1)
    first, again = (same.fit(pairs).vectors_.matrix.tobytes() for _ in range(2))
    assert first == again
    assert first != trainer(model, epochs=2, seed=2).fit(pairs).vectors_.matrix.tobytes()


@pytest.mark.parametrize("model", ["word2vec", "glove"])
def test_threads_share_no_row_so_their_bytes_repeat(model, monkeypatch):
    monkeypatch.setattr("embeddings.trainers.schedule.MIN_WORDS_PER_GROUP", 1)
    monkeypatch.setattr("embeddings.trainers.schedule.MIN_PAIRS_PER_THREAD", 1)
    first, again, alone = (
        trainer(model, epochs=2, threads=threads).fit(topic_pairs()[0]).vectors_.matrix.tobytes()
        for threads in (3, 3, 1)
    )
    assert first == again != alone


@pytest.mark.parametrize("model", FROM_SCRATCH)
def test_one_pair_is_enough_and_none_is_an_error(model):
    fitted = trainer(model, dim=1, threads=4).fit(MemoryPairs(["red", "fox"], {(0, 1): 1}))
    assert list(fitted.vectors_.words) == ["red", "fox"]
    with pytest.raises(EmbeddingError, match="no word pairs"):
        trainer(model).fit(MemoryPairs(["red"], {}))


@pytest.mark.parametrize(("model", "rate"), [("word2vec", 10), ("fasttext", 10), ("glove", 1e30)])
def test_divergence_stops_at_once(model, rate):
    with pytest.raises(EmbeddingError, match="diverged in epoch 1; lower the learning rate"):
        trainer(model, learning_rate=rate, epochs=10_000).fit(topic_pairs()[0])


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("pairs_per_shard", [20, 3000, 10**6])
def test_an_epoch_holds_each_example_once_and_threads_share_no_word(
    threads, pairs_per_shard, monkeypatch, tmp_path
):
    monkeypatch.setattr(schedule, "PAIRS_PER_SHARD", pairs_per_shard)
    monkeypatch.setattr(schedule, "PAIRS_PER_TILE", 1000)
    monkeypatch.setattr(schedule, "MIN_WORDS_PER_GROUP", 8)
    monkeypatch.setattr(schedule, "MIN_PAIRS_PER_THREAD", 1)
    pairs, _ = topic_pairs(blocks=7)
    job = Job(pairs, word_totals(pairs), print, tmp_path, None, 10**9)
    found = []
    with schedule.open_schedule(job, schedule.Batching(4, groups=2), threads, seed=0) as plan:
        assert not list(tmp_path.rglob("*.shard"))
        assert min(map(len, plan.groups)) >= 4  # however many parts the memory needs
        for tiles in (tiles for step in range(plan.steps) for tiles in plan.rounds(step)):
            assert len({tile.group for tile in tiles}) == threads
            taken = set()
            for tile in tiles:
                spans, examples = tile.load()
                assert set(examples[:, 0]) <= set(plan.groups[tile.group])
                assert taken.isdisjoint(spans[:, 0])
                taken.update(spans[:, 0])
                for centre, start, end in spans:
                    found += [(centre, *example) for example in examples[start:end]]
    both_ways = np.vstack([pairs.rows, pairs.rows[:, [1, 0, 2]]])
    assert sorted(found) == sorted(map(tuple, both_ways))
    assert not list(tmp_path.iterdir())


def test_the_loss_of_an_untrained_model_is_its_objective():
    pairs, _ = topic_pairs()
    [loss] = trainer("word2vec", learning_rate=1e-12, epochs=1, negatives=7).fit(pairs).losses_
    assert loss == pytest.approx(8 * np.log(2), rel=1e-3)
    counts = pairs.rows[:, 2]
    expected = np.mean(np.minimum(counts / 100, 1) ** 0.75 * np.log(counts) ** 2 / 2)
    published = trainer("glove", learning_rate=1e-12, epochs=1, x_max=100.0)
    assert published.fit(pairs).losses_ == pytest.approx([expected], rel=1e-2)


def test_glove_finds_topics_whose_pairs_each_occur_once():
    counts = {(a, b): 1 for a, b in combinations(range(120), 2) if a // 20 == b // 20}
    topics = {f"word{number}": number // 20 for number in range(120)}
    pairs = MemoryPairs(list(topics), counts)
    fitted = trainer("glove").fit(pairs)
    assert share_with_own_topic_nearest(fitted.vectors_, topics) == 1
    published = trainer("glove", x_max=100.0).fit(pairs)
    assert share_with_own_topic_nearest(published.vectors_, topics) < 0.5


@pytest.mark.parametrize(
    ("engine", "pairs", "given"),
    [
        ("native", 1000, {"thesis": True}),
        ("native", 1000, {"x_max": 10.0}),
        ("native", 1000, {"alpha": 0.0}),
        ("native", 10**9, {"epochs": 100}),
        ("reference", 1000, {}),
    ],
)
def test_the_published_glove_keeps_its_settings(engine, pairs, given):
    size = CorpusSize(words=100, pairs=pairs)
    settings = make_trainer("glove", engine, **given).with_automatic_settings(size).settings()
    expected = {"dim": 300, "epochs": 100, "seed": 0, "learning_rate": 0.05, "device": "cpu"}
    expected |= {"x_max": given.get("x_max", 100.0), "alpha": given.get("alpha", 0.75)}
    assert settings == expected


@pytest.mark.parametrize("model", FROM_SCRATCH)
@pytest.mark.parametrize("damage", ["none", "flipped", "cut"])
def test_a_resumed_fit_equals_a_whole_one(model, damage, tmp_path):
    pairs, path = topic_pairs()[0], tmp_path / "checkpoint"
    whole = trainer(model, dim=8, epochs=3).fit(pairs, checkpoint=Checkpoint(path))
    content = bytearray(path.read_bytes())
    if damage == "flipped":
        content[-50] ^= 1
    elif damage == "cut":
        del content[-9:]
    path.write_bytes(content)
    again = trainer(model, dim=8, epochs=3).fit(pairs, checkpoint=Checkpoint(path))
    assert again.resumed_ == (2 if damage == "none" else 0)
    assert again.vectors_.matrix.tobytes() == whole.vectors_.matrix.tobytes()
    assert again.losses_ == whole.losses_


@pytest.mark.parametrize("model", ["word2vec", "fasttext"])
def test_only_a_large_corpus_with_no_chosen_rate_gets_word_rates(model):
    def settings(pairs, engine="native", **given):
        size = CorpusSize(words=50_000, pairs=pairs)
        chosen = make_trainer(model, engine, **given).with_automatic_settings(size)
        assert chosen.with_automatic_settings(size) == chosen
        return chosen.settings()

    assert settings(10**8, epochs=3)["word_rates"]
    assert settings(10**8)["sample"] < settings(10**6)["sample"]
    published = {"learning_rate": 0.025 if model == "word2vec" else 0.05, "sample": 1e-4}
    for other in (
        settings(10**5),
        settings(10**7, "reference"),
        settings(10**7, sample=1e-4),
        settings(10**7, learning_rate=published["learning_rate"]),
    ):
        assert "word_rates" not in other
        assert other.items() >= published.items()


@pytest.mark.parametrize("model", ["word2vec", "fasttext"])
def test_word_rates_teach_rare_words_their_topic_in_fewer_epochs(model):
    rng = np.random.default_rng(0)
    spellings = ["".join(rng.choice(list("abcdefghij"), 8)) for _ in range(1000)]
    topics = {word: number % 20 for number, word in enumerate(spellings)}
    frequencies = 1 / np.arange(1, 51)
    ranks = rng.choice(50, (20_000, 2), p=frequencies / frequencies.sum())
    ids = np.sort(20 * ranks + rng.integers(20, size=(20_000, 1)), axis=1).tolist()
    pairs = MemoryPairs(spellings, Counter((a, b) for a, b in ids if a != b))
    shares = []
    for word_rates in (False, True):
        fitted = trainer(model, dim=50, epochs=5, sample=1e-3, word_rates=word_rates).fit(pairs)
        shares.append(share_with_own_topic_nearest(fitted.vectors_, topics))
    assert shares[1] > shares[0] + 0.2


@pytest.mark.slow
def test_word_rates_do_not_diverge_on_close_knit_topics():
    pairs, topics = zipf_pairs(words=10_000, topics=100, draws=1_350_000)
    for model in ("word2vec", "fasttext"):
        fitted = trainer(model, dim=32).fit(pairs)
        assert fitted.losses_[-1] < 1
        assert share_with_own_topic_nearest(fitted.vectors_, topics) > 0.9


@pytest.mark.parametrize("model", FROM_SCRATCH)
def test_many_groups_and_steps_learn_and_resume_too(model, monkeypatch, tmp_path):
    monkeypatch.setattr(schedule, "PAIRS_PER_SHARD", 500)
    monkeypatch.setattr(schedule, "PAIRS_PER_TILE", 10_000)
    (pairs, topics), checkpoint = topic_pairs(blocks=3), Checkpoint(tmp_path / "checkpoint")
    whole, again = (trainer(model, epochs=5).fit(pairs, checkpoint=checkpoint) for _ in range(2))
    assert share_with_own_topic_nearest(whole.vectors_, topics) == 1
    assert again.resumed_ == 4
    assert again.vectors_.matrix.tobytes() == whole.vectors_.matrix.tobytes()


def test_an_absent_device_and_a_foreign_setting_are_named():
    with pytest.raises(EmbeddingError, match="no device 'cuda:99'"):
        trainer("glove", device="cuda:99").fit(topic_pairs()[0])
    for model, engine in (("svd", "native"), ("word2vec", "reference")):
        with pytest.raises(EmbeddingError, match="runs only on the CPU"):
            trainer(model, engine, device="cuda")
    with pytest.raises(EmbeddingError, match="svd has no reference engine"):
        trainer("svd", "reference")


@pytest.mark.parametrize("threads", [1, 3])
def test_svd_equals_that_of_the_dense_matrix(threads):
    pairs, _ = topic_pairs(topics=6, blocks=3)
    counts = np.zeros((72, 72))
    counts[pairs.rows[:, 0], pairs.rows[:, 1]] = pairs.rows[:, 2]
    counts = counts + counts.T
    totals = counts.sum(axis=1)
    ratios = counts / np.outer(totals, totals**0.75 / (totals**0.75).sum())
    left, values, _ = np.linalg.svd(np.log(np.maximum(ratios, 1)))
    fitted = trainer("svd", dim=6, threads=threads).fit(pairs)
    matrix = fitted.vectors_.matrix
    np.testing.assert_allclose(matrix @ matrix.T, left[:, :6] * values[:6] @ left.T[:6], atol=1e-3)
    assert fitted.losses_[-1] == pytest.approx((values[6:] ** 2).sum() / (values**2).sum(), 1e-3)


@pytest.mark.slow
def test_native_word2vec_agrees_with_gensim_as_well_as_gensim_with_itself():
    places = np.random.default_rng(0).normal(size=(60, 3))
    counts = {
        (a, b): 1 + int(300 * np.exp(-np.sum((places[a] - places[b]) ** 2) / 2))
        for a, b in combinations(range(60), 2)
    }
    pairs = MemoryPairs([f"w{number}" for number in range(60)], counts)

    def cosines(engine, seed):
        vectors = trainer("word2vec", engine, epochs=10, seed=seed).fit(pairs).vectors_
        unit = normalise_rows(np.array([vectors[word] for word in pairs.words]))
        return (unit @ unit.T)[np.triu_indices(60, 1)]

    runs = [cosines("reference", 0), cosines("reference", 1), cosines("native", 2)]
    _, with_itself, with_native = np.corrcoef(runs)[0]
    assert with_native > with_itself - 0.02 > 0.85


def test_the_pair_file_holds_each_pair_once_per_user_shuffled(monkeypatch):
    monkeypatch.setattr(stock, "LINES_PER_SHARD", 70)
    pairs = MemoryPairs(["red", "fox", "猫"], {(0, 1): 200, (0, 2): 100, (1, 2): 1}, blocks=2)
    stock.write_pair_file(pairs, Path("pairs.txt"), seed=0)
    lines = Path("pairs.txt").read_text("utf-8").splitlines()
    found = Counter(" ".join(sorted(line.split(" "))) for line in lines)
    assert found == {"fox red": 200, "red 猫": 100, "fox 猫": 1}
    assert len(set(lines[:40])) >= 4
    assert os.listdir() == ["pairs.txt"]


def test_the_thesis_preset_ignores_corpus_size_but_not_the_user():
    size = CorpusSize(words=100, pairs=1000)
    settings = (
        make_trainer("fasttext", "native", True, dim=50).with_automatic_settings(size).settings()
    )
    expected = {"dim": 50, "epochs": 25, "learning_rate": 0.1, "buckets": 2_000_000, "sample": 1e-4}
    assert settings.items() >= (expected | {"min_n": 4, "max_n": 6}).items()
    assert make_trainer("fasttext", "native").with_automatic_settings(size).buckets == 10_000


def test_a_missing_glove_interpreter_is_explained():
    with pytest.raises(EmbeddingError, match="`glove_python`"):
        make_trainer("glove", "reference").fit(topic_pairs()[0])
