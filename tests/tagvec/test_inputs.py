"""Values in memory give what their files give, and bad ones are refused by name."""

import json
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from gensim.models import FastText, KeyedVectors
from scipy.io import savemat

import tagvec
from tests.support import read_corpus


@pytest.fixture
def classes(world):
    return pd.read_csv("classes.tsv", sep="\t")


def renamed(arrays, new_ids):
    new = dict(zip(sorted(arrays["prototypes"]), new_ids, strict=True))
    return arrays | {
        "labels": [new[label] for label in arrays["labels"]],
        "prototypes": {new[key]: vector for key, vector in arrays["prototypes"].items()},
        "unseen": [new[key] for key in arrays["unseen"]],
    }


AWKWARD = [
    *("", " ", "a", "A", " a", "a ", "a,b", "a, b", "a;b", "a_b", "a b", "aB", "a\tb", "a\nb"),
    *("1", "01", "1.0", "001.a", "n99999999", "N99999999", "# a", "name", "é", "e\u0301", "=<b>"),
]


@pytest.mark.parametrize(
    "ids", [AWKWARD, range(-3, 22), np.arange(25), np.arange(25.0), np.array(AWKWARD, object)]
)
def test_any_ids_stay_distinct(arrays, ids):
    given = renamed(arrays, ids)
    scores = tagvec.evaluate(**given)
    texts = [each if isinstance(each, str) else str(int(each)) for each in given["unseen"]]
    assert set(scores.per_class_top1) == set(texts)
    assert scores.to_json()["seen_classes"] == 20
    # The same ids in the same order, which decides the validation classes.
    every = [each if isinstance(each, str) else str(int(each)) for each in ids]
    plain = [f"class{sorted(every).index(each):02}" for each in every]
    assert scores.top1 == tagvec.evaluate(**renamed(arrays, plain)).top1


def test_every_form_of_the_arrays_gives_one_score(arrays, classes):
    expected = tagvec.evaluate(**arrays).top1
    ids, matrix = list(arrays["prototypes"]), np.array(list(arrays["prototypes"].values()))
    keyed = KeyedVectors(16)
    keyed.add_vectors(ids, matrix)
    for changes in (
        {"features": pd.DataFrame(arrays["features"]), "labels": pd.Series(arrays["labels"])},
        {"features": arrays["features"].tolist(), "labels": pa.array(arrays["labels"])},
        {"features": Path("features.npz"), "labels": None, "unseen": set(arrays["unseen"])},
        {"prototypes": pd.DataFrame(matrix, ids)},
        {"prototypes": pa.table({"id": ids, "vector": list(matrix)})},
        {"prototypes": keyed},
        {"prototypes": arrays["prototypes"] | {"spare": matrix[0]}},
        {"prototypes": matrix, "unseen": None, "classes": classes},
    ):
        assert tagvec.evaluate(**arrays | changes).top1 == expected, list(changes)


def test_the_rows_of_a_bare_array_have_ids_from_zero(arrays):
    given = renamed(arrays, range(25))
    matrix = np.array([given["prototypes"][number] for number in range(25)])
    assert tagvec.evaluate(**given | {"prototypes": matrix}).top1 == tagvec.evaluate(**given).top1


def test_an_xlsa17_folder(arrays, command):
    ids = list(arrays["prototypes"])
    attributes = np.array(list(arrays["prototypes"].values()))
    labels = np.array([ids.index(label) + 1 for label in arrays["labels"]])
    is_unseen = np.isin(arrays["labels"], arrays["unseen"])
    Path("birds").mkdir()
    savemat("birds/res101.mat", {"features": arrays["features"].T, "labels": labels})
    splits = {
        "att": attributes.T,
        "allclasses_names": np.array(ids, object),
        "trainval_loc": np.flatnonzero(~is_unseen) + 1,
        "test_unseen_loc": np.flatnonzero(is_unseen) + 1,
    }
    savemat("birds/att_splits.mat", splits)
    scores = tagvec.evaluate(xlsa17="birds", model="eszsl")
    assert scores.to_json() == command("evaluate --xlsa17 birds --model eszsl --json").json()
    assert tagvec.evaluate(xlsa17="birds", prototypes=attributes, model="eszsl").top1 == scores.top1


def test_the_callers_values_are_not_changed(arrays):
    arrays["features"] = arrays["features"].astype(np.float32)
    before = deepcopy(arrays)
    tagvec.evaluate(**arrays)
    np.testing.assert_equal(arrays, before)


