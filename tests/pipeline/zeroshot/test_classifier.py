import csv
import io
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from pipeline.classes import imagenet
from pipeline.labelling.saved import FittedModel
from tests.pictures import BACKBONE, encoded, picture, write_files
from tests.support import ANIMALS, COLOURS, ROOT
from zsl.models import MODELS

FIT = "fit features.npz --classes classes.tsv --vectors v.txt --out model"
CLASSIFY = "classify features.npz --model model --classes new.txt"
UNSEEN = [f"{colour} {animal}" for colour, animal in zip(COLOURS, ANIMALS, strict=True)]


def write_vectors(seed):
    rng = np.random.default_rng(seed)
    rows = (f"{word} {' '.join(map(str, rng.normal(size=16)))}\n" for word in COLOURS + ANIMALS)
    Path("v.txt").write_text("".join(rows))


@pytest.fixture(autouse=True)
def names(world):
    write_vectors(0)
    Path("new.txt").write_text("\n".join(UNSEEN))


def accuracy(labelled, among):
    """The percentage of right first labels, over the images of the classes `among`."""
    truths = np.strings.replace(np.load("features.npz")["labels"], "_", " ")
    guesses = np.array([image["labels"][0]["name"] for image in labelled["images"]])
    return 100 * (guesses == truths)[np.isin(truths, among)].mean()


@pytest.mark.parametrize("model", [name for name in MODELS if name not in ("dap", "iap", "cosine")])
@pytest.mark.slow
def test_a_saved_model_scores_as_evaluate_does(tagvec, model, one_triplet_setting, short_grids):
    tagvec(FIT, "--model", model)
    tagvec("prototypes classes.tsv --vectors v.txt --out p.npz")
    evaluate = "evaluate --features features.npz --classes classes.tsv --prototypes p.npz --runs 1"
    expected = tagvec(evaluate, "--json --model", model).json()["top1"]
    shutil.rmtree("tagvec-store")
    assert accuracy(tagvec(CLASSIFY, "--json").json(), UNSEEN) == pytest.approx(expected)


def test_the_estimate_is_on_held_out_classes(tagvec):
    estimate = tagvec(FIT, "--json").json()["estimate"]
    assert (estimate["chance"], estimate["classes"], estimate["folds"]) == (25, 4, 5)
    assert estimate["top1"] > 80
    # Classes that are easy to tell apart, but whose names say nothing of their looks.
    labels = np.load("features.npz")["labels"]
    looks = np.random.default_rng(0).normal(size=(25, 200)).repeat(8, axis=0)
    np.savez("features.npz", features=looks, labels=labels)
    assert tagvec(FIT, "--json").json()["estimate"]["top1"] < 50


def test_unseen_classes_are_not_taken_for_typos(tagvec):
    arrays = dict(np.load("features.npz"))
    arrays["labels"][0] = "red_hors"
    np.savez("features.npz", **arrays)
    err = tagvec(FIT).err
    assert "unseen classes whose images are left out: 5" in err
    assert "labels that are no seen class, left out: \"red_hors (for 'red horse'?)\"\n" in err


def test_seen_classes_are_included_on_request(tagvec):
    tagvec(FIT)
    assert accuracy(tagvec(CLASSIFY, "--json").json(), ["red horse"]) == 0
    assert accuracy(tagvec(CLASSIFY, "--json --include-seen").json(), ["red horse"]) == 100


def test_a_list_cannot_give_a_seen_classs_id_to_another_name(tagvec):
    tagvec(FIT)
    first, second = FittedModel.load(Path("model")).seen[:2]
    same = f"{second.id},{second.synonyms[0].upper()}"
    Path("new.txt").write_text(f"id,name\n{first.id},{UNSEEN[0]}\n{same}")
    error = tagvec.error(CLASSIFY, "--include-seen")
    assert f"the id {first.id!r} is that of the seen class {first.synonyms[0]!r}" in error
    tagvec(CLASSIFY)
    Path("new.txt").write_text(f"id,name\nnew,{UNSEEN[0]}\n{same}")
    tagvec(CLASSIFY, "--include-seen")


def test_a_generative_model_classifies_on_the_named_device(tagvec, short_grids):
    tagvec(FIT, "--model sszsl")
    assert "no device 'cuda:99'" in tagvec.error(CLASSIFY, "--device cuda:99")


