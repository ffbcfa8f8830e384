"""Today's code opens and uses what the released commits wrote, and gives their answers."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.store import open_store
from tests.support import read_corpus, read_counts
from zsl.datasets.prototypes import Prototypes
from zsl.models import MODELS

only_6e7d112 = pytest.mark.parametrize("commit", ["6e7d112"])
only_3e71372 = pytest.mark.parametrize("commit", ["3e71372"])


def assert_agrees(new, old, where=""):
    """Compare JSON values. Keys may be added, and numbers may differ by rounding."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), where
        for key in old:
            assert_agrees(new[key], old[key], f"{where}/{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for number, item in enumerate(old):
            assert_agrees(new[number], item, f"{where}/{number}")
    elif isinstance(old, float):
        assert new == pytest.approx(old, rel=1e-4, abs=1e-5), where
    else:
        assert new == old, where


def is_revised(command):
    """Whether the command fits something that has changed on purpose since 6e7d112."""
    return re.search("--recipe best|--model (best|sse|triplet)", command)


def stored_stages():
    """Each manifest's content, which a rebuild would change."""
    manifests = Path("tagvec-store/artifacts").glob("*/*/manifest.json")
    return {path: path.read_bytes() for path in manifests}


def test_a_config_counts_and_trains_again(released):
    """The counts must stay. The trainers have been revised, so of the scores only the shape."""
    before = stored_stages()
    old_pairs = list(open_store(None).all("pairs"))
    results = pipeline.run("run.toml")
    assert stored_stages().items() >= before.items()
    [new_pairs] = [each for each in open_store(None).all("pairs") if each not in old_pairs]
    assert read_counts(new_pairs.path) in [read_counts(each.path) for each in old_pairs]
    assert results["vectors"].keys() == released["run"]["vectors"].keys()
    for new, old in zip(results["summary"], released["run"]["summary"], strict=True):
        assert new.keys() >= old.keys()
        assert (new["embedding"], new["model"]) == (old["embedding"], old["model"])


@only_6e7d112
def test_revised_recipes_and_models_are_built_again(released, tagvec):
    commands = [each for each in released["finished"] if is_revised(each)]
    assert len(commands) == 7
    for command in commands:
        before = stored_stages()
        tagvec(command)
        added = [content for path, content in stored_stages().items() if path not in before]
        assert any(re.search(rb'_revision": [234]', content) for content in added), command


def test_saved_classifiers_of_revised_models_keep_their_answers(released, tagvec):
    revised = r"models/\S*(best|sse|triplet)"
    commands = [each for each in released["printed"] if re.search(revised, each)]
    assert len(commands) == 6
    for command in commands:
        assert_agrees(tagvec(command).json(), released["printed"][command], command)


def test_what_revision_2_of_best_learned_gives_the_same_scores():
    """The file is of a fit on one image a class and prototypes that are not negative."""
    with np.load(Path(__file__).with_name("best-revision-2.npz")) as saved:
        learned = {name: saved[name] for name in saved if name.endswith("_")}
        scorer = (
            MODELS["best"]().with_learned(learned).scorer(Prototypes("abc", saved["prototypes"]))
        )
        np.testing.assert_allclose(scorer(saved["features"]), saved["scores"], atol=1e-6)


@only_6e7d112
def test_a_classifier_has_no_confidence_until_it_is_fitted_again(released, tagvec):
    classify = "classify new-images.npz --model models/recipe-name --classes unseen.tsv --json"
    before = tagvec(classify).json()["images"][0]["labels"][0]
    assert before["confidence"] is None
    assert "fit it again" in tagvec.error(classify, "--min-confidence 0.5")
    (fit,) = [each for each in released["finished"] if each.endswith("models/recipe-name")]
    tagvec(fit)
    after = tagvec(classify).json()["images"][0]["labels"][0]
    assert 0 < after["confidence"] <= 1
    assert after | {"confidence": None} == before


def test_classifiers_and_other_commands_print_the_same_json(released, tagvec, commit):
    shutil.rmtree("tagvec-store")  # so that the scores are computed again
    for command, answer in released["printed"].items():
        if commit == "6e7d112" and is_revised(command):
            continue
        if "models/gmmm" in command:  # its confidence was not calibrated, and is gone
            for image in answer["images"]:
                image["labels"] = [label | {"confidence": None} for label in image["labels"]]
        assert_agrees(tagvec(command).json(), answer, command)


def test_every_kind_of_vectors_opens(released):
    for path, answer in released["vectors"].items():
        vectors = pipeline.load_vectors(path)
        found = {
            "words": vectors.words,
            "tiger": vectors["tiger"],
            "tigers": vectors.guess("tigers"),
            "nearest": vectors.nearest(vectors["tiger"], 3),
        }
        assert_agrees(found, answer, path)


def test_a_corpus_gives_the_same_pairs_in_a_new_store(released, tagvec):
    tagvec("pairs corpus --store new --threads 1 --out again")
    assert read_counts(Path("again")) == read_counts(Path("pairs"))


def test_pairs_give_the_same_vectors_in_a_new_store(released, tagvec):
    tagvec("train pairs --model svd --dim 8 --alpha 0.75 --store new --threads 1 --out again")
    old, new = pipeline.load_vectors("svd"), pipeline.load_vectors("again")
    assert list(new.words) == list(old.words)
    # The random start has been revised, and an axis may point either way.
    products = [(each.matrix @ each.matrix.T).ravel() for each in (old, new)]
    assert np.corrcoef(products)[0, 1] > 0.98


@only_6e7d112
def test_old_vectors_lack_users_until_they_are_trained_again(released, tagvec):
    export = "--format word2vec-text --out words.txt --users users.csv"
    assert "train it again" in tagvec.error("export svd", export)
    tagvec("train pairs --model svd --dim 8 --threads 1 --out again")
    tagvec("export again", export)
    assert len(Path("users.csv").read_text().splitlines()) == 1 + len(pipeline.load_vectors("svd"))


@pytest.mark.parametrize("old", ["svd", "out/vectors/photos/fasttext", "releases/animals"])
def test_training_goes_on_from_old_vectors(released, tagvec, old):
    tagvec("pairs corpus --share 0.9 --threads 1 --out other")
    tagvec("train other --start-from", old, "--threads 1 --out again")
    assert pipeline.load_vectors("again").users.max() > 0
    assert tagvec("diff", old, "again --json").json()["mean_cosine"] > 0.7


def test_vectors_give_the_same_prototypes_in_a_new_store(released, tagvec, commit):
    commands = [each for each in released["finished"] if each.startswith("prototypes")]
    assert commands
    for command in commands:
        if commit == "6e7d112" and is_revised(command):
            continue
        flags, out = command.split(" --out ")
        tagvec(flags, "--store new --out again.npz")
        with np.load(out) as old, np.load("again.npz") as new:
            keys = list(old)
            if "weight_2" in old:  # the spaces are weighed anew, which scales their columns
                keys = ["ids", "names", "coverage", "mu"]
                products = new["vectors"] * old["vectors"]
                assert products.min() > -1e-6 and products.any(axis=1).all(), command
            assert_agrees(new, {key: old[key].tolist() for key in keys}, command)


def test_saved_results_give_a_report(released, tagvec):
    tagvec("report out --out again")
    assert Path("again/results.csv").read_text() == Path("out/results.csv").read_text()
    assert "ridge-s2v" in Path("again/report.html").read_text()
    tagvec("report out --out table.tex")
    assert "photos/glove & eszsl & 80.0 &" in Path("table.tex").read_text("utf-8")


def test_a_stored_flickr_query_needs_no_call(released, tagvec):
    tagvec(released["collect"], "--max-calls 0 --out again")
    assert len(read_corpus("again")) == 20
    assert read_corpus("again") == read_corpus("collected")


def test_the_owner_key_and_the_forgotten_owner_still_hold(released, tagvec):
    shutil.rmtree("tagvec-store/artifacts")
    tagvec("import photos.jsonl --threads 1 --out again")
    assert read_corpus("again") == read_corpus("corpus")
    assert len(read_corpus("again")) < len(Path("photos.jsonl").read_text().splitlines())
    assert "stale" in tagvec.error("train stale-pairs --model svd --dim 8 --out refused")


def test_forgetting_finds_stored_queries_copies_and_releases(released, tagvec):
    records = len(read_corpus("corpus"))
    assert "releases/animals/v2" in tagvec("forget user1").out
    assert 0 < len(read_corpus("corpus")) < records
    tagvec("forget 0@N00")
    tagvec(released["collect"], "--max-calls 0 --out again")
    assert 0 < len(read_corpus("again")) < 20


def test_cleaning_keeps_what_the_releases_were_built_from(released, tagvec):
    tagvec("clean --older-than 0")
    kept = {name for name, folder in released["run"]["vectors"].items() if Path(folder).exists()}
    rolled_back = {"photos/glove"} if Path("rolled-back").exists() else set()
    assert kept == {"photos/fasttext", "photos/svd"} | rolled_back


def test_releases_open_and_verify(released, tagvec):
    for location, answer in released["releases"].items():
        tagvec("verify", location)
        release = pipeline.load_release(location)
        found = {name: getattr(release, name) for name in answer if name != "tiger"}
        assert_agrees(found | {"tiger": release.vectors["tiger"]}, answer, location)


def test_a_series_goes_on_rolls_back_and_withdraws(released, tagvec):
    tagvec("rollback releases/animals")
    assert pipeline.load_release("releases/animals").version == 1
    tagvec("publish out/vectors/photos/glove --classes classes.tsv --name animals --to releases")
    assert pipeline.load_release("releases/animals/v3").version == 3
    tagvec("withdraw releases/animals/v2 --reason mistake")
    with pytest.raises(ValueError, match="withdrawn"):
        pipeline.load_release("releases/unseen/v1")  # a quick release, with the vectors of v2


@only_3e71372
def test_an_old_rollback_is_in_force(released, tagvec):
    publish = "publish out/vectors/photos/word2vec --classes classes.tsv --to rolled-back"
    assert "not promoted: a rollback is in force" in tagvec(publish).err
    tagvec("promote rolled-back/classes/v3")
    assert pipeline.load_release("rolled-back/classes").version == 3


@only_3e71372
def test_a_plugins_classifier_and_a_blend_go_on_working(released, tagvec, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    classify = "classify new-images.npz --model plugin-model --classes unseen.tsv --json"
    assert len(tagvec(classify, "--plugin old_plugin:Mine").json()["images"]) == 5
    tagvec("train private-pairs --start-from blend --out again")
    assert pipeline.load_vectors("again").dim == 10


@only_3e71372
def test_a_private_word_that_an_old_training_kept_is_dropped(released, tagvec):
    assert "xyzzy" in pipeline.load_vectors("trained-on")
    tagvec("train pairs --start-from trained-on --out again")
    assert "xyzzy" not in pipeline.load_vectors("again")
