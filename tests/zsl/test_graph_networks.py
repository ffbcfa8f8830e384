from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.zsl.planted import planted
from zsl.arrays import normalise_rows, power_normalise
from zsl.datasets import samples as samples_module
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.errors import DatasetError, ModelError
from zsl.evaluation.accuracy import class_accuracies
from zsl.models import MODELS, class_graph
from zsl.models.class_graph import ClassGraph, row_means
from zsl.models.graph_layers import Dropout, Propagation
from zsl.models.graph_networks import SeenRows

NAMES = ["gcnz", "adgpm"]
CPU = torch.device("cpu")
# The nodes are cat, dog, trout, mammal and animal, in that order.
ANIMALS = Prototypes(
    ["cat", "dog", "trout"],
    np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1]], "f4"),
    lineages=[("cat", "mammal", "animal"), ("dog", "mammal", "animal"), ("trout", "animal")],
)
NODE_VECTORS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1 / 2, 1 / 2, 0], [1 / 3] * 3])
INPUTS = np.array([[2, -1, -1], [-1, 2, -1], [-1, -1, 2], [0.5, 0.5, -1], [0, 0, 0]]) / 6**0.5


def graph_of(*lineages, vectors=None):
    vectors = np.eye(len(lineages)) if vectors is None else np.array(vectors, float)
    return ClassGraph.of(Prototypes(range(len(lineages)), vectors, lineages=lineages))


def leaky(values):
    return np.where(values > 0, values, 0.2 * values)


def fitted_on_animals(name, learned, **settings):
    samples = Samples(np.eye(3), np.arange(3), np.arange(3), 3)
    model = MODELS[name](steps=1, **settings).fit(samples, ANIMALS)
    return model.with_learned(model.learned() | learned)


def families():
    """Twelve families of six classes. Only the family decides the looks; prototypes are noise."""
    rng = np.random.default_rng(0)
    family = np.tile(np.arange(12), 6)
    lineages = [(f"c{number}", f"f{each}", "root") for number, each in enumerate(family)]
    ids = [lineage[0] for lineage in lineages]
    prototypes = Prototypes(ids, rng.normal(size=(72, 32)).astype("f4"), lineages=lineages)
    labels = np.repeat(np.arange(72), 4)
    features = rng.normal(size=(12, 20))[family[labels]] + rng.normal(0, 0.3, (len(labels), 20))
    return Samples(features, np.arange(len(labels)), labels, 72), prototypes.normalised()


def test_lineages_join_into_one_tree():
    graph = ClassGraph.of(ANIMALS)
    assert graph.parents.tolist() == [3, 3, 4, 4, -1]
    np.testing.assert_allclose(graph.node_vectors(), NODE_VECTORS)


def test_a_class_may_be_the_parent_of_another():
    graph = graph_of(("pug", "dog", "animal"), ("dog", "animal"))
    assert graph.parents.tolist() == [1, 2, -1]
    assert graph.node_vectors().tolist() == [[1, 0], [0, 1], [0.5, 0.5]]


def test_two_classes_of_one_synset_are_siblings():
    assert graph_of(("dog", "animal"), ("dog", "animal")).parents.tolist() == [2, 2, -1]


def test_lineages_that_disagree_make_no_loop():
    assert graph_of(("a", "b"), ("b", "a")).parents.tolist() == [1, -1]


def test_classes_without_a_lineage_are_clustered():
    graph = graph_of((), (), ("cat", "animal"), (), (), vectors=[[0], [10], [5], [1], [12]])
    assert graph.parents.tolist() == [6, 7, 5, 6, 7, -1, 8, 8, -1]


def test_too_many_classes_to_cluster_are_refused(monkeypatch):
    monkeypatch.setattr(class_graph, "MAX_CLUSTERED", 2)
    with pytest.raises(DatasetError, match="3 have no place in a hierarchy"):
        graph_of((), (), ())


def test_the_farthest_distance_takes_all_greater_ones():
    itself, parents, others = graph_of(tuple("abcd")).ancestors(farthest=2)
    assert itself.toarray().tolist() == np.eye(4).tolist()
    assert parents.toarray().tolist() == np.eye(4, k=1).tolist()
    assert row_means(others).toarray()[:2].tolist() == [[0, 0, 0.5, 0.5], [0, 0, 0, 1]]


def test_propagation_and_the_gradient_of_its_shares():
    by_distance = ClassGraph.of(ANIMALS).ancestors(farthest=2)
    shares = torch.tensor([0.5, 0.3, 0.2], requires_grad=True)
    values = torch.tensor([[1.0], [2], [3], [10], [100]])
    result = Propagation(by_distance, CPU)(values, shares)
    assert result[:, 0].tolist() == pytest.approx([23.5, 24, 31.5, 35, 50])
    result[0, 0].backward()
    assert shares.grad.tolist() == [1, 10, 100]


