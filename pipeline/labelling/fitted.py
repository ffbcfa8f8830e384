"""Labelling with a fitted model, whose scores become confidences by temperature scaling."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pipeline.classes.class_list import ClassEntry
from pipeline.engine.stage import Outcome, Reporter
from pipeline.errors import InputError
from pipeline.labelling.labels import Labels, best_labels
from pipeline.labelling.saved import FittedModel
from pipeline.prototypes.lookup import VectorSource
from pipeline.prototypes.texts import ClassTexts
from pipeline.zeroshot.hierarchy import Hierarchy
from zsl.arrays import Floats, Integers
from zsl.datasets.dataset import FeatureFile, stack_features
from zsl.datasets.samples import Samples
from zsl.errors import quote_first_few
from zsl.evaluation.training import MIN_CLASSES_PER_SIDE

SEARCH_WIDTH = 10  # in natural logarithms, either side of the scores' own spread
MIN_CLASSES_TO_ESTIMATE = 4 * MIN_CLASSES_PER_SIDE


def confidences(scores: Floats, temperature: float) -> Floats:
    """The probability of each class, from scores whose last axis is the classes."""
    return np.exp(_log_confidences(scores, temperature))


def fit_temperature(folds: Sequence[tuple[Floats, Integers]]) -> float:
    """The temperature with the least cross-entropy. A fold is its scores and its true columns."""
    from scipy.optimize import minimize_scalar

    images = sum(len(labels) for _, labels in folds)
    # Platt's smoothing: without it, a few images that are all right would give certainty.
    smoothing = 1 / (images + 2)

    def loss(log_temperature: float) -> float:
        total = 0.0
        for scores, labels in folds:
            logs = _log_confidences(scores, np.exp(log_temperature))
            total -= (1 - smoothing) * logs[np.arange(len(labels)), labels].sum()
            total -= smoothing * logs.mean(axis=1).sum()
        return total / images

    spread = float(np.mean([scores.std(axis=1).mean() for scores, _ in folds]))
    middle = np.log(spread or 1)
    bounds = (middle - SEARCH_WIDTH, middle + SEARCH_WIDTH)
    return float(np.exp(minimize_scalar(loss, bounds=bounds, method="bounded").x))


def _log_confidences(scores: Floats, temperature: float) -> Floats:
    from scipy.special import log_softmax

    logs: Floats = log_softmax(scores.astype(np.float64) / temperature, axis=-1)
    return logs


@dataclass(frozen=True)
class FittedLabeller:
    """Labels features against any class list, with a model and vectors that are loaded once."""

    fitted: FittedModel
    vectors: VectorSource  # in the space that the model was fitted in
    wordnet: Path | None = None
    reporter: Reporter = field(default_factory=Reporter)

    def label(self, features: FeatureFile, classes: Sequence[ClassEntry], top: int = 5) -> Labels:
        """Label each image with the classes that have a prototype."""
        fitted = self.fitted
        texts = ClassTexts.of(classes, fitted.recipe, self.wordnet)
        embedded = texts.embedded(self.vectors)
        # A seen class may be a new one's parent, and helps to choose among its senses.
        among = {entry.id: entry for entry in [*fitted.seen, *classes]}
        hierarchy = Hierarchy.for_model(fitted.name, classes, self.wordnet, [*among.values()])
        outcome = Outcome(names=texts.gaps(embedded, fitted.recipe))
        hierarchy.report(outcome)
        for message, names in outcome.names.items():
            self.reporter.warn(f"{message} ({len(names):,}): {quote_first_few(names)}")

        prototypes = hierarchy.added_to(embedded.prototypes(fitted.recipe))
        known = np.flatnonzero(prototypes.known)
        scorer = fitted.model.scorer(prototypes.take(known).normalised())
        candidates = [classes[row] for row in known.tolist()]
        temperature = None if why_no_confidence(fitted, classes) else fitted.temperature
        count = len(features.labels)
        # The true classes are unknown, so all images are put in one.
        matrix = stack_features({Path("the features"): features})
        ranked = []
        for batch, _ in Samples(matrix, np.arange(count), np.zeros(count, int), 1).batches():
            for scores in scorer(batch):
                probabilities = confidences(scores, temperature) if temperature else None
                ranked.append(best_labels(candidates, scores, probabilities, top))
        return Labels(features.names, ranked, candidates, {}, top)


def why_no_confidence(fitted: FittedModel, classes: Sequence[ClassEntry]) -> str | None:
    """Why a confidence among these classes would not be calibrated, if it would not."""
    seen_names = set().union(*map(_names, fitted.seen))
    seen = [entry.label for entry in classes if _names(entry) & seen_names]
    if not fitted.model.HAS_CONFIDENCE:
        return f"the scores of {fitted.name} cannot be calibrated; fit another model"
    if fitted.temperature is None:
        return f"fit it again, on {MIN_CLASSES_TO_ESTIMATE} classes or more"
    if seen:
        return f"it was fitted on {quote_first_few(seen)}, and is calibrated only for new classes"
    return None


def with_seen_classes(fitted: FittedModel, classes: Sequence[ClassEntry]) -> list[ClassEntry]:
    """Add the seen classes to a list, unless it gives their ids to others by counting from 0."""
    listed = {entry.id: entry for entry in classes}
    for entry in fitted.seen:
        if entry.id in listed and _names(entry).isdisjoint(_names(listed[entry.id])):
            raise InputError(
                f"the id {entry.id!r} is that of the seen class {entry.synonyms[0]!r}, and the "
                f"list gives it to {listed[entry.id].synonyms[0]!r}; with `include_seen`, give the "
                "listed classes ids of their own"
            )
    return list(({entry.id: entry for entry in fitted.seen} | listed).values())


def _names(entry: ClassEntry) -> set[str]:
    return {name.replace("_", " ").casefold() for name in entry.synonyms}
