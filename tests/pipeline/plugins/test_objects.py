"""Plug-ins that are handed over as objects: their names, their runs and their contract."""

import numpy as np
import pytest

import tagvec
from pipeline.plugins.loading import name_of
from pipeline.plugins.models import checked_model_name, model_class
from pipeline.plugins.runs import start_run
from tagvec.testing import check_model
from tests.pipeline.plugins.conftest import GUIDES_CODE
from zsl.models import MODELS

CELL = f"""{GUIDES_CODE}
SCALE = 2
TABLE = np.ones(3)
NearestMean.table = None
def helper(x): return x + 1
class Mine(NearestMean):
    def scores(self, *arrays):
        return [helper(row) * SCALE * TABLE[0] for row in super().scores(*arrays)]
"""


def in_a_notebook(cell, name="Mine"):
    """The class that a cell defines, which has no file."""
    variables = {"__name__": "__main__"}
    exec(cell, variables)
    return variables[name]


def test_each_call_runs_a_notebooks_class_as_it_now_is(inputs):
    model = in_a_notebook(CELL)
    data = {"features": "features.npz", "classes": "classes.tsv", "prototypes": "prototypes.npz"}
    assert tagvec.evaluate(model=model, **data).top1 > 50
    model.scores.__globals__["SCALE"] = -2
    assert tagvec.evaluate(model=model, **data).top1 < 50


def test_classes_of_one_name_are_told_apart_within_a_run():
    first, second = in_a_notebook(CELL), in_a_notebook(CELL)
    start_run()
    assert name_of(first) == name_of(first) != name_of(second)


def test_instances_that_differ_have_different_names_and_keep_their_settings():
    model = in_a_notebook(CELL)
    long = np.zeros(9999)
    instances = [model(penalty=1), model(penalty=2), model(table=long), model(table=long + 1)]
    names = [name_of(each) for each in instances]
    assert len(set(names)) == 4
    assert names[1].startswith("__main__:Mine(penalty=2)")
    assert model_class(checked_model_name(names[1])).GRID == {"penalty": [2]}
    assert model_class(checked_model_name(names[2])).GRID == model.GRID


DERIVED = """
class Mine(NearestMean):
    def __init__(self, penalty=0.1):
        self.penalty = penalty
        self.double = 2 * penalty
"""


def test_an_instance_is_made_again_for_each_setting():
    model = in_a_notebook(GUIDES_CODE + DERIVED)
    plugin = model_class(checked_model_name(name_of(model()))).PLUGIN
    assert [plugin.instance(point).double for point in plugin.grid_points()] == [0.02, 0.2, 2]

    model = in_a_notebook(GUIDES_CODE + DERIVED.replace("self.penalty = penalty", ""))
    with pytest.raises(ValueError, match="keeps no attribute 'penalty'"):
        checked_model_name(name_of(model(5)))


def test_a_misspelt_setting_is_refused():
    with pytest.raises(ValueError, match="no setting 'penalti'"):
        in_a_notebook(CELL)(penalti=1)


def test_an_array_of_prototypes_follows_the_class_list_in_a_config_too():
    rng = np.random.default_rng(0)
    prototypes = rng.normal(size=(20, 5))
    ids = list(range(20))[::-1]
    data = {
        "features": np.repeat(prototypes, 3, axis=0),
        "labels": np.repeat(ids, 3),
        "classes": [
            {"id": each, "name": f"bird {each}", "split": "unseen" if each < 5 else "seen"}
            for each in ids
        ],
    }
    results = tagvec.run({"embeddings": {"p": {"prototypes": prototypes}}, "datasets": {"d": data}})
    alone = tagvec.evaluate(prototypes=prototypes, **data)
    assert results.to_json()["summary"][0]["top1"] == alone.top1 == 100


@pytest.mark.parametrize(
    ("scores", "rule"),
    [
        ("-right", "a higher score must mean a likelier class"),
        ("right[:, ::-1]", "each column follows its prototype"),
        ("right - right.mean(axis=0)", "when other images come with it"),
        ("right + np.random.default_rng().normal(0, 0.01, right.shape)", "when fitted again"),
        ("right.T", "returned the shape"),
        ("right * (np.nan if self.penalty == 1 else 1)", "with penalty=1.0: scores returned NaN"),
    ],
)
def test_check_model_names_the_broken_rule(scores, rule):
    cell = (
        f"{GUIDES_CODE}\nclass Mine(NearestMean):\n    def scores(self, *arrays):\n"
        f"        right = super().scores(*arrays)\n        return {scores}"
    )
    check_model(in_a_notebook(cell, "NearestMean"))
    with pytest.raises(AssertionError, match=rule):
        check_model(in_a_notebook(cell))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in MODELS if not MODELS[name].SHARED_SPACE_ONLY])
def test_the_built_in_models_keep_the_same_rules(name, one_triplet_setting):
    check_model(name)
