"""Classifier rows in place of images. The rows are made up, except in the last test."""

import csv
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import pipeline
from pipeline.classes import imagenet
from pipeline.labelling.options import DEFAULT_BACKBONE
from zsl.errors import DatasetError, WeightsError

# Classes of ILSVRC with a name of one word, by id.
NAMES = {
    synset: imagenet.lemmas()[synset]
    for synset in imagenet.ilsvrc_ids()
    if imagenet.lemmas()[synset].isalpha() and imagenet.lemmas()[synset].islower()
}
WITH_ROWS = list(NAMES)[:80]
MEANINGS = np.random.default_rng(0).normal(size=(len(WITH_ROWS), 8))
TEDDY = "n04399382"
EVALUATE = "evaluate --features rows:made-up --classes classes.csv --prototypes p.npz"
PUBLISH = "--classes classes.csv --to out --rows made-up"


@pytest.fixture
def classifier(monkeypatch):
    """A classifier whose rows are linear in MEANINGS. Set its `error` to make loading fail."""
    state = SimpleNamespace(error=None)

    def load_classifier_rows(name):
        if state.error:
            raise state.error
        weights = MEANINGS @ np.random.default_rng(1).normal(size=(8, 16))
        return SimpleNamespace(backbone=name, ids=WITH_ROWS, weights=weights, biases=weights[:, 0])

    module = SimpleNamespace(load_classifier_rows=load_classifier_rows)  # spares importing torch
    monkeypatch.setitem(sys.modules, "zsl.features.classifier_rows", module)
    return state


def write_vectors(name, noise=0.0, words=None):
    rows = MEANINGS + noise * np.random.default_rng(2).normal(size=MEANINGS.shape)
    words = words or [NAMES[synset] for synset in WITH_ROWS]
    lines = [f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, rows, strict=False)]
    Path(name).write_text("".join(lines))
    return name


def write_classes(seen, unseen=()):
    lines = [f"{each},seen\n" for each in seen] + [f"{each},unseen\n" for each in unseen]
    Path("classes.csv").write_text("name,split\n" + "".join(lines))


def test_fit_takes_the_rows_of_plain_names_and_calls_its_estimate_a_proxy(
    tagvec, classifier, wordnet_folder
):
    names = [NAMES[synset] for synset in WITH_ROWS]
    write_classes(names[:60], names[60:])
    fit = f"fit rows:made-up --classes classes.csv --vectors {write_vectors('v.txt')} --out model"
    assert "Never compare it" in tagvec(fit).out
    result = tagvec(fit, "--json").json()
    assert result["proxy"] is True
    assert result["estimate"]["top1"] > 5 * result["estimate"]["chance"]


def about(version):
    return json.loads(Path(f"out/classes/v{version}/release.json").read_text())


def test_evaluating_uses_the_listed_rows_and_says_that_it_is_a_proxy(tagvec, classifier):
    write_classes(WITH_ROWS[:40], [*WITH_ROWS[40:50], TEDDY])
    tagvec("prototypes classes.csv --out p.npz --vectors", write_vectors("good.txt"))
    finished = tagvec(EVALUATE, "--json")
    scores = finished.json()
    assert scores["proxy"] is True
    assert (scores["seen_classes"], scores["unseen_classes"], scores["top1"]) == (40, 10, 100)
    assert f"left out (1): teddy [{TEDDY}]" in finished.err
    assert "Proxy: " in tagvec(EVALUATE).out
    assert "only one row" in tagvec.error(EVALUATE, "--generalised")
    assert "cannot be mixed" in tagvec.error(EVALUATE, "--features p.npz")
    write_classes(WITH_ROWS[:40], [TEDDY])
    assert "none of the unseen classes" in tagvec.error(EVALUATE)


@pytest.mark.slow
def test_plain_names_find_their_rows_through_wordnet(tagvec, classifier, wordnet_folder):
    seen = [synset for synset in WITH_ROWS if NAMES[synset] not in ("jacamar", "toucan")]
    write_classes([*seen, "jacamar"], ["toucan", "notaword"])
    tagvec("prototypes classes.csv --out p.npz --vectors", write_vectors("good.txt"))
    finished = tagvec(EVALUATE, "--json")
    assert set(finished.json()["per_class_top1"]) == {"toucan"}
    assert finished.json()["seen_classes"] == len(seen) + 1
    assert "left out (1): notaword" in finished.err


@pytest.mark.slow
def test_every_output_of_a_config_says_that_it_is_a_proxy(tagvec, classifier):
    write_classes(WITH_ROWS[:40], WITH_ROWS[40:50])
    Path("run.toml").write_text(
        f'[embeddings.good]\nfile = "{write_vectors("good.txt")}"\n'
        '[datasets.classes]\nclasses = "classes.csv"\nfeatures = "rows:made-up"\n'
    )
    assert "Proxy: " in tagvec("run run.toml --out results").out
    assert "Proxy: " in Path("results/report.html").read_text()
    assert json.loads(Path("results/results.json").read_text())["summary"][0]["proxy"] is True
    for name in ("results.csv", "per-class.csv"):
        rows = csv.DictReader(Path("results", name).read_text("utf-8-sig").splitlines())
        assert {row["proxy"] for row in rows} == {"true"}
    tagvec("publish run.toml --to out")
    assert "Proxy: " in Path("out/classes/v1/README.md").read_text()