def test_class_lists_and_vectors(words, classes):
    expected = tagvec.prototypes("classes.tsv", vectors="v.txt")
    for listed in (
        classes,
        classes.set_index("id"),
        pa.table(classes),
        classes.to_dict("records"),
        dict(zip(classes["id"], classes["name"], strict=True)),
    ):
        assert tagvec.prototypes(listed, vectors="v.txt").path == expected.path
    for names in (list(classes["name"]), classes["name"], np.array(list(classes["name"]))):
        built = tagvec.prototypes(names, vectors="v.txt")
        assert built.ids == list(classes["name"])
        assert np.array_equal(built.matrix, expected.matrix)
    loaded = tagvec.load_vectors("v.txt")
    for vectors in (words, loaded, loaded.to_keyed_vectors(), loaded.to_frame(), [words]):
        assert np.array_equal(tagvec.prototypes(classes, vectors=vectors).matrix, expected.matrix)
    assert tagvec.prototypes(classes, vectors=[words, "v.txt"]).matrix.shape == (25, 32)


def test_gensims_subwords_are_kept():
    model = FastText([["tiger", "horse"]], vector_size=8, min_count=1, bucket=500, workers=1)
    with pytest.warns(UserWarning, match="only guessed from subwords .*'tigers'"):
        built = tagvec.prototypes(["tigers", "horse"], vectors=model.wv)
    for name, prototype in zip(built.ids, built.matrix, strict=True):
        assert model.wv.cosine_similarities(prototype, [model.wv[name]]) == pytest.approx(1, 1e-5)


def test_records_and_that_no_owner_stays_in_the_store(world):
    records = [json.loads(line) for line in Path("photos.jsonl").read_text().splitlines()]
    expected = tagvec.import_corpus("photos.jsonl", out="corpus")
    assert tagvec.import_corpus(records).path == expected.path
    frame = pd.DataFrame(records)
    for table in (frame, pa.table(frame), [frame[:100], frame[100:]]):
        tagvec.import_corpus(table, out="again")
        assert read_corpus("again") == read_corpus("corpus")
    named = tagvec.import_corpus(frame.rename(columns={"owner": "who"}), columns={"owner": "who"})
    assert named.to_frame().equals(expected.to_frame())
    assert list(Path("tagvec-store/work/local").iterdir()) == []


@pytest.mark.filterwarnings("ignore:photos that fit no class")
def test_a_classifier_of_arrays_outlives_the_call(arrays, words, command, monkeypatch):
    features, labels = arrays["features"], arrays["labels"]
    model = tagvec.fit(features, labels=labels, vectors=words, out="model")
    printed = command("classify features.npz --model model --classes classes.tsv --json").json()
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    assert tagvec.classify(features, classes="../classes.tsv", model=model).to_json() == printed


def test_a_dict_config_takes_values_in_memory(arrays, words, classes):
    def config(vectors, **dataset):
        return {"embeddings": {"mine": {"file": vectors}}, "datasets": {"animals": dataset}}

    files = config(Path("v.txt"), features=Path("features.npz"), classes=(Path("classes.tsv"),))
    expected = tagvec.run(files).to_frame()
    given = config(words, features=arrays["features"], labels=arrays["labels"], classes=classes)
    assert tagvec.run(given).to_frame().equals(expected)
    assert given["datasets"]["animals"]["labels"] is arrays["labels"]
    given["datasets"]["animals"]["classes"] = [classes, classes.to_dict("records")]
    assert tagvec.run(given).to_frame()["splits"].tolist() == [2]


def with_nan(matrix):
    broken = np.array(matrix)
    broken[3] = np.nan
    return broken


