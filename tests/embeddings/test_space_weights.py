import zlib
from itertools import combinations

import numpy as np
import pytest

from embeddings.recipes.best import BestRecipe, choose_weights
from embeddings.recipes.class_vectors import ClassVectors
from embeddings.recipes.lexicon import JoinedLexicon, WordLexicon
from embeddings.vectors.table import WordVectors
from pipeline.classes.descriptions import class_text


def chosen_score(spaces, seed):
    """The score of the weights chosen for these spaces, where any weights score at random."""

    def accuracy(weights):
        used = [pair for pair in zip(spaces, weights, strict=True) if pair[1]]
        return zlib.crc32(repr((seed, used)).encode())

    return accuracy(choose_weights(len(spaces), accuracy))


@pytest.mark.parametrize("seed", range(30))
def test_one_more_space_never_lowers_the_score(seed):
    for size in (1, 2):
        for fewer in combinations("abc", size):
            assert chosen_score("abc", seed) >= chosen_score(fewer, seed)
    assert chosen_score("abcde", seed) >= chosen_score("abcd", seed) >= chosen_score("abc", seed)


WORDS = ["gull", "ivory", "ivorygull", "tern", "auk"]
GENERAL = WordVectors(WORDS[:4], np.eye(4, dtype="f"))
TAGS = WordVectors(WORDS, np.eye(5, dtype="f"), users=np.array([900, 25, 100, 5, 300]))


def lengths_by_space(names, tags=TAGS, **settings):
    lexicon = JoinedLexicon([WordLexicon(GENERAL), WordLexicon(tags)])
    classes = ClassVectors(lexicon, [class_text(name.split(",")) for name in names])
    prototypes = BestRecipe(("best",), **settings).transform(classes)
    return [np.linalg.norm(part, axis=1) for part in np.split(prototypes, [4], axis=1)]


def test_a_space_counts_by_the_users_of_the_most_used_name():
    general, tags = lengths_by_space(["gull", "ivory gull", "gull ivory", "tern", "tern,gull"])
    np.testing.assert_allclose(tags / general, [0.9, 0.5, 0.2, 5 / 105, 0.9], rtol=1e-5)


def test_a_blend_and_earlier_revisions_are_not_weighed_by_users():
    blend = WordVectors(WORDS, TAGS.matrix, users=TAGS.users, originals=TAGS.matrix)
    np.testing.assert_allclose(*lengths_by_space(["tern"], blend.select("tern".__eq__)))
    np.testing.assert_allclose(*lengths_by_space(["tern"], revision=2))


def test_a_space_of_weight_0_serves_only_the_classes_that_no_other_knows():
    general, tags = lengths_by_space(["gull", "auk"], weights=(1.0, 0.0))
    np.testing.assert_allclose([general, tags], [[1, 0], [0, 1]], rtol=1e-6)
