"""word2vec: skip-gram with negative sampling, straight from the counts.

The published word2vec gives all words one learning rate, so it needs many epochs for the rare ones
while it draws the frequent ones far more often than they need. By default, a large corpus gives
each word a rate of its own, and is subsampled harder.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.base import Job, SgdTrainer
from embeddings.trainers.counts import LARGE_CORPUS, CorpusSize
from embeddings.trainers.rows import aligned_rows, randomise, remove_padding
from embeddings.trainers.start import StartRows
from embeddings.vectors.table import WordVectors

THESIS_SAMPLE = 1e-4
USUAL_NEGATIVES = 5
NOISE_POWER = 0.75  # noise words are drawn by frequency to this power
# The settings for word rates were chosen on validation classes.
TUNING_CORPUS = CorpusSize(words=30_000, pairs=11_000_000)
PAIRS_TO_SEE_WITH_WORD_RATES = 50_000_000
EXAMPLES_AT_PLAIN_RATE = 300  # a word with this many examples per epoch has the rate 1
MIN_SAMPLE_FACTOR_ON = 0.1
WORD_RATE_LIMITS = 0.1, 6.0
OUTPUT_SPREAD = 20  # with word rates, outputs start this many times as far from zero as inputs


@dataclass(kw_only=True)
class Word2Vec(SgdTrainer):
    """Skip-gram with `negatives` noise words per example and subsampling threshold `sample`.

    Choosing `learning_rate` or `sample` selects the published word2vec, without word rates.
    """

    THESIS: ClassVar[dict[str, Any]] = {
        "epochs": 25,
        "learning_rate": 0.025,
        "sample": THESIS_SAMPLE,
    }
    RUN_SIZE: ClassVar[int] = 32  # see `schedule.Batching` for this and the next
    GROUPS: ClassVar[int] = 8
    PUBLISHED_NOISE_POWER: ClassVar[float] = NOISE_POWER
    PUBLISHED_RATE: ClassVar[float] = 0.025
    RATE_WITH_WORD_RATES: ClassVar[float] = 0.06
    SAMPLE_WITH_WORD_RATES: ClassVar[float] = 1e-5
    PAIRS_TO_SEE: ClassVar[int] = 300_000_000  # sets the automatic number of epochs
    SAMPLE_FACTOR_ON: ClassVar[float] = 1.0  # the most of `sample` that training on uses

    learning_rate: float = 0
    negatives: int = USUAL_NEGATIVES
    sample: float = 0
    word_rates: bool = False

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        if not self.word_rates:
            del settings["word_rates"]  # stored fingerprints of the published model lack this key
        return settings

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        chosen = self.learning_rate > 0 or self.sample > 0
        if not self.word_rates and (chosen or size.pairs < LARGE_CORPUS):
            return self._published_settings(size)
        # A smaller corpus has fewer examples to spare.
        times_smaller = max(TUNING_CORPUS.words / size.words, TUNING_CORPUS.pairs / size.pairs, 1)
        return {
            "epochs": size.epochs_for(PAIRS_TO_SEE_WITH_WORD_RATES, minimum=5, maximum=25),
            "learning_rate": self.RATE_WITH_WORD_RATES,
            "sample": min(self.SAMPLE_WITH_WORD_RATES * times_smaller, 1),
            "word_rates": True,
        }

    def _published_settings(self, size: CorpusSize) -> dict[str, Any]:
        # Among few words each one is frequent, and the usual threshold would drop most pairs.
        sample = min(max(THESIS_SAMPLE, 2 / size.words), 1)
        epochs = size.epochs_for(self.PAIRS_TO_SEE, minimum=5, maximum=25)
        return {"epochs": epochs, "learning_rate": self.PUBLISHED_RATE, "sample": sample}

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        size = job.vocabulary_size
        inputs = randomise(aligned_rows(size, self.dim), self.dim, np.random.default_rng(self.seed))
        start = None if job.start is None else StartRows(job, job.start)
        if start:
            inputs[:, : self.dim] += start.first_rows()
        # Each word has one input row.
        losses = self._train_skipgram(job, inputs, starts=np.arange(size + 1), rows=np.arange(size))
        matrix = remove_padding(inputs, self.dim)
        if start:
            return start.with_other_words(start.limit_steps(matrix)), losses
        return WordVectors(job.pairs.words, matrix), losses

    def _train_skipgram(
        self, job: Job, inputs: Floats, starts: Integers, rows: Integers
    ) -> list[float]:
        """Learn `inputs`, where word `w` is the mean of `rows[starts[w]:starts[w + 1]]`."""
        from embeddings.trainers.epochs import Batch, run_epochs
        from embeddings.trainers.kernels import skipgram
        from embeddings.trainers.kernels.noise import Noise, alias_table
        from embeddings.trainers.schedule import Batching

        sample = self.sample
        if job.start is not None:
            # In a larger corpus, the frequent words have learnt from more examples already.
            factor = max(TUNING_CORPUS.pairs / job.pairs.size.pairs, MIN_SAMPLE_FACTOR_ON)
            sample *= min(factor, self.SAMPLE_FACTOR_ON)
        keep = self._keep_probabilities(job.word_totals, sample)
        power = NOISE_POWER if self.word_rates else self.PUBLISHED_NOISE_POWER
        noise_frequencies = job.word_totals**power
        model = skipgram.Weights(
            inputs,
            self._first_outputs(job),
            starts,
            rows.astype(np.uint32, copy=False),  # spares numba its check for negative indices
            self._rates_of_words(job.word_totals * keep),
        )
        if self.on_torch:
            from embeddings.trainers.gpu import skipgram as gpu

            return gpu.train(self, job, model, keep, noise_frequencies, self.negatives)

        noise_by_group: dict[int, Noise] = {}

        def train_batch(batch: Batch) -> float:
            if batch.group not in noise_by_group:
                words = batch.group_words
                probabilities, table = alias_table(words, noise_frequencies[words])
                draws = self._noise_draws()
                noise_by_group[batch.group] = Noise(probabilities, table, self.negatives, draws)
            noise = noise_by_group[batch.group]
            rates = self.learning_rate * (1 - batch.start), self.learning_rate * (1 - batch.end)
            return skipgram.train_runs(model, batch.runs, noise, rates, batch.seed)

        batching = Batching(self.RUN_SIZE, self.GROUPS, keep, one_epoch=self.epochs == 1)
        return run_epochs(self, job, [model.inputs, model.outputs], train_batch, batching)

    def _noise_draws(self) -> int:
        """One weighted noise word does for all at the usual settings, but overshoots above them."""
        usual_rate = self.RATE_WITH_WORD_RATES if self.word_rates else self.PUBLISHED_RATE
        return 3 if self.learning_rate * self.negatives > usual_rate * USUAL_NEGATIVES else 1

    def _first_outputs(self, job: Job) -> Floats:
        """Zeros as published. Random rows let the inputs learn from the first example."""
        outputs = aligned_rows(job.vocabulary_size, self.dim)
        if self.word_rates and job.start is None:
            randomise(outputs, self.dim, np.random.default_rng([self.seed, 1]))
            outputs *= OUTPUT_SPREAD
        return outputs

    def _rates_of_words(self, examples: Floats) -> Floats:
        """Each word's factor on the learning rate. As in AdaGrad, it falls as 1 / √examples."""
        if not self.word_rates:
            return np.ones(len(examples), np.float32)
        rates = np.sqrt(EXAMPLES_AT_PLAIN_RATE / np.maximum(examples, 1))
        return np.clip(rates, *WORD_RATE_LIMITS).astype(np.float32)

    def _keep_probabilities(self, word_totals: Floats, sample: float) -> Floats:
        """word2vec's subsampling: min(sqrt(r) + r, 1), where r = sample / the word's frequency."""
        ratio = sample * word_totals.sum() / np.maximum(word_totals, 1)
        return np.minimum(np.sqrt(ratio) + ratio, 1).astype(np.float32)
