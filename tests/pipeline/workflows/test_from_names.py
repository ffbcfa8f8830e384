"""`classify` with neither a fitted nor an image-text model. The rows are made up."""

import io
import json
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pipeline.classes import imagenet, wordnet
from pipeline.files.downloads.catalogue import CATALOGUE
from pipeline.labelling import labeller
from zsl.from_names import scoring

CLASSIFY = "classify photos.npz --classes names.txt --vectors v.txt --backbone made-up"
DALMATIAN = "n02110341"
BEAGLE = "n02088364"
CRANE_BIRD = "n02012849"
CRANE_MACHINE = "n03126707"
ZEBRA = "n02391049"
OTTER = "n02444819"
ROWS = list(
    dict.fromkeys(
        [
            DALMATIAN,
            BEAGLE,
            CRANE_BIRD,
            CRANE_MACHINE,
            ZEBRA,
            OTTER,
            *imagenet.ilsvrc_ids()[600:900],
        ]
    )
)
DIM = 48
MEANINGS = dict(zip(ROWS, np.random.default_rng(0).normal(size=(len(ROWS), DIM)), strict=True))
# WordNet lacks these two. The vectors put a zorse near a zebra, and know no blorp.
MEANINGS["zorse"] = MEANINGS[ZEBRA] + np.random.default_rng(1).normal(size=DIM)
MEANINGS["blorp"] = np.random.default_rng(2).normal(size=DIM)


@pytest.fixture(autouse=True)
def backbone(monkeypatch, wordnet_folder):
    """A classifier whose rows are its classes' word vectors."""
    weights = np.array([MEANINGS[synset] for synset in ROWS], np.float32)

    def load_classifier_rows(name):
        return SimpleNamespace(backbone=name, ids=ROWS, weights=weights, biases=0 * weights[:, 0])

    module = SimpleNamespace(load_classifier_rows=load_classifier_rows)
    monkeypatch.setitem(sys.modules, "zsl.features.classifier_rows", module)
    words = {"zorse": MEANINGS["zorse"]}
    for synset in ROWS:
        words[imagenet.lemmas()[synset].split(", ")[0].replace(" ", "_")] = MEANINGS[synset]
    lines = [f"{word} {' '.join(map(str, vector))}\n" for word, vector in words.items()]
    Path("v.txt").write_text("".join(lines))


def write_photos(shown, path="photos.npz", labels=None, backbone="made-up"):
    features = np.array([MEANINGS[each] for each in shown])
    features = 0.3 * features + np.random.default_rng(len(shown)).normal(0, 0.05, features.shape)
    np.savez(path, features=features, labels=labels or [""] * len(shown), backbone=backbone)


def classify(tagvec, names, shown, *flags):
    Path("names.txt").write_text(names)
    write_photos(shown)
    finished = tagvec(CLASSIFY, "--json", *flags)
    result = finished.json()
    best = [image["labels"][0] for image in result["images"]]
    return SimpleNamespace(
        ids=[label["id"] for label in best],
        confidences=[label["confidence"] for label in best],
        notes={each["id"]: each["note"] for each in result["classes"]},
        err=finished.err,
    )


def test_classes_take_their_own_rows_their_descendants_or_a_predicted_one(tagvec):
    found = classify(tagvec, "dog\ndalmatian\notter\nzorse\n", [BEAGLE, DALMATIAN, OTTER, "zorse"])
    assert found.ids == ["dog", "dalmatian", "otter", "zorse"]
    assert min(found.confidences) > 0.8
    assert found.notes["otter"].startswith(f"matched to {OTTER}")
    assert found.notes["zorse"] == "predicted (zero-shot)"
    assert "not zero-shot (3)" in found.err
    assert "so zero-shot (1): zorse" in found.err


@pytest.mark.parametrize("shown", [CRANE_BIRD, CRANE_MACHINE])
def test_the_photos_choose_the_sense(tagvec, shown):
    found = classify(tagvec, "crane\ntelephone\n", [shown] * 3)
    assert found.ids == ["crane"] * 3
    assert shown in found.notes["crane"]


def test_a_sense_that_the_list_names_is_kept(tagvec):
    found = classify(tagvec, f"name,wordnet\ncrane,{CRANE_MACHINE}\notter,\n", [CRANE_BIRD] * 3)
    assert CRANE_MACHINE in found.notes["crane"]


def test_a_second_list_reuses_what_was_learned(tagvec):
    assert "reused  row-prototypes" not in classify(tagvec, "dog\notter\n", [OTTER]).err
    assert "reused  row-prototypes" in classify(tagvec, "zebra\ncrane\n", [ZEBRA]).err


