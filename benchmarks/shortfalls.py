"""Whether the protocol or the features keep sse and the triplet model under their quoted figures.

CUB with its attributes, and one seed. ridge-s2v is the control: it has a closed form, so neither a
mistake in training nor a poor choice among many settings can explain its own shortfall.
"""

from collections.abc import Callable
from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import DATA, parser_for
from pipeline.results import format_table
from pipeline.store import open_store
from pipeline.zeroshot.benchmarks import Xlsa17Benchmark
from zsl.arrays import Floats, power_normalise
from zsl.datasets.dataset import Dataset
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.evaluation.accuracy import class_accuracies
from zsl.evaluation.protocol import evaluate
from zsl.evaluation.training import Training
from zsl.models import MODELS
from zsl.models.base import Model
from zsl.models.network_model import FeatureSpace

NAMES = ["ridge-s2v", "sse", "triplet-theta-phi"]


def highest_on_test(model: Model, dataset: Dataset, prototypes: Prototypes) -> float:
    """The most that any way of choosing from the grid could reach. It is no fair score."""
    training = Training.of(dataset, prototypes.known)
    test, unseen = dataset.samples.of_classes(dataset.unseen), prototypes.take(dataset.unseen)
    candidates = model.sweep(training.samples, prototypes.take(training.classes))
    return max(float(class_accuracies(each, test, unseen).mean()) for each in candidates)


def transformed(dataset: Dataset, transform: Callable[[Floats], Floats]) -> Dataset:
    features, labels = dataset.samples.batch(slice(None))
    samples = Samples(transform(features), np.arange(len(labels)), labels, len(dataset.ids))
    return replace(dataset, samples=samples, seen_test=None)


def main() -> None:
    parser_for(__doc__).parse_args()
    with TemporaryDirectory() as store:
        cub = Xlsa17Benchmark(DATA / "cub", open_store(store))
        dataset = cub.load()
        prototypes = cub.prototypes(None).normalised().of(dataset.ids)
        seen_samples = dataset.samples.of_classes(dataset.seen)
        space = FeatureSpace.fit(seen_samples, prototypes.take(dataset.seen))
        versions = {
            "as given": dataset,
            "square roots": transformed(dataset, power_normalise),
            "roots, whitened": transformed(dataset, space.features),
        }
        table = [["", *versions, "as given, highest on test"]]
        for name in NAMES:
            model = MODELS[name]()
            top1s = [evaluate(model, each, prototypes, runs=1).top1 for each in versions.values()]
            top1s.append(highest_on_test(model, dataset, prototypes))
            table.append([name, *(f"{top1:.1f}" for top1 in top1s)])
    print(format_table(table))


if __name__ == "__main__":
    main()
