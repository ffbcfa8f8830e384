"""Blending counts into general vectors."""

from dataclasses import replace

import numpy as np
import pytest

from embeddings.arrays import normalise_rows
from embeddings.errors import EmbeddingError
from embeddings.trainers.blend import Blend, default_tag_dim
from embeddings.trainers.counts import CorpusSize
from embeddings.vectors.alignment import rotated
from embeddings.vectors.table import Subwords, WordVectors
from tests.support import MemoryPairs, topic_pairs

PAIRS, TOPICS = topic_pairs(blocks=3)
NEW_WORD, *KNOWN = PAIRS.words
# It knows nothing of the topics.
GENERAL = WordVectors(
    ["absent", *KNOWN], np.random.default_rng(0).normal(size=(len(KNOWN) + 1, 24)).astype("f")
)


def blend(pairs=PAIRS, start=GENERAL, **settings):
    return Blend(**settings).fit(pairs, start=start).vectors_


def rows_of(vectors, words=KNOWN):
    return np.array([vectors[word] for word in words])


def with_counts_divided(divisor):
    counts = {(a, b): max(1, count // divisor) for a, b, count in PAIRS.rows.tolist()}
    return MemoryPairs(PAIRS.words, counts)


def topic_contrast(vectors):
    """The mean cosine within topics, less that between them."""
    unit = normalise_rows(rows_of(vectors))
    topics = np.array([TOPICS[word] for word in KNOWN])
    same = topics[:, None] == topics
    cosines = unit @ unit.T
    return cosines[same & ~np.eye(len(unit), dtype=bool)].mean() - cosines[~same].mean()


def test_words_of_one_topic_come_together_and_absent_words_stay():
    vectors = blend()
    assert abs(topic_contrast(GENERAL)) < 0.05
    assert topic_contrast(vectors) > 0.25
    assert np.array_equal(vectors["absent"], GENERAL["absent"])
    assert vectors.users.tolist() == [*PAIRS.users, 0]
    lengths = [np.linalg.norm(rows_of(each), axis=1) for each in (vectors, GENERAL)]
    np.testing.assert_allclose(*lengths, rtol=1e-5)
    nearest = [word for word, _ in vectors.nearest(vectors[NEW_WORD], 5)]
    assert {TOPICS[word] for word in nearest} == {TOPICS[NEW_WORD]}


def test_a_word_moves_further_with_more_users():
    cosines = []
    for divisor in (100, 10, 1):
        moved = normalise_rows(rows_of(blend(with_counts_divided(divisor))))
        cosines.append((moved * normalise_rows(rows_of(GENERAL))).sum(axis=1))
    assert cosines[0].min() > 0.99
    assert (cosines[0] > cosines[1]).all() and (cosines[1] > cosines[2]).all()


def test_blending_a_blend_counts_nothing_twice():
    earlier = blend(with_counts_divided(2))
    np.testing.assert_array_equal(blend(start=earlier).matrix, blend().matrix)


def test_a_word_that_leaves_the_corpus_keeps_its_vector_and_its_original():
    counts = {(a, b): count for a, b, count in PAIRS.rows.tolist() if 1 not in (a, b)}
    first = blend()
    second = blend(MemoryPairs(PAIRS.words, counts), first)
    assert np.array_equal(second[KNOWN[0]], first[KNOWN[0]])
    np.testing.assert_array_equal(blend(start=second).matrix, first.matrix)


def test_a_start_in_capitals_is_matched_with_the_corpus():
    capitals = replace(GENERAL, words=[word.upper() for word in GENERAL.words])
    np.testing.assert_array_equal(rows_of(blend(start=capitals)), rows_of(blend()))


@pytest.mark.parametrize("scale", [1e-3, 5000])
def test_the_scale_of_the_start_is_kept(scale):
    scaled = blend(start=replace(GENERAL, matrix=GENERAL.matrix * np.float32(scale)))
    np.testing.assert_allclose(scaled.matrix / scale, blend().matrix, atol=1e-3)


def test_tag_dimensions_are_appended_and_subwords_go_on_guessing():
    ngrams = np.random.default_rng(1).normal(size=(50, 24)).astype("f")
    start = replace(GENERAL, subwords=Subwords(ngrams, 3, 4))
    narrow, wide = blend(start=start), blend(start=start, tag_dim=6)
    np.testing.assert_array_equal(wide.matrix[:, :24], narrow.matrix)
    assert topic_contrast(wide) > topic_contrast(narrow)
    for word in ("absent", "guessed"):
        np.testing.assert_allclose(wide[word], np.r_[start[word], np.zeros(6)], atol=1e-6)


def test_a_wide_blend_is_refreshed_in_its_own_space_even_after_a_rotation():
    rotation = np.linalg.qr(np.random.default_rng(2).normal(size=(28, 28)))[0].astype("f")
    earlier = rotated(blend(with_counts_divided(2), tag_dim=4), rotation)
    later = blend(start=earlier, seed=1)
    cosines = (normalise_rows(later.matrix) * normalise_rows(earlier.matrix)).sum(axis=1)
    assert cosines.min() > 0.97
    direct = blend(tag_dim=4, seed=1).matrix
    products = later.matrix @ later.matrix.T
    np.testing.assert_allclose(products, direct @ direct.T, atol=0.02 * products.max())


def test_only_a_first_blend_of_a_large_corpus_adds_dimensions_unasked():
    large = CorpusSize(words=30_000, pairs=10_000_000)
    assert default_tag_dim(large, GENERAL) == 300
    assert default_tag_dim(large, blend()) == default_tag_dim(PAIRS.size, GENERAL) == 0


@pytest.mark.parametrize("shared", [1, 2, 3])
def test_a_start_that_shares_few_words_gives_finite_vectors(shared):
    start = GENERAL.take(range(shared + 1))
    vectors = blend(start=start, tag_dim=100)
    assert np.isfinite(vectors.matrix).all()
    assert rows_of(vectors, KNOWN[:shared]).any(axis=1).all()


def test_a_blend_needs_a_start_that_knows_the_corpus():
    with pytest.raises(EmbeddingError, match="needs vectors to start from"):
        blend(start=None)
    with pytest.raises(EmbeddingError, match="know no word of the corpus"):
        blend(start=GENERAL.take([0]))
