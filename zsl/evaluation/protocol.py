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
from zsl.models.base import Model, part_of


@dataclass(frozen=True)
class Scores:
    """One evaluation's results. Accuracies are percentages, averaged over classes, then runs."""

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
    known = prototypes.known
    has_images = dataset.samples.can_be_learned  # a row stands in only for a seen class
    if not has_images[unseen].any():
        raise DatasetError("no unseen class has an image, so there is nothing to score")
    if not known[unseen].any():
        raise DatasetError("no unseen class has a prototype: the vectors know none of their words")

    parts = 4 if generalised else 2  # each setting has a search, and then its runs
    training = Training.of(dataset, known)
    chosen, validation_top1 = training.select(model, prototypes, part_of(progress, 0, parts))

    test = dataset.samples.of_classes(unseen)
    seeds = range(model.seed, model.seed + (runs if model.STOCHASTIC else 1))
    by_run = []
    label_pairs: list[Integers] = []
    for run, seed in enumerate(seeds):
        run_progress = part_of(part_of(progress, 1, parts), run, len(seeds))
        fitted = training.fit(replace(chosen, seed=seed, progress=run_progress), prototypes)
        run_accuracies = class_accuracies(
            fitted, test, prototypes.take(unseen), ks=(1, 5), predictions=label_pairs
        )
        by_run.append(run_accuracies)
        run_progress(1)
    accuracies = np.array(by_run)[:, :, has_images[unseen]]  # (runs, ks, classes)
    top1, top5 = accuracies.mean(axis=2).T
    ddof = 1 if len(seeds) > 1 else 0  # a single run has the deviation 0

    generalised_scores = None
    if generalised:
        generalised_scores = evaluate_generalised(
            model, dataset, prototypes, seeds, part_of(progress, 1, 2)
        )

    def named(classes: Integers) -> list[str]:
        return [dataset.ids[number] for number in classes]

    scored = named(unseen[has_images[unseen]])
    return Scores(
        top1=float(top1.mean()),
        top5=float(top5.mean()),
        top1_std=float(top1.std(ddof=ddof)),
        top5_std=float(top5.std(ddof=ddof)),
        top1_runs=top1.tolist(),
        # Classes without a prototype count as wrong, or losing words would raise the figure.
        validation_top1=validation_top1 * len(training.classes) / int(has_images[seen].sum()),
        chosen=chosen.grid_point(),
        per_class_top1=dict(zip(scored, accuracies[:, 0].mean(axis=0).tolist(), strict=True)),
        seen_classes=len(training.classes),
        unseen_classes=len(unseen),
        test_images=len(test),
        unseen_without_prototype=named(unseen[~known[unseen]]),
        unseen_without_images=named(unseen[~has_images[unseen]]),
        seen_without_prototype=named(seen[~known[seen]]),
        seen_without_images=named(seen[~has_images[seen]]),
        predictions=_confusion(label_pairs, named(unseen), test.counts * len(seeds)),
        generalised=generalised_scores,
    )


def _confusion(
    label_pairs: list[Integers], ids: list[str], totals: Integers
) -> dict[str, dict[str, float]]:
    """For each true class, the percentage of its images given each label, commonest first.

    `label_pairs` holds batches of (true, predicted) rows, and `totals` each class's number of rows.
    """
    if not label_pairs:
        return {}
    pairs, counts = np.unique(np.concatenate(label_pairs), axis=0, return_counts=True)
    confusion: dict[str, dict[str, float]] = {}
    for index in np.argsort(-counts, kind="stable"):
        true, predicted = pairs[index]
        percentage = float(100 * counts[index] / totals[true])
        confusion.setdefault(ids[true], {})[ids[predicted]] = percentage
    return confusion
