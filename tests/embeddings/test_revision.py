"""Stored vectors are reused by their stage's revision, so it must rise whenever results change."""

import numpy as np
import pytest

from embeddings.arrays import normalise_rows
from embeddings.trainers import make_trainer
from embeddings.trainers.svd import QUICK_EPOCHS, Svd
from pipeline.stages.vectors import TrainStage
from tests.support import MemoryPairs

# If a mean size changes, raise the revision and record the new ones under it.
MEAN_SIZES = {5: {"word2vec": 0.4003, "fasttext": 0.3298, "glove": 1.0188, "svd": 0.2218}}


def random_pairs(words, draws, order):
    """The first draws of one fixed stream of pairs, with the words' ids in a given order."""
    drawn = (np.random.default_rng(0).random((draws, 2)) ** 2 * words).astype(int)
    ids = np.sort(np.argsort(order)[drawn[drawn[:, 0] != drawn[:, 1]]], axis=1)
    cells, counts = np.unique(ids, axis=0, return_counts=True)
    by_cell = dict(zip(map(tuple, cells.tolist()), counts.tolist(), strict=True))
    return MemoryPairs([f"word{number}" for number in order], by_cell)


@pytest.mark.parametrize("model", ["word2vec", "fasttext", "glove", "svd"])
def test_a_trainer_gives_the_results_of_its_revision(model):
    trainer = make_trainer(model, "native", False, dim=8)
    matrix = trainer.fit(random_pairs(60, 5000, np.arange(60))).vectors_.matrix
    assert np.abs(matrix).mean() == pytest.approx(MEAN_SIZES[TrainStage.REVISION][model], rel=2e-3)


def test_a_short_svd_gives_nearly_the_same_space_for_a_corpus_that_grew():
    shuffled = np.random.default_rng(1).permutation(1000)
    old, new = (
        Svd(dim=50, epochs=QUICK_EPOCHS).fit(random_pairs(1000, draws, order)).vectors_
        for draws, order in ((300_000, np.arange(1000)), (303_000, shuffled))
    )
    before = normalise_rows(old.matrix)
    after = normalise_rows(new.matrix[[new.rows[word] for word in old.words]])
    mean_cosine_when_aligned = np.linalg.svd(before.T @ after)[1].sum() / len(before)
    assert mean_cosine_when_aligned > 0.9