BAD_ARGUMENTS = {
    "`features` has 200 rows, and `labels` 199": lambda a: {"labels": a["labels"][1:]},
    "`features`: .* NaN or infinity, first in row 3": lambda a: {
        "features": with_nan(a["features"])
    },
    r"`features` should be rows .* \(200,\)": lambda a: {"features": a["features"][:, 0]},
    "`features` should be rows .* not a dict": lambda a: {"features": {"a": 1}},
    "`features` is an array, so give .* `labels`": lambda a: {"labels": None},
    "`labels` is only for": lambda a: {"features": "features.npz"},
    "absent.npz does not exist": lambda a: {"features": "absent.npz", "labels": None},
    "`labels` holds None": lambda a: {"labels": [None] * 200},
    "`labels` holds nan": lambda a: {"labels": np.full(200, np.nan)},
    "`labels` holds both 1 and '1'": lambda a: {"labels": [1, "1"] * 100},
    r"`labels` should be a list of ids, not of shape \(200, 2\)": lambda a: {
        "labels": np.zeros((200, 2))
    },
    "`unseen` should be a list of ids": lambda a: {"unseen": "red_tiger"},
    "`unseen` is empty": lambda a: {"unseen": []},
    "`unseen` names every class": lambda a: {"unseen": a["labels"]},
    "`unseen` names classes that have no images: '--seed'": lambda a: {"unseen": ["--seed"]},
    "say which classes are unseen": lambda a: {"unseen": None},
    "`unseen` needs `features` and `prototypes`": lambda a: {"classes": "classes.tsv"},
    "`prototypes` lacks the classes 'red_tiger'": lambda a: {
        "prototypes": dict(list(a["prototypes"].items())[1:])
    },
    "`prototypes` should be rows of numbers of one length": lambda a: {
        "prototypes": a["prototypes"] | {"red_tiger": [1.0]}
    },
    "`prototypes`: the prototypes hold NaN or infinity, first for 'red_tiger'": lambda a: {
        "prototypes": a["prototypes"] | {"red_tiger": with_nan(np.ones(16))}
    },
    "`prototypes` has 3 rows for 25 classes": lambda a: {
        "prototypes": np.eye(3),
        "unseen": None,
        "classes": "classes.tsv",
    },
    "`classes` has no column 'split'": lambda a: {"unseen": None, "classes": ["red", "blue"]},
    "unknown option 'modle'; did you mean 'model'": lambda a: {"modle": "eszsl"},
    "`model`: unknown model 'ezsl'": lambda a: {"model": "ezsl"},
    "`runs`: .* greater than or equal to 1": lambda a: {"runs": 0},
    "v.txt is a file, and a store is a folder": lambda a: {"store": "v.txt"},
}


@pytest.mark.parametrize("message", BAD_ARGUMENTS)
def test_evaluate_names_the_cause(arrays, message):
    with pytest.raises(ValueError, match=message):
        tagvec.evaluate(**arrays | BAD_ARGUMENTS[message](arrays))
    assert list(Path().glob("tagvec-store/work/local/*")) == []


BAD_CALLS = {
    "`files` should be paths, .* holds a int": lambda: tagvec.import_corpus([1, 2]),
    "`files` cannot be read as a table": lambda: tagvec.import_corpus(
        pd.DataFrame({"tags": ["a", ["b"]]})
    ),
    "`files`.* `columns`": lambda: tagvec.import_corpus(pd.DataFrame({"x": ["a"]})),
    "`corpora` should be a path": lambda: tagvec.count_pairs(None),
    "name a `model`": lambda: tagvec.train("pairs"),
    "is a corpus folder; expected the pairs": lambda: tagvec.train(
        tagvec.import_corpus("photos.jsonl"), model="svd"
    ),
    "`classes` lists no classes": lambda: tagvec.prototypes([], vectors="v.txt"),
    "`classes`, entry 2: the class 'a' is already": lambda: tagvec.prototypes(
        [{"id": "a", "name": "fox"}, {"id": "a", "name": "gull"}], vectors="v.txt"
    ),
    "`vectors` should be a path, .* not a ndarray": lambda: tagvec.prototypes(
        ["red", "blue"], vectors=np.eye(2)
    ),
    "`vectors`: the vector of 'red' holds NaN": lambda: tagvec.prototypes(
        ["red", "blue"], vectors={"red": [np.nan]}
    ),
    "v.txt is an input": lambda: tagvec.prototypes("classes.tsv", vectors="v.txt", out="v.txt"),
    "absent": lambda: tagvec.features("absent"),
    "`top` should be": lambda: tagvec.classify("features.npz", classes="classes.tsv", top=0),
    "with `to`": lambda: tagvec.publish("v.txt", classes="classes.tsv"),
    "config: unknown key 'modles'": lambda: tagvec.run({"modles": ["eszsl"]}),
    "absent.toml does not exist": lambda: tagvec.run("absent.toml"),
    "absent.json": lambda: tagvec.report("absent.json"),
    "absent.bin": lambda: tagvec.load_vectors("absent.bin"),
    "nothing": lambda: tagvec.load_release("nothing/here"),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_the_other_steps_name_the_cause(words, message):
    with pytest.raises(ValueError, match=message):
        BAD_CALLS[message]()


def test_a_report_never_replaces_an_input_of_a_dict_config(words):
    Path("classes.tsv").rename("classes.csv")
    dataset = {"features": "features.npz", "classes": "classes.csv"}
    config = {"embeddings": {"mine": {"file": words}}, "datasets": {"animals": dataset}}
    with pytest.raises(ValueError, match="is an input"):
        tagvec.report(config, out="classes.csv")


def test_training_starts_from_keyed_vectors(words):
    pairs = tagvec.count_pairs(tagvec.import_corpus("photos.jsonl"), min_users=2)
    keyed = tagvec.load_vectors("v.txt").to_keyed_vectors()
    expected = tagvec.train(pairs, start_from=Path("v.txt"))
    assert np.array_equal(tagvec.train(pairs, start_from=keyed).matrix, expected.matrix)
