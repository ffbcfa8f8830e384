import pickle
import re
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.classes import imagenet
from pipeline.classes.imagenet500 import read_protocol
from pipeline.files.downloads.catalogue import CATALOGUE
from pipeline.workflows.config import load_config
from tests.support import ROOT
from zsl.datasets import dataset
from zsl.datasets.samples import Shards

SEEN = imagenet.ilsvrc_ids()[:50]
UNSEEN = sorted(set(imagenet.imagenet_ids()) - set(imagenet.ilsvrc_ids()))[:10]
EVALUATE = "evaluate --classes goz --prototypes p.npz --json"


def write_h5(path, images, **settings):
    with h5py.File(path, "w") as file:
        for class_id, rows in images.items():
            file.create_dataset(f"images/{class_id}", data=rows, **settings)
            file[f"idx/{class_id}"] = np.arange(len(rows))


@pytest.fixture
def images():
    """A small protocol whose features are a noisy picture of the prototypes."""
    rng = np.random.default_rng(0)
    Path("goz").mkdir()
    Path("goz/train").write_bytes(pickle.dumps(SEEN, 3))
    Path("goz/goz_v1").write_bytes(pickle.dumps(UNSEEN, 3))
    vectors = rng.normal(size=(60, 6))
    np.savez("p.npz", ids=SEEN + UNSEEN, vectors=vectors)
    means = zip(SEEN + UNSEEN, vectors @ rng.normal(size=(6, 16)), strict=True)
    return {each: (mean + rng.normal(0, 2, (9, 16))).astype("f4") for each, mean in means}


def test_the_published_lists(shared):
    classes = read_protocol(shared / "goz")
    assert Counter(each.split for each in classes) == {
        "seen": 800,
        "validation": 200,
        "unseen": 500,
    }
    assert {each.id for each in classes if each.split != "unseen"} == set(imagenet.ilsvrc_ids())


def test_the_lists_are_downloaded_once_and_checked(tagvec, shared, web, monkeypatch):
    item = replace(CATALOGUE["imagenet-500"], url=web.url)
    monkeypatch.setitem(CATALOGUE, "imagenet-500", item)
    web.files = {f"/{name}": (shared / "goz" / name).read_bytes() for name in item.files}
    for _ in range(2):
        assert re.match(r"queries: 2,\d\d\d ", tagvec("collect imagenet-500 --dry-run").out)
        web.files["/train"] += b" "
    assert "does not match its checksum" in tagvec.error("download imagenet-500 --out goz")


def test_a_pickle_is_never_run(tagvec, images):
    class Trap:
        def __reduce__(self):
            return open, ("trapped", "w")

    Path("goz/goz_v1").write_bytes(pickle.dumps([*UNSEEN, Trap()]))
    assert "not a plain list of ImageNet ids" in tagvec.error("collect goz --dry-run")
    assert not Path("trapped").exists()


def test_every_layout_gives_the_same_scores(tagvec, images, monkeypatch):
    labels = np.repeat(list(images), 9)
    np.savez("f.npz", features=np.concatenate(list(images.values())), labels=labels)
    expected = tagvec(EVALUATE, "--features f.npz").json()
    assert 40 < expected["top1"] < 100

    write_h5("train.h5", {each: images[each] for each in SEEN}, compression="gzip")
    # The seen classes' images in the test file must not be trained on.
    write_h5("test.h5", images | {each: -images[each] for each in SEEN})
    scores = tagvec(EVALUATE, "--features train.h5 --features test.h5").json()
    assert scores == expected | {"backbone": "the ImageNet-500 protocol's ResNet (in1k)"}
    monkeypatch.setattr(dataset, "IN_MEMORY_UP_TO", 0)
    assert tagvec(EVALUATE, "--features f.npz --store other").json() == expected


@given(st.lists(st.integers(1, 5), min_size=1), st.data())
def test_shards_index_like_one_matrix(sizes, data):
    matrix = np.arange(2 * sum(sizes)).reshape(-1, 2)
    rows = np.array(data.draw(st.lists(st.integers(0, len(matrix) - 1))), int)
    assert (Shards(np.split(matrix, np.cumsum(sizes)[:-1]))[rows] == matrix[rows]).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows * np.nan, "NaN or infinity"),
        (lambda rows: rows[:, :3], "differ in width"),
        (lambda rows: rows[0], "one row of numbers per image"),
    ],
)
def test_bad_h5_files(tagvec, images, change, cause):
    write_h5("f.h5", images | {SEEN[3]: change(images[SEEN[3]])})
    assert cause in tagvec.error(EVALUATE, "--features f.h5")
    Path("cut.h5").write_bytes(Path("f.h5").read_bytes()[:5000])
    assert "cut short or damaged" in tagvec.error(EVALUATE, "--features cut.h5")


@pytest.mark.parametrize(("backbone", "count"), [("resnet50.a1_in1k", 1), ("vit.augreg_in21k", 10)])
def test_unseen_classes_that_the_backbone_knows_are_named(tagvec, images, backbone, count):
    rows = [f"{each},{'unseen' if n >= 49 else 'seen'}" for n, each in enumerate(SEEN + UNSEEN[:9])]
    Path("c.csv").write_text("\n".join(["id,split", *rows, f"{UNSEEN[9]},seen"]))
    features, labels = np.concatenate(list(images.values())), np.repeat(list(images), 9)
    np.savez("f.npz", features=features, labels=labels, backbone=backbone)
    said = tagvec("evaluate --classes c.csv --prototypes p.npz --features f.npz").err
    assert re.search(rf"unseen classes that {backbone} was trained on.* \({count}\)", said)


@pytest.mark.parametrize("name", ["imagenet-500", "table-3.1", "table-3.8"])
def test_the_example_configs_load(name):
    path = Path(shutil.copy(next(ROOT.glob(f"[eb]*/{name}.toml")), "."))
    Path("ClueWeb12").mkdir()
    files = re.findall(r'"([\w.-]+\.(?:vec|txt|gz|bz2|csv|h5))"', path.read_text())
    for file in [*files, "ClueWeb12/0.warc.gz"]:
        Path(file).touch()
    assert load_config(path).datasets["imagenet-500"].features == [
        Path("train.h5"),
        Path("test.h5"),
    ]
