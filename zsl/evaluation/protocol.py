"""The zero-shot protocol: choose on held-out seen classes, refit on all of them, test on unseen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from zsl.arrays import Integers
from zsl.datasets.dataset import Dataset
from zsl.datasets.prototypes import Prototypes
from zsl.errors import DatasetError
from zsl.evaluation.accuracy import class_accuracies
from zsl.evaluation.generalised import evaluate_generalised
from zsl.evaluation.training import Training
from zsl.models.base import Model


@dataclass(frozen=True)
class Scores:
    """Accuracies are percentages, averaged over classes and then over runs."""

    top1: float
    top5: float
    top1_std: float
    top5_std: float
    top1_runs: list[float]
    validation_top1: float
    chosen: dict[str, float]
    per_class_top1: dict[str, float]
    seen_classes: int
    unseen_classes: int
    test_images: int
    unseen_without_prototype: list[str]
    unseen_without_images: list[str]
    seen_without_prototype: list[str]
    seen_without_images: list[str]
    predictions: dict[str, dict[str, float]]  # by class: the % of its images given each label
    generalised: dict[str, Any] | None


def evaluate(
    model: Model,
    dataset: Dataset,
    prototypes: Prototypes,
    runs: int = 5,
    progress: Callable[[float], None] = lambda share: None,
    generalised: bool = False,
) -> Scores:
    """Score `model`; a stochastic one is refitted with `runs` seeds, counting up from its own."""
    prototypes = prototypes.of(dataset.ids)
    seen, unseen = dataset.seen, dataset.unseen
    known, pictured = prototypes.known, dataset.samples.counts > 0
    if not pictured[unseen].any():
        raise DatasetError("no unseen class has an image, so there is nothing to score")
    if not known[unseen].any():
        raise DatasetError("no unseen class has a prototype: the vectors know none of their words")

    training = Training.of(dataset, known)
    chosen, validation_top1 = training.select(model, prototypes, lambda share: progress(share / 2))

    test = dataset.samples.of_classes(unseen)
    seeds = range(model.seed, model.seed + (runs if model.STOCHASTIC else 1))
    results, labelled = [], list[Integers]()
    for seed in seeds:
        fitted = training.fit(replace(chosen, seed=seed), prototypes)
        results.append(class_accuracies(fitted, test, prototypes.take(unseen), (1, 5), labelled))
        progress((1 + len(results) / len(seeds)) / 2)
    accuracies = np.array(results)[:, :, pictured[unseen]]  # run, k, class
    top1, top5 = accuracies.mean(axis=2).T

    def named(classes: Integers) -> list[str]:
        return [dataset.ids[number] for number in classes]

    scored = named(unseen[pictured[unseen]])
    predictions: dict[str, dict[str, float]] = {}
    cells, counts = np.unique(
        np.concatenate(labelled or [np.empty((0, 2), int)]), axis=0, return_counts=True
    )
    for at in np.argsort(-counts, kind="stable"):
        true, predicted = named(unseen[cells[at]])
        share = 100 * counts[at] / (test.counts[cells[at, 0]] * len(seeds))
        predictions.setdefault(true, {})[predicted] = float(share)
    return Scores(
        top1=float(top1.mean()),
        top5=float(top5.mean()),
        top1_std=float(top1.std(ddof=len(seeds) > 1)),
        top5_std=float(top5.std(ddof=len(seeds) > 1)),
        top1_runs=top1.tolist(),
        # Classes without a prototype count as wrong, or losing words would raise the figure.
        validation_top1=validation_top1 * len(training.classes) / int(pictured[seen].sum()),
        chosen={name: getattr(chosen, name) for name in chosen.GRID},
        per_class_top1=dict(zip(scored, accuracies[:, 0].mean(axis=0).tolist(), strict=True)),
        seen_classes=len(training.classes),
        unseen_classes=len(unseen),
        test_images=len(test),
        unseen_without_prototype=named(unseen[~known[unseen]]),
        unseen_without_images=named(unseen[~pictured[unseen]]),
        seen_without_prototype=named(seen[~known[seen]]),
        seen_without_images=named(seen[~pictured[seen]]),
        predictions=predictions,
        generalised=evaluate_generalised(model, dataset, prototypes, seeds)
        if generalised
        else None,
    )
