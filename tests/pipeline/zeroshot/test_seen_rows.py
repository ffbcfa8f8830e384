"""Fitting on a backbone's rows, visualness without Flickr, and adding to ready prototypes."""

import csv
import json
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from embeddings.recipes.best import choose_weights
from pipeline.classes import imagenet
from pipeline.classes.imagenet500 import read_protocol
from tests.pictures import BACKBONE, encoded, picture, write_files
from zsl.features.weights import ClassifierRows

EVALUATE = "evaluate --features features.npz --classes classes.tsv --prototypes p.npz --json"
SEEN, UNSEEN = 80, 20


@pytest.fixture
def planted(monkeypatch, wordnet_folder):
    """Seen photos are very noisy, and the classifier's rows are not."""
    random = np.random.default_rng(0)
    ids = imagenet.ilsvrc_ids()[: 10 * (SEEN + UNSEEN) : 10]
    prototypes = random.normal(size=(len(ids), 8))
    looks = prototypes @ random.normal(size=(8, 64)) / 3
    rows = ClassifierRows("net.in1k", ids, looks.astype(np.float32), np.zeros(len(ids)))
    monkeypatch.setattr("pipeline.stages.benchmarks._timm_rows", lambda name: rows)
    np.savez("p.npz", ids=ids, vectors=prototypes)
    lines = [f"{each}\t{'seen' if n < SEEN else 'unseen'}\n" for n, each in enumerate(ids)]
    Path("classes.tsv").write_text("id\tsplit\n" + "".join(lines))

    def write(seen_with_photos):
        labels = np.r_[np.arange(seen_with_photos), np.repeat(np.arange(SEEN, len(ids)), 10)]
        noise = np.where(labels < SEEN, 4, 0.5)[:, None] * random.normal(size=(len(labels), 64))
        features = np.maximum(looks[labels] + noise + 2, 0)
        np.savez(
            "features.npz", features=features, labels=np.array(ids)[labels], backbone="net.in1k"
        )

    return write, rows


@pytest.mark.parametrize(
    ("seen_with_photos", "fitted_on"),
    [(SEEN, "rows and photos"), (60, "rows and photos"), (0, "rows")],
)
def test_best_takes_the_rows_by_itself(tagvec, planted, seen_with_photos, fitted_on):
    planted[0](seen_with_photos)
    scores = tagvec(EVALUATE, "--model best").json()
    assert (scores["fitted_on"], scores["seen_classes"]) == (fitted_on, SEEN)
    assert scores["top1"] > 70
    assert "proxy" not in scores


def test_other_models_take_them_when_asked(tagvec, planted):
    planted[0](SEEN)
    on_photos = tagvec(EVALUATE).json()
    assert "fitted_on" not in on_photos
    assert "fitted_on" not in tagvec(EVALUATE, "--model best --fit-on photos").json()
    assert tagvec(EVALUATE, "--fit-on rows").json()["top1"] > on_photos["top1"] + 10
    np.savez(
        "features.npz", **{k: v for k, v in np.load("features.npz").items() if k != "backbone"}
    )
    assert "timm" in tagvec.error(EVALUATE, "--fit-on rows")


def test_no_unseen_row_reaches_a_score_or_a_visualness(tagvec, planted):
    write, rows = planted
    write(SEEN)

    def results(store):
        scores = tagvec(EVALUATE, "--model best --store", store).json()["per_class_top1"]
        words = tagvec("visualness classes.tsv --rows net.in1k --min-images 2 --store", store).out
        return scores, words

    before = results("first")
    rows.weights[SEEN:] = 100
    assert results("second") == before
    rows.weights[:SEEN:2] = 100
    assert results("third")[1] != before[1]


def test_a_space_joins_only_for_a_gain_beyond_noise():
    base = np.tile([0.0, 100.0], 50)
    lucky = np.r_[100 - base[:41], base[41:]]  # one more class right, among many that changed
    assert choose_weights(2, lambda w: base * w[0] if not all(w) else lucky) == (1, 0)
    assert all(choose_weights(2, lambda w: base * w[0] if not all(w) else base + 1))


