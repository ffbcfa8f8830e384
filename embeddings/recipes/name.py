"""Prototypes from class names: words are averaged per synonym, then the synonyms."""

from collections.abc import Sequence

import numpy as np

from embeddings.arrays import Floats
from embeddings.recipes.base import ClassText, Coverage, Embedded, Phrase, Recipe


class NameRecipe(Recipe):
    def transform(self, classes: Sequence[ClassText]) -> list[Embedded]:
        return [self._embed(text) for text in classes]

    def _embed(self, text: ClassText) -> Embedded:
        vectors = self.vectors_
        known = any(form in vectors for form in text.forms)
        missing = dict.fromkeys(
            word
            for phrase in text.synonyms
            for word in phrase.words
            if word not in vectors and phrase.joined not in vectors
        )
        synonyms = [v for phrase in text.synonyms if (v := self._phrase(phrase)) is not None]
        if not synonyms:
            return Embedded(np.zeros(vectors.dim, np.float32), Coverage.UNKNOWN, tuple(missing))
        coverage = (
            Coverage.GUESSED if not known else Coverage.PARTIAL if missing else Coverage.KNOWN
        )
        return Embedded(np.mean(synonyms, axis=0), coverage, tuple(missing))

    def _phrase(self, phrase: Phrase) -> Floats | None:
        vectors = self.vectors_
        found = (vectors[w] if w in vectors else vectors.guess(w) for w in phrase.words)
        words = [vector for vector in found if vector is not None]
        forms = [np.mean(words, axis=0)] if words else []
        if phrase.joined in vectors:
            forms.append(vectors[phrase.joined])
        return np.mean(forms, axis=0) if forms else None
