import numpy as np

from zsl.datasets.dataset import Dataset
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples


def planted(noise=0.3):
    """Features are a linear picture of the prototypes; classes differ in size."""
    rng = np.random.default_rng(0)
    prototypes = Prototypes(
        [f"c{n}" for n in range(70)], rng.normal(size=(70, 8)).astype("f4")
    ).normalised()
    labels = np.repeat(np.arange(70), rng.integers(3, 12, 70))
    features = prototypes.vectors[labels] @ rng.normal(size=(8, 20)) + rng.normal(
        0, noise, (len(labels), 20)
    )
    samples = Samples(features, np.arange(len(labels)), labels, 70)
    return Dataset(
        prototypes.ids, samples, np.arange(60), np.arange(60, 70), np.arange(0)
    ), prototypes


def planted_for(model, noise=0.3):
    """Attributes are a prototype's positive and negative parts."""
    dataset, prototypes = planted(noise)
    if model.ATTRIBUTES_ONLY:
        parts = np.maximum(np.c_[prototypes.vectors, -prototypes.vectors], 0)
        prototypes = Prototypes(prototypes.ids, parts)
    if model.SHARED_SPACE_ONLY:
        means = dataset.samples.class_sums / dataset.samples.counts[:, None]
        prototypes = Prototypes(prototypes.ids, means.astype("f4"))
    return dataset, prototypes


class DotProduct:
    def scorer(self, prototypes):
        return lambda features: features @ prototypes.vectors.T