@pytest.mark.slow
def test_a_classifier_is_fitted_on_the_listed_rows(tagvec, classifier):
    write_classes(WITH_ROWS[:40])
    vectors = write_vectors("good.txt")
    finished = tagvec(
        "fit rows:made-up --classes classes.csv --out model --json --vectors", vectors
    )
    estimate = finished.json()["estimate"]
    assert (estimate["classes"], estimate["top1"]) == (8, 100)


@pytest.mark.slow
@pytest.mark.parametrize(("seen", "is_own", "scored"), [(60, True, 60), (5, False, 70)])
def test_worse_vectors_are_not_promoted(tagvec, classifier, seen, is_own, scored):
    write_classes(WITH_ROWS[:seen], WITH_ROWS[70:])
    tagvec("publish", write_vectors("good.txt"), PUBLISH)
    assert "not promoted" in tagvec("publish", write_vectors("bad.txt", noise=3), PUBLISH).err
    assert pipeline.load_release("out/classes").version == 1
    assert "now latest" in tagvec("publish", write_vectors("same.txt", noise=1e-4), PUBLISH).err
    assert "nothing new" in tagvec("publish good.txt", PUBLISH).err

    validation = about(1)["validation"]  # the 10 unseen classes take no part
    assert (validation["own_classes"], validation["classes"]) == (is_own, scored)
    assert "Proxy: " in Path("out/classes/v1/README.md").read_text()
    assert tagvec("releases out").out.count("(proxy)") == 3
    listed = tagvec("releases out --json").json()["lists"]["classes"]["releases"]
    assert listed[0]["validation"]["proxy"] is True


def test_vectors_that_know_none_of_the_fixed_classes_score_nothing(tagvec, classifier):
    write_classes(["notaword"])
    tagvec("publish", write_vectors("other.txt", words=["notaword", "neither"]), PUBLISH)
    assert about(1)["validation"]["top1"] == 0


@pytest.mark.slow
def test_latest_is_scored_again_on_other_rows(tagvec, classifier):
    write_classes(WITH_ROWS[:60])
    tagvec("publish", write_vectors("good.txt"), PUBLISH)
    said = tagvec("publish", write_vectors("bad.txt", noise=3), PUBLISH, "--rows other").err
    assert "not promoted: more than 1 below" in said


@pytest.mark.slow
def test_a_release_that_cannot_be_scored_waits_until_it_can(tagvec, classifier, monkeypatch):
    monkeypatch.delenv("TAGVEC_ROWS")
    made_up = sys.modules["zsl.features.classifier_rows"].load_classifier_rows
    monkeypatch.setattr(
        "pipeline.stages.benchmarks._default_rows", lambda: made_up(DEFAULT_BACKBONE)
    )
    write_classes(WITH_ROWS[:60])
    flags = "--classes classes.csv --to out"
    tagvec("publish", write_vectors("first.txt", 0.3), flags)
    assert about(1)["validation"]["backbone"] == DEFAULT_BACKBONE

    classifier.error = WeightsError("no network")
    for name, noise in (("junk.txt", 9), ("good.txt", 0)):
        said = tagvec("publish", write_vectors(name, noise), flags, "--store empty").err
        assert "cannot be scored on a classifier's rows: no network" in said
        assert "not promoted: it could not be scored" in said
    assert pipeline.load_release("out/classes").version == 1

    classifier.error = DatasetError("timm has no such backbone")
    assert "no such backbone" in tagvec.error("publish good.txt", PUBLISH)
    classifier.error = None
    assert "not promoted: more than 1 below" in tagvec("publish junk.txt", flags).err
    assert "now latest" in tagvec("publish good.txt", flags).err
    assert pipeline.load_release("out/classes").version == 3


def test_files_that_were_published_unchecked_are_nothing_new(tagvec, classifier):
    write_classes(WITH_ROWS[:60])
    tagvec("publish", write_vectors("good.txt"), PUBLISH, "--rows none")
    assert about(1)["validation"] is None
    assert "nothing new" in tagvec("publish good.txt", PUBLISH).err
    tagvec("withdraw out/classes/v1 --reason mistake")
    assert "was withdrawn" in tagvec.error("publish good.txt", PUBLISH)


@pytest.mark.slow
@pytest.mark.downloads_model
def test_the_rows_of_a_real_classifier_are_in_the_order_of_their_ids():
    from zsl.features.classifier_rows import load_classifier_rows

    rows = load_classifier_rows("resnet50.a1_in1k")
    assert (rows.weights.shape, rows.biases.shape) == ((1000, 2048), (1000,))
    directions = rows.weights / np.linalg.norm(rows.weights, axis=1, keepdims=True)
    nearest = np.argsort(-directions @ directions[rows.ids.index("n02504458")])[:3]
    assert "n02504013" in [rows.ids[row] for row in nearest]  # the two elephants
