from dataclasses import replace

import numpy as np
import pytest

from embeddings.errors import EmbeddingError
from embeddings.vectors.alignment import align
from embeddings.vectors.table import Subwords, WordVectors

WORDS = [f"word{number}" for number in range(400)]


def random_rows(count, seed, dim=8):
    return np.random.default_rng(seed).normal(size=(count, dim)).astype(np.float32)


REFERENCE = WordVectors(WORDS, random_rows(400, 0))
TURN = np.linalg.qr(random_rows(8, 1))[0]


def test_a_rotation_is_undone_in_every_row_whatever_the_order_of_words():
    ngrams = random_rows(50, 2)
    originals = random_rows(400, 3)
    turned = WordVectors(WORDS[::-1], REFERENCE.matrix[::-1] @ TURN, Subwords(ngrams @ TURN, 3, 5))
    turned = replace(turned, originals=originals @ TURN)
    alignment = align(turned, REFERENCE)
    assert alignment.cosine_before < 0.5
    assert alignment.cosine_after == pytest.approx(1)
    back = alignment.apply(turned)
    np.testing.assert_allclose(back.matrix[::-1], REFERENCE.matrix, atol=1e-5)
    np.testing.assert_allclose(back.subwords.matrix, ngrams, atol=1e-5)
    np.testing.assert_allclose(back.originals, originals, atol=1e-5)


@pytest.mark.parametrize("has_users", [False, True])
def test_rare_words_do_not_steer_the_rotation(has_users):
    users = np.arange(400) if has_users else None
    rare = slice(0, 200) if has_users else slice(200, 400)
    matrix = REFERENCE.matrix @ TURN
    matrix[rare] = random_rows(200, 4)
    noisy = replace(WordVectors(WORDS, matrix), users=users)
    alignment = align(noisy, replace(REFERENCE, users=users))
    assert alignment.words == 200
    np.testing.assert_allclose(alignment.rotation, TURN.T, atol=1e-5)


def test_impossible_rotations_are_refused():
    with pytest.raises(EmbeddingError, match="6 dimensions cannot be rotated onto ones of 8"):
        align(WordVectors(WORDS, random_rows(400, 0, dim=6)), REFERENCE)
    others = WORDS[:5] + [word.upper() for word in WORDS[5:]]
    with pytest.raises(EmbeddingError, match="share 5 words, and a rotation needs 8"):
        align(WordVectors(others, REFERENCE.matrix), REFERENCE)
