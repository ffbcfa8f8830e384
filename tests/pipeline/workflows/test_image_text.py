"""Labelling, features and prototypes with the real default image-text model."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from embeddings.recipes.image_text import TextTower
from pipeline.classes.class_list import class_from_name
from pipeline.classes.wordnet import WordNet
from pipeline.labelling.matching import plain_senses
from pipeline.labelling.options import DEFAULT_BACKBONE, DEFAULT_IMAGE_TEXT
from pipeline.labelling.prompts import EVERYDAY_VECTORS, everyday_prompts, ready_everyday_vectors
from pipeline.stages.benchmarks import _default_rows, _timm_rows
from tests.pipeline.files.test_xmp import tags

KINDS = ["dalmatian", "pizza", "airplanes", "sunflower", "laptop", "lobster"]


def real(test):
    """The tests share a store, so that each photo and prompt is encoded once."""
    marks = pytest.mark.slow, pytest.mark.downloads_model, pytest.mark.xdist_group("image-text")
    for mark in marks:
        test = mark(test)
    return test


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture
def classify(tagvec, shared, store, wordnet_folder):
    for kind in KINDS:
        Path("photos", kind).mkdir(parents=True)
        for number, path in enumerate(sorted((shared / "caltech101" / kind).iterdir())[:2]):
            shutil.copyfile(path, f"photos/{kind}/{number}.jpg")

    def classify(names, *flags):
        Path("names.txt").write_text("\n".join(names))
        command = "classify photos --classes names.txt --out labels.csv --store"
        classify.said = tagvec(command, store, *flags).err
        with Path("labels.csv").open() as file:
            return list(csv.DictReader(file))

    return classify


def shown(rows, name):
    return [row["image"].partition("/")[0] for row in rows if row["name"] == name]


@pytest.mark.parametrize("name", ["park", "sharp"])
def test_a_common_word_does_not_get_a_rare_sense(name, wordnet_folder):
    classes = [class_from_name(each, each) for each in (name, "otter", "needle", "gearshift")]
    senses, otter, *_ = plain_senses(classes, WordNet(wordnet_folder))
    assert otter
    assert not any(
        word in sense.synset.definition for sense in senses[:1] for word in ("gear", "needle")
    )


@real
@pytest.mark.parametrize("flags", ["", "--no-together"])
def test_one_name_finds_its_photos_and_no_others(classify, flags):
    rows = classify(["dog", "other"], "--top 1", flags)
    assert shown(rows, "dog") == ["dalmatian"] * 2
    assert len(shown(rows, "other")) == 10
    assert not shown(classify(["giraffe"], "--min-confidence 0.5", flags), "giraffe")


@real
@pytest.mark.parametrize(("name", "kind"), [("Blume", "sunflower"), ("Flugzeug", "airplanes")])
def test_an_everyday_word_that_has_no_rows_is_found(classify, name, kind):
    assert set(shown(classify([name, "other"], "--top 1"), name)) == {kind}


@real
def test_rows_that_were_cleared_or_deleted_teach_nothing(classify):
    names = ["pizza", "laptop"]
    Path("mine.csv").write_text(
        "image,id,name,present\npizza/0.jpg,laptop,laptop,no\nlobster/0.jpg,laptop,,yes\n"
    )
    rows = classify(names, "--multi --examples mine.csv")
    yes = [row for row in rows if row["present"] == "yes"]
    assert [shown(yes, name) for name in names] == [[name] * 2 for name in names]


@real
def test_the_backbone_can_be_left_out(classify):
    rows = classify(KINDS, "--top 1 --backbone none")
    assert all(row["image"].startswith(row["name"]) for row in rows)
    assert "convnext" not in classify.said


@real
def test_names_may_be_in_other_languages(classify):
    rows = classify(["Hund", "avion", "girasol"], "--top 1")
    for name, kind in {"Hund": "dalmatian", "avion": "airplanes", "girasol": "sunflower"}.items():
        assert shown(rows, name).count(kind) == 2


@real
def test_with_multi_each_name_is_answered_on_its_own(classify):
    def answers(names):
        rows = classify(names, "--multi")
        return {
            (row["image"], row["name"]): (float(row["confidence"]), row["present"]) for row in rows
        }

    few, more = answers(["dog"]), answers(["dog", "dalmatian", "pizza"])
    for key, (confidence, answer) in few.items():
        assert more[key] == (pytest.approx(confidence, abs=1e-3), answer)
    yes = {
        (image.partition("/")[0], name)
        for (image, name), (_, said) in more.items()
        if said == "yes"
    }
    assert yes >= {("dalmatian", "dog"), ("dalmatian", "dalmatian"), ("pizza", "pizza")}
    assert {kind for kind, _ in yes} == {"dalmatian", "pizza"}


@real
def test_a_grown_folder_costs_only_its_new_photos(classify, shared):
    classify(["dog"])
    Path("photos/pizza").rename("photos/moved")
    shutil.copyfile(min((shared / "caltech101/emu").iterdir()), "photos/new.jpg")
    Path("photos/broken.jpg").write_text("not a photo")
    os.mkfifo("photos/pipe.jpg")
    assert len(classify(["dog"])) == 13
    assert f"new photos read with hf:{DEFAULT_IMAGE_TEXT}: 1\n" in classify.said
    assert "'broken.jpg'" in classify.said


@real
def test_labels_go_to_sidecars_and_links_and_photos_stay(classify):
    before = {path: path.read_bytes() for path in Path("photos").rglob("*.jpg")}
    for _ in range(2):
        assert len(classify(["dog", "pizza", "other"], "--top 1 --sidecars --links links")) == 12
    assert tags("photos/pizza/0.jpg.xmp")["Subject"] == "pizza"
    assert len(list(Path("photos").rglob("*.xmp"))) == 4
    assert [len(os.listdir(f"links/{name}")) for name in ("dog", "pizza", "other")] == [2, 2, 8]
    assert all(path.read_bytes() == content for path, content in before.items())


@real
def test_a_corrected_table_teaches_a_name(classify):
    names = ["Rex", "pizza", "other"]
    assert not shown(classify(names, "--top 1"), "Rex")
    lines = Path("labels.csv").read_text().splitlines()
    corrected = [line for line in lines if "dalmatian/1" not in line]
    corrected = [
        line.replace("dalmatian/0.jpg,1,other,other", "dalmatian/0.jpg,1,other,Rex")
        for line in corrected
    ]
    Path("mine.csv").write_text("\ufeff" + "\n".join(corrected).replace(",", ";"))
    rows = classify(names, "--top 1 --examples mine.csv")
    assert shown(rows, "Rex") == ["dalmatian"] * 2
    assert shown(rows, "pizza") == ["pizza"] * 2


@real
def test_its_features_and_prototypes_are_scored_and_marked(tagvec, classify, store):
    model = f"hf:{DEFAULT_IMAGE_TEXT}"
    splits = ["seen"] * 4 + ["unseen"] * 2
    Path("classes.csv").write_text(
        "name,split\n" + "\n".join(map(",".join, zip(KINDS, splits, strict=True)))
    )
    Path("run.toml").write_text(f"""
        models = ["cosine", "ridge-s2v"]
        features.backbone = "{model}"
        embeddings.siglip.encoder = "{DEFAULT_IMAGE_TEXT}"
        embeddings.words.file = "v.txt"
        embeddings.both.combine = ["siglip", "words"]
        datasets.photos = {{ images = "photos", classes = "classes.csv" }}
    """)
    Path("v.txt").write_text("".join(f"{kind} {n} 1 {n % 2}\n" for n, kind in enumerate(KINDS)))
    summary = tagvec("run run.toml --json --out out --store", store).json()["summary"]
    assert [(row["embedding"], row["top1"]) for row in summary if row["model"] == "cosine"] == [
        ("siglip", 100)
    ]
    assert len(summary) == 4
    assert all("Not zero-shot" in row["off_protocol"] for row in summary)

    tagvec("features photos --out f.npz --backbone", model, "--store", store)
    labels = tagvec("classify f.npz --classes classes.csv --json --store", store).json()["images"]
    assert all(each["image"].startswith(each["labels"][0]["id"]) for each in labels)

    # With other features, only the prototypes that it gave are marked.
    np.savez("other.npz", features=np.load("f.npz")["features"], labels=np.load("f.npz")["labels"])
    for vectors in (model, "v.txt"):
        tagvec("prototypes classes.csv --out p.npz --vectors", vectors, "--store", store)
        scores = tagvec(
            "evaluate --features other.npz --classes classes.csv --prototypes p.npz --json"
        )
        assert ("off_protocol" in scores.json()) == (vectors == model)


@pytest.mark.slow
@pytest.mark.downloads_model
def test_the_rows_that_are_read_without_torch_are_timms():
    light, full = _default_rows(), _timm_rows(DEFAULT_BACKBONE)
    assert (light.backbone, light.ids) == (full.backbone, full.ids)
    assert np.array_equal(light.weights, full.weights)
    assert np.array_equal(light.biases, full.biases)


@real
def test_the_everyday_vectors_that_come_with_tagvec_are_the_models():
    ready = ready_everyday_vectors(*np.load(EVERYDAY_VECTORS)["model"])
    encoded = TextTower(DEFAULT_IMAGE_TEXT).encode(everyday_prompts()[::20])
    np.testing.assert_allclose(ready[::20], encoded, atol=1e-4)
    assert ready_everyday_vectors(DEFAULT_IMAGE_TEXT, "another commit") is None