def test_tags_are_added_to_ready_prototypes_and_compared(tagvec, world):
    ids = [line.split("\t")[0] for line in Path("classes.tsv").read_text().splitlines()[1:]]
    colours = np.eye(5)[np.arange(25) // 5]  # these know nothing of the animals
    np.savez("mine.npz", ids=ids, vectors=colours)
    config = Path("run.toml").read_text().replace("[embeddings.glove]\ndim = 16", "")
    config += '[embeddings.mine]\nprototypes = "mine.npz"\n'
    config += '[embeddings.both]\ncombine = ["mine", "word2vec"]\n'
    Path("run.toml").write_text(config)
    results = tagvec("run run.toml --json --out out").json()
    assert {row["embedding"] for row in results["summary"]} == {"mine", "word2vec", "both"}
    [joined] = [
        each
        for each in results["stages"]
        if each["stage"].startswith("prototypes photos/both name animals/")
    ]
    assert json.loads(Path(joined["path"], "manifest.json").read_text())["facts"]["weight_2"] > 0
    section = Path("out/report.html").read_text().partition("Differences between embeddings")[2]
    assert "photos/both, name, eszsl</td><td>mine" in section


@pytest.mark.slow
def test_a_class_list_describes_the_classes_of_a_downloaded_benchmark(tagvec, web, shared):
    with zipfile.ZipFile("source.zip", "w") as archive:
        for name in ("res101.mat", "att_splits.mat"):
            archive.write(shared / "cub" / name, f"xlsa17/data/CUB/{name}")
        archive.writestr("../outside.txt", "")
    web.files["/xlsa17.zip"] = Path("source.zip").read_bytes()
    tagvec("download xlsa17 --out data --url", f"{web.url}/xlsa17.zip")
    assert not Path("outside.txt").exists()

    from zsl.datasets.xlsa17 import load_attributes

    attributes = load_attributes(Path("data/xlsa17/data/CUB"))
    lines = [f"w{n} {' '.join(map(str, row))}\n" for n, row in enumerate(attributes.vectors)]
    Path("v.txt").write_text("".join(lines))
    rows = [f"{name}\tbird\tw{n}\tbird\n" for n, name in enumerate(attributes.ids)]
    Path("birds.tsv").write_text("id\tname\tdefinition\tparent\n" + "".join(rows))
    Path("c.toml").write_text(
        'recipes = ["definition"]\n[embeddings.own]\nfile = "v.txt"\n[datasets.cub]\n'
        'xlsa17 = "data/xlsa17/data/CUB"\nclasses = "birds.tsv"\nattributes = true'
    )
    top1 = [row["top1"] for row in tagvec("run c.toml --json").json()["summary"]]
    assert top1[0] == pytest.approx(top1[1], abs=0.1)


@pytest.mark.slow
@pytest.mark.downloads_model
def test_visualness_from_tagged_photos(tagvec):
    files = {
        f"{n}.jpg": encoded(picture(0 if n < 3 else n), quality=40 + 20 * (n % 3)) for n in range(6)
    }
    write_files(files, "photos")
    rows = [f'{n}.jpg,"{"Alike" if n < 3 else "varied"},photo"\n' for n in range(6)]
    Path("tags.csv").write_text("image,tags\n" + "".join(rows))
    printed = tagvec(
        "visualness --images photos --tags tags.csv --min-images 2 --backbone", BACKBONE
    )
    first = next(csv.DictReader(printed.out.splitlines()))
    assert (first["word"], first["images"]) == ("alike", "3")


@pytest.mark.slow
@pytest.mark.downloads_model
def test_imagenet_500_takes_only_the_listed_images(tagvec, shared, wordnet_folder):
    shutil.copytree(shared / "goz", "imagenet-500", copy_function=shutil.copyfile)
    Path("imagenet-500").chmod(0o755)
    first, second = [each.id for each in read_protocol(shared / "goz") if each.split == "unseen"][
        :2
    ]
    listed = [f"{synset}_{n}\thttp://caf\xe9\n" for synset in (first, second) for n in (1, 2)]
    Path("imagenet-500/goz_v1_urls.txt").write_text("".join(listed), "latin-1")
    write_files({f"{first}/{first}_{n}.JPEG": encoded(picture(n)) for n in (1, 2, 3)})
    vectors = shared / "vectors/general-300d.vec.gz"
    command = (
        f"imagenet-500 images --json --model ridge-s2v --backbone {BACKBONE} --vectors {vectors}"
    )
    assert f"lacks 2 of the protocol's 4 test images, such as '{second}_1'" in tagvec.error(command)

    with tarfile.open(f"images/{second}.tar", "w") as archive:
        for n in (1, 2, 3):
            archive.add(f"images/{first}/{first}_{n}.JPEG", f"{second}_{n}.JPEG")
    scores = tagvec(command).json()
    assert (scores["test_images"], scores["fitted_on"]) == (4, "rows")
    assert "Off-protocol" in scores["off_protocol"]
