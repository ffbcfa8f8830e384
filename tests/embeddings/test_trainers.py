import os
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from embeddings.arrays import unit_rows
from embeddings.errors import EmbeddingError
from embeddings.trainers import TRAINERS, epochs, make_trainer
from embeddings.trainers.counts import CorpusSize
from embeddings.trainers.reference import pair_file
from tests.support import MemoryPairs, topic_pairs, unavailable

EVERY_TRAINER = [(model, engine) for model in TRAINERS for engine in TRAINERS[model]]


def trainer(model, engine="native", **settings):
    if (model, engine) == ("glove", "reference"):
        if "TAGVEC_GLOVE_PYTHON" not in os.environ:
            unavailable("TAGVEC_GLOVE_PYTHON names no Python 3.8 with glove-python-binary")
        settings["glove_python"] = os.environ["TAGVEC_GLOVE_PYTHON"]
    return make_trainer(model, engine, **{"dim": 20} | settings)


def share_with_own_topic_nearest(vectors, topics):
    unit = unit_rows(vectors.matrix)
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


@pytest.mark.parametrize("model", TRAINERS)
def test_many_blocks_and_slices_learn_as_well(model, monkeypatch):
    monkeypatch.setattr(epochs, "PAIRS_PER_SLICE", 3000)
    pairs, topics = topic_pairs(blocks=3)
    shares = []
    fitted = trainer(model, threads=2).fit(pairs, shares.append)
    assert share_with_own_topic_nearest(fitted.vectors_, topics) == 1
    # Skip-gram starts at 4.2 per pair, and these counts allow about 1.6.
    assert fitted.losses_[-1] < (fitted.losses_[0] / 10 if model == "glove" else 1.8)
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)


@pytest.mark.parametrize("model", TRAINERS)
def test_a_seed_gives_the_same_bytes_on_one_thread(model):
    pairs, _ = topic_pairs()
    same = trainer(model, epochs=2, seed=1)
    first, again = (same.fit(pairs).vectors_.matrix.tobytes() for _ in range(2))
    assert first == again
    assert first != trainer(model, epochs=2, seed=2).fit(pairs).vectors_.matrix.tobytes()


@pytest.mark.parametrize("model", TRAINERS)
def test_one_pair_is_enough_and_none_is_an_error(model):
    fitted = trainer(model, dim=1, threads=4).fit(MemoryPairs(["red", "fox"], {(0, 1): 1}))
    assert list(fitted.vectors_.words) == ["red", "fox"]
    with pytest.raises(EmbeddingError, match="no word pairs"):
        trainer(model).fit(MemoryPairs(["red"], {}))


def test_divergence_is_an_error():
    with pytest.raises(EmbeddingError, match="diverged"):
        trainer("word2vec", learning_rate=10).fit(topic_pairs()[0])


def test_native_word2vec_agrees_with_gensim_as_well_as_gensim_with_itself():
    places = np.random.default_rng(0).normal(size=(60, 3))
    counts = {
        (a, b): 1 + int(300 * np.exp(-np.sum((places[a] - places[b]) ** 2) / 2))
        for a, b in combinations(range(60), 2)
    }
    pairs = MemoryPairs([f"w{number}" for number in range(60)], counts)

    def cosines(engine, seed):
        vectors = trainer("word2vec", engine, epochs=10, seed=seed).fit(pairs).vectors_
        unit = unit_rows(np.array([vectors[word] for word in pairs.words]))
        return (unit @ unit.T)[np.triu_indices(60, 1)]

    runs = [cosines("reference", 0), cosines("reference", 1), cosines("native", 2)]
    _, with_itself, with_native = np.corrcoef(runs)[0]
    assert with_native > with_itself - 0.02 > 0.85


def test_the_pair_file_holds_each_pair_once_per_user_shuffled(monkeypatch):
    monkeypatch.setattr(pair_file, "LINES_PER_PILE", 70)
    pairs = MemoryPairs(["red", "fox", "猫"], {(0, 1): 200, (0, 2): 100, (1, 2): 1}, blocks=2)
    pair_file.write_pair_file(pairs, Path("pairs.txt"), seed=0)
    lines = Path("pairs.txt").read_text("utf-8").splitlines()
    found = Counter(" ".join(sorted(line.split(" "))) for line in lines)
    assert found == {"fox red": 200, "red 猫": 100, "fox 猫": 1}
    assert len(set(lines[:40])) >= 4
    assert os.listdir() == ["pairs.txt"]


def test_the_thesis_preset_ignores_corpus_size_but_not_the_user():
    size = CorpusSize(words=100, pairs=1000)
    settings = make_trainer("fasttext", "native", True, dim=50).suited_to(size).settings()
    expected = {"dim": 50, "epochs": 25, "learning_rate": 0.1, "buckets": 2_000_000, "sample": 1e-4}
    assert settings.items() >= (expected | {"min_n": 4, "max_n": 6}).items()
    assert make_trainer("fasttext", "native").suited_to(size).buckets == 10_000


def test_a_missing_glove_interpreter_is_explained():
    with pytest.raises(EmbeddingError, match="--glove-python"):
        make_trainer("glove", "reference").fit(topic_pairs()[0])