def test_gcnz_follows_its_equation():
    # With their links to themselves, the nodes have 2, 2, 2, 4 and 3 links.
    a, b, c = 8**-0.5, 6**-0.5, 12**-0.5
    adjacency = np.array(
        [
            [1 / 2, 0, 0, a, 0],
            [0, 1 / 2, 0, a, 0],
            [0, 0, 1 / 2, 0, b],
            [a, a, 0, 1 / 4, c],
            [0, 0, b, c, 1 / 3],
        ]
    )
    first, second, third = np.random.default_rng(0).normal(size=(3, 3, 3))
    learned = {"layer0_": first, "layer1_": second, "layer2_": third}
    hidden = leaky(adjacency @ leaky(adjacency @ INPUTS @ first) @ second)
    expected = normalise_rows(adjacency @ hidden @ third)[:3]
    found = fitted_on_animals("gcnz", learned, layers=3).predicted_rows(ANIMALS)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_adgpm_follows_its_equation():
    shares = np.array([[0.4, 0.3, 0.2, 0.06, 0.04], [0.5, 0.25, 0.15, 0.07, 0.03]])
    from_descendants = np.array(
        [
            [0.4, 0, 0, 0, 0],
            [0, 0.4, 0, 0, 0],
            [0, 0, 0.4, 0, 0],
            [0.3 / 2, 0.3 / 2, 0, 0.4, 0],
            [0.2 / 2, 0.2 / 2, 0.3 / 2, 0.3 / 2, 0.4],
        ]
    )
    from_ancestors = np.array(
        [[0.5, 0, 0, 0.25, 0.15], [0, 0.5, 0, 0.25, 0.15], [0, 0, 0.5, 0, 0.25]]
    )
    first, second = np.random.default_rng(0).normal(size=(2, 3, 3))
    attention = np.log(shares) / MODELS["adgpm"].ATTENTION_GAIN
    learned = {"layer0_": first, "layer1_": second, "attention_": attention}
    expected = normalise_rows(from_ancestors @ leaky(from_descendants @ INPUTS @ first) @ second)
    found = fitted_on_animals("adgpm", learned).predicted_rows(ANIMALS)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_dropout_keeps_the_mean():
    dropped = Dropout(0.25, np.random.default_rng(0))(torch.ones(100, 100))
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.02)
    assert dropped.mean() == pytest.approx(1, abs=0.03)


def test_the_seen_rows_classify_their_classes_whatever_the_batches(monkeypatch):
    samples = planted()[0].samples
    features, labels = samples.batch(slice(None))

    def scores():
        fitted = SeenRows.fit(samples)
        return (power_normalise(features) - fitted.centre) @ (fitted.rows @ fitted.projection).T

    at_once = scores()
    assert (at_once.argmax(axis=1) == labels).mean() > 0.9
    monkeypatch.setattr(samples_module, "BATCH_SIZE", 50)
    np.testing.assert_allclose(scores(), at_once, atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_the_hierarchy_tells_what_the_prototypes_do_not(name, device):
    samples, prototypes = families()
    seen, unseen = np.arange(60), np.arange(60, 72)

    def top1(prototypes):
        model = MODELS[name](steps=50, device=device)
        model.fit(samples.of_classes(seen), prototypes.take(seen))
        return class_accuracies(model, samples.of_classes(unseen), prototypes.take(unseen)).mean()

    assert top1(prototypes) > 85
    assert top1(replace(prototypes, lineages=None)) < 30  # chance is 8


def test_attention_moves_to_the_distance_that_matters():
    model = MODELS["adgpm"](steps=50).fit(*families())
    assert model.attention_[1].argmax() == 1  # the parent


@pytest.mark.parametrize("name", NAMES)
def test_a_seen_class_is_one_node_whether_or_not_it_is_asked_for(name):
    samples, prototypes = families()
    seen, unseen = np.arange(60), np.arange(60, 72)
    model = MODELS[name](steps=3).fit(samples.of_classes(seen), prototypes.take(seen))
    alone = model.predicted_rows(prototypes.take(unseen))
    np.testing.assert_allclose(model.predicted_rows(prototypes)[unseen], alone, atol=1e-5)
    same_ids_as_seen = replace(prototypes.take(unseen), ids=prototypes.ids[:12])
    np.testing.assert_allclose(model.predicted_rows(same_ids_as_seen), alone, atol=1e-5)


def test_a_model_that_was_fitted_without_a_hierarchy_uses_none():
    samples, prototypes = families()
    bare = replace(prototypes, lineages=None)
    model = MODELS["adgpm"](steps=3).fit(samples, bare)
    np.testing.assert_array_equal(model.predicted_rows(prototypes), model.predicted_rows(bare))


@pytest.mark.parametrize("name", NAMES)
def test_progress_and_a_loss_that_is_not_finite(name):
    samples, prototypes = families()
    shares = []
    MODELS[name](steps=4, progress=shares.append).fit(samples, prototypes)
    assert shares == [0.25, 0.5, 0.75, 1]
    prototypes.vectors[0, 0] = np.nan
    with pytest.raises(ModelError, match="became nan"):
        MODELS[name](steps=4).fit(samples, prototypes)
