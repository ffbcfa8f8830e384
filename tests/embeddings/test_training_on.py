from dataclasses import replace

import numpy as np
import pytest

from embeddings.arrays import normalise_rows
from embeddings.trainers import make_trainer
from embeddings.trainers.checkpoint import Checkpoint
from embeddings.vectors.table import WordVectors
from tests.support import MemoryPairs, topic_pairs

PAIRS, TOPICS = topic_pairs()
NEW_WORD = PAIRS.words[0]


@pytest.fixture(scope="module", params=["word2vec", "fasttext", "glove", "svd"])
def model(request):
    return request.param


@pytest.fixture(scope="module")
def start(model):
    """Trained on fewer users, with the word `gone` in place of the first one."""
    counts = {(a, b): max(1, count * 9 // 10) for a, b, count in PAIRS.rows.tolist()}
    earlier = MemoryPairs(["gone", *PAIRS.words[1:]], counts)
    epochs = 100 if model == "glove" else 5
    return make_trainer(model, "native", dim=20, epochs=epochs).fit(earlier).vectors_


def test_old_words_stay_in_their_space_and_a_new_one_joins_its_topic(model, start):
    fitted = make_trainer(model, "native").fit(PAIRS, start=start)
    vectors = fitted.vectors_
    full = make_trainer(model, "native").with_automatic_settings(PAIRS.size)
    assert len(fitted.losses_) <= max(1, full.epochs / 5)
    assert set(vectors.words) == {*PAIRS.words, "gone"}
    assert np.array_equal(vectors["gone"], start["gone"])
    assert vectors.users[vectors.rows["gone"]] == 0
    cosines = [normalise_rows(vectors[w]) @ normalise_rows(start[w]) for w in PAIRS.words[1:]]
    assert min(cosines) > 0.85
    assert np.mean(cosines) > 0.94
    assert not np.array_equal(vectors[PAIRS.words[1]], start[PAIRS.words[1]])
    nearest = [word for word, _ in vectors.nearest(vectors[NEW_WORD], 5) if word != "gone"]
    assert {TOPICS[word] for word in nearest} == {TOPICS[NEW_WORD]}
    if model == "fasttext":
        assert np.array_equal(vectors.guess("gone"), start.guess("gone"))
        assert not np.array_equal(vectors.guess(NEW_WORD), start.guess(NEW_WORD))


def test_a_seed_and_a_resumed_run_give_the_same_bytes(model, start, tmp_path):
    trainer = make_trainer(model, "native", epochs=2, seed=3)
    checkpoint = Checkpoint(tmp_path / "checkpoint")
    whole = trainer.fit(PAIRS, start=start, checkpoint=checkpoint).vectors_.matrix
    resumed = trainer.fit(PAIRS, start=start, checkpoint=checkpoint)
    assert resumed.resumed_ == 1
    assert np.array_equal(resumed.vectors_.matrix, whole)
    other = replace(trainer, seed=4).fit(PAIRS, start=start)
    assert not np.array_equal(other.vectors_.matrix, whole)


@pytest.mark.parametrize("scale", [0, 1e-3, 50])
@pytest.mark.parametrize("shared_words", [0, 30])
def test_outside_vectors_of_any_scale_and_overlap_are_a_start(model, scale, shared_words):
    words = ["other", *PAIRS.words[:shared_words]]
    matrix = np.random.default_rng(0).normal(0, scale, (len(words), 8)).astype(np.float32)
    trainer = make_trainer(model, "native", epochs=1)
    vectors = trainer.fit(PAIRS, start=WordVectors(words, matrix)).vectors_
    assert vectors.matrix.shape == (49, 8)
    assert np.array_equal(vectors["other"], matrix[0])
    assert all(vectors[word].any() for word in PAIRS.words)
