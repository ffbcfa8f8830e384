"""Inputs that could give a plausible but wrong result."""

import csv
import io
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tagvec
from pipeline.files.delimited import csv_text
from zsl.datasets import dataset
from zsl.features.listing import list_shards

IDS = np.random.default_rng(0).permutation(20)
PROTOTYPES = np.random.default_rng(1).normal(size=(20, 5))  # row i is that of the id i
CLASSES = pd.DataFrame(
    {
        "id": IDS,
        "name": [f"bird {chr(97 + each)}" for each in IDS],
        "split": ["unseen" if each < 5 else "seen" for each in IDS],
    }
)
DATA = {"features": PROTOTYPES.repeat(3, axis=0), "labels": np.arange(20).repeat(3)}
BACKWARDS = np.arange(20)[::-1]
BY_ID = pd.Series(list(PROTOTYPES[BACKWARDS]), pd.Index(BACKWARDS, name="id"), name="vector")
SHAPES = {
    "series": BY_ID,
    "series with an unnamed index": BY_ID.rename_axis(None),
    "series in the order of its ids": BY_ID.sort_index().set_axis(pd.RangeIndex(20, name="id")),
    "indexed frame of vectors": BY_ID.to_frame(),
    "frame of vectors": BY_ID.reset_index(),
    "frame of dimensions": pd.DataFrame(PROTOTYPES[BACKWARDS]).assign(id=BACKWARDS),
    "frame with ID": pd.DataFrame(PROTOTYPES[BACKWARDS]).assign(ID=BACKWARDS),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_ids_of_prototypes_are_used(shape):
    assert tagvec.evaluate(prototypes=SHAPES[shape], classes=CLASSES, **DATA).top1 == 100


@pytest.mark.parametrize(
    "classes",
    [
        CLASSES.set_index("id"),
        CLASSES.sort_values("id", ascending=False).set_index("id"),
        CLASSES.astype({"id": str}).set_index("id").rename_axis(None),
    ],
)
def test_the_index_of_a_class_list_gives_its_ids(classes):
    in_order = PROTOTYPES[classes.index.astype(int)]
    assert tagvec.evaluate(prototypes=in_order, classes=classes, **DATA).top1 == 100


def test_a_column_of_labels_is_not_taken_for_a_feature():
    features = pd.DataFrame(DATA["features"]).assign(label=DATA["labels"])
    with pytest.raises(ValueError, match="has the column 'label'"):
        tagvec.evaluate(prototypes=BY_ID, classes=CLASSES, **DATA | {"features": features})


def test_prototypes_have_length_one_in_memory_as_in_their_file():
    names = pd.Series(["tiger", "horse"], pd.Index([7, 3], name="id"))
    built = tagvec.prototypes(names, vectors={"tiger": [3.0, 4.0], "horse": [0.0, 2.0]})
    assert built.ids == ["7", "3"]
    np.testing.assert_allclose(built.matrix, [[0.6, 0.8], [0, 1]], atol=1e-6)
    np.testing.assert_allclose(built.matrix, np.load(built.path)["vectors"], atol=1e-6)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("scaled", ["features", "features on disk", "prototypes"])
def test_values_whose_lengths_float32_cannot_hold_are_refused(scale, scaled, monkeypatch):
    if scaled == "features on disk":
        monkeypatch.setattr(dataset, "IN_MEMORY_UP_TO", 0)
    inputs = DATA | {"prototypes": PROTOTYPES[IDS]}
    name = scaled.split()[0]
    inputs[name] = inputs[name] * scale
    with pytest.raises(ValueError, match=f"the {name} hold values of a size outside"):
        tagvec.evaluate(classes=CLASSES, **inputs)


@given(st.lists(st.text('ab=+ ,"\r\n\t', min_size=1), min_size=1, max_size=3))
def test_each_cell_of_a_csv_stays_one_cell_and_no_formula(cells):
    (row,) = csv.reader(io.StringIO(csv_text([["a\r=1+1", *cells]]), newline=""))
    assert [cell.removeprefix("'") for cell in row] == ["a\r=1+1", *cells]
    assert not any(cell.startswith(("=", "+")) for cell in row)


def test_a_named_pipe_among_the_photos_is_skipped_and_counted():
    Path("photos").mkdir()
    Path("photos/a.jpg").touch()
    for name in ("pipe.jpg", "pipe.tar"):
        os.mkfifo(f"photos/{name}")
    dropped = Counter()
    assert [shard.names for shard in list_shards(Path("photos"), dropped)] == [("a.jpg",)]
    assert dropped["pipes, sockets and devices"] == 2


@pytest.mark.slow
@pytest.mark.downloads_model
def test_an_encoder_that_changed_on_the_hub_is_not_taken_for_the_old_one(world, monkeypatch):
    encoder = "hf:sentence-transformers/all-MiniLM-L6-v2"
    first = tagvec.prototypes(["tiger", "horse"], vectors=encoder)
    model = tagvec.fit("features.npz", classes="classes.tsv", vectors=encoder)
    assert tagvec.prototypes(["tiger", "horse"], vectors=encoder).path == first.path

    monkeypatch.setattr("pipeline.vectors.opening.hub_revision", lambda model: "main")
    assert tagvec.prototypes(["tiger", "horse"], vectors=encoder).path != first.path
    with pytest.raises(ValueError, match="has changed since"):
        tagvec.classify("features.npz", model=model, classes=["red tiger", "blue eagle"])