def test_the_three_outputs_agree_and_names_stay_text(tagvec):
    tagvec(FIT)
    Path("new.txt").write_text("=red+tiger\ngreen horse\nquokka\n")
    finished = tagvec(CLASSIFY, "--json")
    assert "no prototype (1): 'quokka'" in finished.err
    best, second = finished.json()["images"][0]["labels"]
    assert (best["name"], second["name"]) == ("=red+tiger", "green horse")
    assert best["score"] > second["score"]
    tagvec(CLASSIFY, "--top 1 --out labels.csv")
    rows = list(csv.DictReader(io.StringIO(Path("labels.csv").read_text())))
    assert len(rows) == 200
    assert rows[0]["name"] == "'=red+tiger"
    assert float(rows[0]["score"]) == best["score"]
    assert f"=red+tiger {best['score']:.3f}" in tagvec(CLASSIFY).out.splitlines()[0]


def test_a_model_refuses_other_vectors_recipes_and_backbones(tagvec):
    arrays = dict(np.load("features.npz"))
    np.savez("features.npz", **arrays, backbone="first")
    tagvec(FIT)
    Path("v.txt").rename("moved.txt")
    assert "have moved" in tagvec.error(CLASSIFY)
    tagvec(CLASSIFY, "--vectors moved.txt --recipe name")
    write_vectors(1)
    assert "another space" in tagvec.error(CLASSIFY)
    write_vectors(0)
    assert "recipe name, not name+parent" in tagvec.error(CLASSIFY, "--recipe name+parent")
    assert "backbone first, not second" in tagvec.error(CLASSIFY, "--backbone second")
    np.savez("features.npz", **arrays, backbone="second")
    assert "backbone is first, and that of features.npz is second" in tagvec.error(CLASSIFY)
    np.savez("features.npz", **arrays | {"features": arrays["features"][:, :9]})
    assert "dimensions is 24" in tagvec.error(CLASSIFY)
    Path("model/weights.npz").write_bytes(Path("model/weights.npz").read_bytes()[::-1])
    assert "weights.npz is missing or changed" in tagvec.error(CLASSIFY)


@pytest.mark.downloads_model
def test_folders_are_matched_to_names_however_they_are_spelled(tagvec):
    folders = ["Red_Horse", "red-eagle", "blue tiger", "greentiger", "other"]
    write_files({f"{each}/0.jpg": encoded(picture(n)) for n, each in enumerate([*folders, "."])})
    Path("seen.txt").write_text("red horse\nRed Eagle\nblue tiger\ngreen tiger\nblue whale\n")
    fit = f"fit images --classes seen.txt --vectors v.txt --out model --backbone {BACKBONE}"
    finished = tagvec(fit)
    assert "no estimate" in finished.out
    for notice in ("left out: 'other'", "class folder, left out: 1", "training (1): blue whale"):
        assert notice in finished.err
    one = tagvec("classify images/greentiger/0.jpg --model model --classes seen.txt -k 1")
    assert one.out.split()[:3] == ["0.jpg", "green", "tiger"]


@pytest.mark.slow
@pytest.mark.downloads_model
def test_the_documented_commands_label_unseen_classes(tagvec, shared):
    """From real photos in folders, and two lists of plain names."""
    folders = sorted((shared / "images").iterdir())
    names = {folder: imagenet.lemmas()[folder.name].split(",")[0] for folder in folders}
    for number, (folder, name) in enumerate(names.items()):
        shutil.copytree(folder, Path("photos" if number % 5 else "new-photos", name))
    for root, listing in (("photos", "seen.txt"), ("new-photos", "unseen.txt")):
        Path(listing).write_text("\n".join(path.name for path in Path(root).iterdir()))

    page = (ROOT / "docs/how-to/fit-a-classifier.md").read_text("utf-8")
    commands = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines()
    download, fit, classify = (shlex.split(line)[1:] for line in commands)
    assert download == ["download", "fasttext"]  # the sample vectors stand in for its 4 GB
    fit[fit.index("--vectors") + 1] = shared / "vectors/general-300d.vec.gz"
    assert "estimate on" in tagvec(*fit, "--backbone resnet50.a1_in1k").out
    tagvec(*classify)
    with Path("labels.csv").open() as file:
        best = [row for row in csv.DictReader(file) if row["rank"] == "1"]
    assert len(best) == 30
    assert sum(row["image"].startswith(row["name"]) for row in best) >= 10  # chance is 5
