"""Floors on real data. No setting was chosen by these scores."""

import gzip
import json

import pytest

import pipeline
from pipeline.corpus.words import tag_words, title_words
from pipeline.workflows.config import load_config
from pipeline.workflows.grid import Grid, runner_for
from tests.support import ROOT, brute_force, read_counts

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("model", "floor"),
    [
        ("ridge-s2v", 42),
        ("eszsl", 49),
        ("devise", 45),
        ("sync", 45),
        ("ale", 47),
        ("triplet-theta", 51),
        ("best", 62),
    ],
)
def test_cub_with_attributes(tagvec, shared, model, floor):
    scores = tagvec("evaluate --xlsa17", shared / "cub", "--runs 1 --json --model", model).json()
    assert (scores["seen_classes"], scores["unseen_classes"], scores["test_images"]) == (
        150,
        50,
        2967,
    )
    assert scores["top1"] >= floor


def test_calibration_raises_the_harmonic_mean_on_cub(tagvec, shared):
    scores = tagvec("evaluate --xlsa17", shared / "cub", "--json --generalised").json()
    assert (
        scores["generalised"]["harmonic"] >= scores["generalised"]["uncalibrated"]["harmonic"] + 5
    )


def test_flickr_counts_equal_brute_force(tagvec, shared, tmp_path):
    file = shared / "flickr/photos.jsonl.gz"
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        photos = [
            (
                record["owner"],
                set(title_words(record["title"] or "")).union(*map(tag_words, record["tags"])),
            )
            for record in map(json.loads, lines)
        ]
    tagvec("import", file, "--out corpus")
    tagvec("pairs corpus --out pairs --memory 256MB")
    assert read_counts(tmp_path / "pairs") == brute_force(photos, min_users=5)


def test_the_flickr_example_over_all_splits(shared):
    config = load_config(ROOT / "benchmarks/flickr-sample.toml")
    datasets = {name: config.datasets[name] for name in ("cifar100", "imagenet-mini")}
    brief = {"word2vec": config.embeddings["word2vec"].model_copy(update={"epochs": 5})}
    config = config.model_copy(update={"datasets": datasets, "embeddings": brief})
    summary = Grid(config, runner_for(config, None, None)).run().summary()
    for dataset, splits, floor in (("cifar100", 10, 30), ("imagenet-mini", 4, 12)):
        [row] = [row for row in summary if row["dataset"] == dataset]
        assert row["splits"] == splits
        assert row["top1"] >= floor


def test_definitions_and_parents_help(shared, wordnet_folder):
    config = load_config(ROOT / "benchmarks/recipes.toml")
    recipes = ["name", "name+definition", "name+definition+parent"]
    config = config.model_copy(update={"recipes": recipes, "mu": 0.7})
    summary = Grid(config, runner_for(config, None, None)).run().summary()
    name, definition, parent = (row["top1"] for row in summary)
    assert 23 <= name < definition
    assert parent >= 26


def test_best_beats_the_thesis_on_one_split(tagvec, shared, wordnet_folder):
    classes, vectors = shared / "imagenet-mini/split1.tsv", shared / "vectors/general-300d.vec.gz"
    tagvec("prototypes", classes, "--vectors", vectors, "--recipe best --out p.npz")
    data = "--features", shared / "imagenet-mini/features.npz", "--classes", classes
    assert tagvec("evaluate --prototypes p.npz --model best --json", *data).json()["top1"] >= 31


def test_general_vectors_open(shared):
    vectors = pipeline.load_vectors(shared / "vectors/general-300d.vec.gz")
    assert vectors.matrix.shape == (5078, 300)
    assert vectors["abacus"][:2].tolist() == pytest.approx([0.17, 0.37])
