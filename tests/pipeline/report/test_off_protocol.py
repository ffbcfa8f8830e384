"""Scores on ImageNet-500's classes with other images than the protocol's."""

import hashlib
import json
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest

from pipeline.classes import imagenet500
from pipeline.release.card import _scores as card_scores
from pipeline.report.files import report_files, report_from_json
from pipeline.report.published import published_figure
from pipeline.report.results import Cell, RunResults, Source
from pipeline.report.text import score_tables
from tests.support import ROOT
from zsl.datasets.dataset import GOZ_BACKBONE

EVALUATE = "evaluate --classes c.csv --prototypes p.npz --features f.npz"
MARK = "Off-protocol: scored on 12 images of 4 classes"


@pytest.mark.parametrize(
    ("change", "mark"),
    [
        ({}, None),
        ({"test_images": 612_345}, "Off-protocol: scored on 612,345 images of 500 classes"),
        ({"test_images": 49_999}, "Off-protocol: scored on 49,999 images"),
        ({"backbone": "resnet101.tv_in1k"}, "has not checked which they are"),
    ],
)
def test_only_the_protocols_images_get_a_quoted_figure(shared, change, mark):
    classes = imagenet500.read_protocol(shared / "goz")
    scores = {
        "per_class_top1": {each.id: 0 for each in classes if each.split == "unseen"},
        "seen_classes": 1000,
        "unseen_classes": 500,
        "test_images": 50_000,
        "backbone": GOZ_BACKBONE,
        "attributes": None,
        "model": "ridge-s2v",
        "embedding": "word2vec",
        "recipe": "name",
        "seen_without_images": [],
        "seen_without_prototype": [],
        "unseen_without_images": [],
    }
    scores = imagenet500.with_protocol_mark(scores | change)
    if mark:
        assert mark in scores["off_protocol"]
        assert published_figure(scores) is None
    else:
        assert "off_protocol" not in scores
        assert published_figure(scores).top1 == 17.1


def test_a_stored_score_is_reused_and_marked_everywhere(tagvec, monkeypatch):
    ids = [f"class{letter}" for letter in "abcdefghijklmnopqrstuvwx"]
    rows = [f"{each},{each},{'unseen' if each in ids[:4] else 'seen'}" for each in ids]
    Path("c.csv").write_text("\n".join(["id,name,split", *rows]))
    rng = np.random.default_rng(0)
    np.savez("p.npz", ids=ids, vectors=rng.normal(size=(24, 4)))
    np.savez("f.npz", features=rng.normal(size=(72, 5)), labels=np.repeat(ids, 3))
    unmarked = tagvec(EVALUATE, "--json").json()
    assert "off_protocol" not in unmarked

    checksum = hashlib.sha256(" ".join(ids[:4]).encode()).hexdigest()
    monkeypatch.setattr(imagenet500, "UNSEEN_SHA256", checksum)
    printed = tagvec(EVALUATE)
    assert "reused" in printed.err
    assert MARK in printed.out
    scores = tagvec(EVALUATE, "--json").json()
    assert MARK in scores["off_protocol"]

    results = RunResults([Cell("imagenet", "c", Source(None, "glove"), "name", scores)])
    assert MARK in score_tables(results.summary())
    assert MARK in card_scores({"model": "ridge-s2v", "top1": 1}, results.summary())
    Path("earlier.json").write_text(json.dumps(unmarked))
    for files in (report_files(results.portable_json()), report_from_json(Path("earlier.json"))):
        for name in ("report.html", "results.json", "results.csv"):
            assert MARK in files[name]


def test_the_manuals_script_unpacks_only_the_listed_images():
    Path("imagenet").mkdir()
    for class_id in ("n01", "n02"):
        with tarfile.open(f"imagenet/{class_id}.tar", "w") as archive:
            for number in (1, 11, 2):
                archive.addfile(tarfile.TarInfo(f"{class_id}_{number}.JPEG"))
    Path("goz_v1_urls.txt").write_bytes(b"n01_1\ta_b.jpg\nn01_2\tcaf\xe9.jpg\nn02_11\tc.gif\n")
    page = (ROOT / "docs/how-to/run-imagenet-500.md").read_text("utf-8")
    [script] = [block for block in page.split("```") if block.startswith("sh\nfor id")]
    subprocess.run(["bash", "-e", "-c", script.removeprefix("sh")], check=True)
    unpacked = sorted(path.as_posix() for path in Path("unseen").glob("*/*"))
    assert unpacked == ["unseen/n01/n01_1.JPEG", "unseen/n01/n01_2.JPEG", "unseen/n02/n02_11.JPEG"]
