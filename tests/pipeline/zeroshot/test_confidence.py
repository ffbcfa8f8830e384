import csv
import io
from pathlib import Path

import numpy as np
import pytest

from pipeline.labelling.fitted import confidences, fit_temperature
from pipeline.labelling.labels import Label, Labels
from tests.support import ANIMALS, COLOURS

FIT = "fit features.npz --classes classes.tsv --vectors v.txt --out model"
CLASSIFY = "classify features.npz --model model --classes new.txt"
UNSEEN = [f"{colour} {animal}" for colour, animal in zip(COLOURS, ANIMALS, strict=True)]


@pytest.fixture
def fitted(world, tagvec):
    rng = np.random.default_rng(0)
    rows = (f"{word} {' '.join(map(str, rng.normal(size=16)))}\n" for word in COLOURS + ANIMALS)
    Path("v.txt").write_text("".join(rows))
    Path("new.txt").write_text("\n".join(UNSEEN))
    tagvec(FIT)


@pytest.mark.parametrize("temperature", [0.001, 1, 300])
def test_the_temperature_that_drew_the_labels_is_found(temperature):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(4000, 6))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    found = fit_temperature([(logits * temperature, labels)])
    assert found == pytest.approx(temperature, rel=0.05)


def test_a_few_right_answers_give_no_certainty():
    scores = np.eye(4)
    temperature = fit_temperature([(scores, np.arange(4))])
    assert 0.8 < confidences(scores, temperature).max() < 0.9


def test_names_that_say_nothing_of_looks_get_a_confidence_near_chance(fitted, tagvec):
    labels = np.load("features.npz")["labels"]
    looks = np.random.default_rng(0).normal(size=(25, 200)).repeat(8, axis=0)
    np.savez("features.npz", features=looks, labels=labels)
    tagvec(FIT)
    images = tagvec(CLASSIFY, "--json").json()["images"]
    best = [image["labels"][0]["confidence"] for image in images]
    is_unseen = np.isin(np.strings.replace(labels, "_", " "), UNSEEN)
    assert np.mean(np.array(best)[is_unseen]) < 0.4


def test_doubtful_photos_stay_in_every_output_without_a_label(fitted, tagvec):
    images = tagvec(CLASSIFY, "--json").json()["images"]
    assert sum(label["confidence"] for label in images[0]["labels"]) == pytest.approx(1, abs=1e-3)
    doubtful = [image["image"] for image in images if image["labels"][0]["confidence"] < 0.9]
    assert 0 < len(doubtful) < 200

    finished = tagvec(CLASSIFY, "--min-confidence 0.9 --format csv -k 2")
    assert f"unlabelled, with a confidence below 0.9: {len(doubtful)} of 200" in finished.err
    header, *rows = csv.reader(io.StringIO(finished.out))
    assert header == ["image", "rank", "id", "name", "score", "confidence"]
    assert [row[0] for row in rows if row[2:4] == ["", ""]] == doubtful
    assert len(rows) == 400 - len(doubtful)
    images = tagvec(CLASSIFY, "--min-confidence 0.9 --json").json()["images"]
    assert [image["image"] for image in images if not image["labels"][0]["id"]] == doubtful
    assert tagvec(CLASSIFY, "--min-confidence 0.9").out.count("(unlabelled)") == len(doubtful)
    assert "--min-confidence" in tagvec.error(CLASSIFY, "--min-confidence 90")


def test_a_sheet_of_features_has_names_and_runners_up(fitted, tagvec):
    tagvec(CLASSIFY, "-k 1 --out labels.html")
    page = Path("labels.html").read_text()
    assert page.count("<figure>") == page.count("<small>or ") == 200
    assert "<img" not in page


def test_an_empty_folder_is_refused_before_the_model_is_opened(world, tagvec):
    Path("empty").mkdir()
    assert "empty holds no images" in tagvec.error("classify empty --model no --classes no.txt")


def labelled(names, confidence=0.9):
    return [[Label(name, name, 1, confidence)] for name in names]


def doubt_warnings(ranked, classes, min_confidence):
    return Labels([""] * len(ranked), ranked, [None] * classes, {}, 1, min_confidence).doubts()


def test_mostly_doubtful_photos_are_said_to_fit_no_class():
    (warning,) = doubt_warnings(labelled("ab", 0.3) + labelled("c"), 3, 0)
    assert "fit no class well, with a confidence below 0.5: 2 of 3" in warning
    assert not doubt_warnings(labelled("a", 0.3) + labelled("bc"), 3, 0)


def test_a_collapse_takes_many_photos_and_many_classes():
    spread = [f"class {number}" for number in range(100)]
    lopsided = ["gull"] * 40 + ["tern"] * 20 + spread[:40]
    (warning,) = doubt_warnings(labelled(lopsided, None), 100, 0)
    assert "5 of the 100 classes: 'gull' (40), 'tern' (20)" in warning
    assert not doubt_warnings(labelled(spread), 100, 0)
    assert not doubt_warnings(labelled(["gull"] * 5), 100, 0)
    assert not doubt_warnings(labelled(["gull"] * 100), 3, 0)


def best_confidence(tagvec, *arguments):
    return tagvec(*arguments, "--json").json()["images"][0]["labels"][0]["confidence"]


def test_a_list_with_seen_classes_has_no_confidence(fitted, tagvec):
    assert best_confidence(tagvec, CLASSIFY) is not None
    for command in (f"{CLASSIFY} --include-seen", CLASSIFY.replace("new.txt", "classes.tsv")):
        assert best_confidence(tagvec, command) is None
        assert "only for new classes" in tagvec.error(command, "--min-confidence 0.5")


@pytest.mark.slow
@pytest.mark.parametrize("model", ["f-clswgan", "se-gzsl", "gmmm"])
def test_a_generative_network_has_no_confidence(fitted, tagvec, short_grids, model):
    tagvec(FIT, "--model", model)
    assert best_confidence(tagvec, CLASSIFY) is None
    assert "cannot be calibrated" in tagvec.error(CLASSIFY, "--min-confidence 0.5")
