"""A corpus's keywords, with their text vectors and their counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.classes.wordnet import WordNet
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.keywords.vocabulary import Vocabulary, choose_keywords, pairs_between
from pipeline.labelling.texts import encode_texts
from pipeline.pairs.files import StoredPairs
from pipeline.prototypes.lookup import Encoder
from pipeline.release.files import KEYWORDS
from pipeline.store.artifact import Artifact
from pipeline.store.local import Store


@dataclass(frozen=True)
class KeywordsStage(Stage):
    """Writes the `Vocabulary` of some pair counts."""

    KIND = "keywords"
    REVISION = 1

    pairs: Artifact
    encoder: Encoder
    wordnet: WordNet
    store: Store  # whose cache spares encoding the words of earlier counts again

    def __post_init__(self) -> None:
        # Only counts of users can show that a pair is not one person's.
        if not self.pairs.manifest.settings.get("user_filter"):
            raise InputError("keywords need the pairs of tags, counted with `user_filter`")

    def settings(self) -> dict[str, Any]:
        return {"model": self.encoder.model}

    def inputs(self) -> dict[str, str]:
        return {"pairs": self.pairs.checksum, "encoder": self.encoder.checksum}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        counts = StoredPairs(self.pairs)
        keywords = choose_keywords(counts, self.wordnet)
        words = [keyword.text for keyword in keywords]
        users = np.array([keyword.users for keyword in keywords])
        pairs = pairs_between(keywords, counts)
        threads = work.resources.threads
        vectors = encode_texts(self.encoder, words, self.store, threads, work.progress)
        Vocabulary(words, users, pairs, vectors, self.encoder.model).save(work.out / KEYWORDS)
        outcome.facts |= {"keywords": len(words), "pairs": int(np.count_nonzero(pairs)) // 2}