def test_photos_that_fit_no_class_are_doubted(tagvec):
    found = classify(tagvec, "dog\notter\n", [ZEBRA, CRANE_BIRD, OTTER], "--min-confidence 0.5")
    assert found.ids == ["", "", "otter"]
    assert "photos that fit no class" in found.err


def test_with_no_together_a_photos_labels_are_its_own(tagvec):
    names = "crane\nzebra\notter\n"
    for flags in ("", "--no-together"):
        alone = classify(tagvec, names, [CRANE_MACHINE, ZEBRA, ZEBRA], flags)
        others = classify(tagvec, names, [CRANE_MACHINE, CRANE_BIRD, CRANE_BIRD], flags)
        is_same = alone.confidences[0] == pytest.approx(others.confidences[0], abs=1e-3)
        assert is_same == (flags == "--no-together")


def test_blocks_of_photos_give_the_labels_of_all_at_once(tagvec, monkeypatch):
    shown = [CRANE_BIRD, OTTER, "zorse", BEAGLE] * 3
    whole = classify(tagvec, "crane\notter\nzorse\n", shown, "--together")
    monkeypatch.setattr(scoring, "IMAGES_PER_BLOCK", 5)
    in_blocks = classify(tagvec, "crane\notter\nzorse\n", shown, "--together")
    assert in_blocks.ids == whole.ids
    assert in_blocks.confidences == pytest.approx(whole.confidences, abs=1e-3)


def test_examples_teach_what_a_name_does_not_say(tagvec):
    names = "zorse\notter\ndog\n"
    shown = ["blorp", OTTER, BEAGLE]
    before = classify(tagvec, names, shown)
    write_photos(["blorp", "blorp", OTTER], "examples.npz", labels=["Zorse", "Zorse", "otter"])
    after = classify(tagvec, names, shown, "--examples examples.npz")
    assert after.ids == ["zorse", "otter", "dog"]
    assert before.ids[0] != "zorse"
    assert before.confidences[0] < 0.5 < after.confidences[0]
    assert "unknown names, which WordNet lacks (1): 'zorse'" in before.err
    assert "so zero-shot" not in after.err
    assert after.notes["zorse"] == "learned from its name and examples"


def test_names_that_nothing_knows_are_named(tagvec):
    found = classify(tagvec, "otter\nblorp\ndog\ngiraffe\n", [OTTER])
    assert f"{labeller.WITHOUT_VECTOR}, left out (1): 'giraffe'" in found.err
    assert "neither WordNet nor the vectors know, left out (1): 'blorp'" in found.err
    assert list(found.notes) == ["otter", "dog"]
    Path("names.txt").write_text("blorp\nqzxv\n")
    assert "only names that neither WordNet nor the vectors know" in tagvec.error(CLASSIFY)


def test_mistakes_are_one_line(tagvec, monkeypatch):
    Path("names.txt").write_text("dog\notter\n")
    Path("empty").mkdir()
    assert "empty" in tagvec.error("classify empty --classes names.txt")
    write_photos([OTTER] * 3, backbone="resnet50.a1_in1k")
    assert "features of resnet50.a1_in1k, not of made-up" in tagvec.error(CLASSIFY)
    assert "give --model" in tagvec.error(CLASSIFY, "--include-seen")
    monkeypatch.setattr(labeller, "MAX_SCORES", 4)
    assert "at most 2 images" in tagvec.error(CLASSIFY)
    for number in range(3):
        Path(f"empty/{number}.jpg").write_bytes(b"never read")
    assert "at most 2 images" in tagvec.error("classify empty --classes names.txt")
    Path("v.txt").write_text("dog 1 0\notter 0 1\n")
    assert "name larger ones with --vectors" in tagvec.error(CLASSIFY)


def test_wordnet_is_downloaded_if_it_is_not_installed(tagvec, web, wordnet_folder, monkeypatch):
    monkeypatch.delenv(wordnet.VARIABLE, raising=False)
    monkeypatch.setattr(wordnet, "INSTALLED", Path("absent"))
    item = replace(CATALOGUE["wordnet"], url=f"{web.url}/wordnet.zip")
    monkeypatch.setitem(CATALOGUE, "wordnet", item)
    Path("names.txt").write_text("dog\notter\n")
    write_photos([BEAGLE])
    assert "could not be downloaded" in tagvec.error(CLASSIFY)

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in ("cntlist.rev", "data.noun", "index.noun", "noun.exc"):
            archive.write(wordnet_folder / name, f"wordnet/{name}")
    web.files["/wordnet.zip"] = content.getvalue()
    assert json.loads(tagvec(CLASSIFY, "--json").out)["images"][0]["labels"][0]["id"] == "dog"
    web.files.clear()
    tagvec(CLASSIFY)
