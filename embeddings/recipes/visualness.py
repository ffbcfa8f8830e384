"""How visual a word is (thesis 3.5, 3.6): a visual word's images look alike."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np

from embeddings.arrays import Floats

MAX_IMAGES = 100  # per word
MIN_IMAGES = 5  # a word with fewer gets no score


def visualness_of(features: Floats) -> float:
    """Minus the mean distance of a word's images from their centre."""
    return -float(np.linalg.norm(features - features.mean(axis=0), axis=1).mean())


@dataclass(frozen=True)
class Visualness:
    """The visualness scores of the words that were measured."""

    measured: Mapping[str, float]

    @cached_property
    def neutral(self) -> float:
        """The score given to a word that was not measured: the median of the others."""
        return median(self.measured.values()) if self.measured else 0.0

    def of(self, words: Iterable[str]) -> Floats:
        """Each word's score, measured or neutral."""
        return np.array([self.measured.get(word, self.neutral) for word in words])
