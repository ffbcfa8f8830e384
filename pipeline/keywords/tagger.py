"""Scoring a vocabulary for one photo at a time, so that no photo's keywords depend on another."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from pipeline.corpus.words import joined, tag_words
from pipeline.keywords.tags import Tag
from pipeline.keywords.vocabulary import Vocabulary
from zsl.arrays import Floats, normalise_rows
from zsl.datasets.npz import read_npz
from zsl.from_names.image_text import sigmoid

WEIGHTS = Path(__file__).with_name("weights.npz")  # written by benchmarks/keywords.py
RIDGE = 2
COMMON_WORDS = 20  # their users stand for the size of the corpus
SYNONYM_COSINE = 0.82
PLURALS = (("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"))


@dataclass(frozen=True)
class Weights:
    """What was fitted on tagged photos for the default image-text model. It suits any corpus."""

    image_mean: Floats
    text_mean: Floats
    visualness: Floats  # the direction, among text vectors, of words for what can be seen
    # The weights of the rows of `Tagger.evidence`, by what is known of a photo.
    photo: Floats
    given: Floats
    both: Floats

    @classmethod
    def load(cls) -> Self:
        """The weights that come with tagvec."""
        names = [each.name for each in fields(cls)]
        arrays = read_npz(WEIGHTS, *names)
        return cls(*(arrays[name] for name in names))


class Tagger:
    """Suggests keywords from a photo's features, from the tags that it has, or from both."""

    def __init__(self, vocabulary: Vocabulary, weights: Weights | None = None) -> None:
        self.vocabulary = vocabulary
        self.weights = weights or Weights.load()
        self._texts = vocabulary.vectors - self.weights.text_mean
        self.directions = normalise_rows(self._texts)
        self._forms = [_singular_forms(joined(word)) for word in vocabulary.words]
        self._number_of = {joined(word): number for number, word in enumerate(vocabulary.words)}
        # A plural's vector lies apart, so `planes` is compared with `aeroplane` through `plane`.
        singulars = [min(forms & self._number_of.keys(), key=len) for forms in self._forms]
        self._meanings = self.directions[[self._number_of[word] for word in singulars]]
        self._use = vocabulary.users / vocabulary.users[:COMMON_WORDS].mean()
        self._visualness = self.directions @ self.weights.visualness

    def known(self, tags: Sequence[str]) -> list[int]:
        """The numbers of these tags in the vocabulary, or else of their words."""
        numbers = []
        for tag in tags:
            whole = self._numbers(joined(tag))
            numbers += whole or [each for word in tag_words(tag) for each in self._numbers(word)]
        return sorted(set(numbers))

    def _numbers(self, word: str) -> list[int]:
        """The number of the word, or else of its singular, if there is one."""
        forms = sorted(_singular_forms(word) & self._number_of.keys(), key=len)
        return [self._number_of[form] for form in forms[-1:]]

    def suggest(
        self, photo: Floats | None, given: Sequence[str], top: int, min_confidence: float = 0
    ) -> list[Tag]:
        """The likeliest keywords that repeat neither each other nor the given tags."""
        known = self.known(given)
        weights = self.weights.photo
        if known:
            weights = self.weights.given if photo is None else self.weights.both
        logits = weights @ self.evidence(photo, known)
        chances = sigmoid(logits)
        taken = list(known)
        forms = {form for tag in given for form in _singular_forms(joined(tag))}
        tags: list[Tag] = []
        for number in np.argsort(-logits, kind="stable").tolist():
            if len(tags) == top or chances[number] < min_confidence:
                break
            cosines = self._meanings[taken] @ self._meanings[number]
            if forms & self._forms[number] or (cosines >= SYNONYM_COSINE).any():
                continue
            taken.append(number)
            forms |= self._forms[number]
            tags.append(Tag(self.vocabulary.words[number], round(float(chances[number]), 4)))
        return tags

    def evidence(self, photo: Floats | None, known: Sequence[int]) -> Floats:
        """What speaks for each keyword: a row for each kind of evidence."""
        rows = [np.ones(len(self._use)), np.log(self._use), self._visualness]
        if photo is not None:
            centred = normalise_rows(photo) - self.weights.image_mean
            rows.append(100 * (self._texts @ centred))
            rows.append(100 * (self._in_company @ normalise_rows(centred)))
        if known:
            together = self.vocabulary.pairs[list(known)] / self.vocabulary.users[list(known), None]
            rows.append(np.log(together.mean(axis=0) + 0.01 * self._use))
            rows.append((self.directions[list(known)] @ self.directions.T).max(axis=0))
        return np.array(rows)

    @cached_property
    def _in_company(self) -> Floats:
        """For each keyword, the direction of the photos that carry it, going by the pairs.

        A photo's vector is taken for the sum of its keywords' vectors, plus noise. The pairs tell
        how keywords vary together, and so give the best linear estimate of each from that sum.
        """
        users = self.vocabulary.users.astype(np.float32)
        covariance = self.vocabulary.pairs.astype(np.float32) + np.diag(users)
        totals = covariance.sum(axis=1)
        covariance -= np.outer(totals, totals / totals.sum())
        scale = users[:, None] ** -0.25  # so that the commonest words do not decide everything
        with_photo = scale * (covariance @ (scale * self._texts))
        variances, axes = np.linalg.eigh(self._texts.T @ with_photo)
        variances = variances.clip(1e-9)
        return normalise_rows(with_photo @ (axes / (variances + RIDGE * variances.mean())) @ axes.T)


def _singular_forms(word: str) -> set[str]:
    """The word, and what it may be the English plural of."""
    forms = {word}
    for plural, singular in PLURALS:
        if word.endswith(plural) and not word.endswith("ss") and len(word) > len(plural) + 1:
            forms.add(word.removesuffix(plural) + singular)
    return forms
