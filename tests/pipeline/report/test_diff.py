"""`tagvec diff`, on vectors whose changes are known."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embeddings.vectors.alignment import nearest_to_each, similarity_correlations
from embeddings.vectors.table import WordVectors
from pipeline.report.files import report_files
from pipeline.service import steps
from tests.support import ANIMALS, COLOURS

WORDS = COLOURS + ANIMALS + [f"word{letter}" for letter in "abcdefghijklmnopqrst"]
ROWS = dict(zip(WORDS, np.random.default_rng(0).normal(size=(30, 12)), strict=True))
CONFIG = """
threads = 1
[embeddings.given]
file = "given.txt"
[datasets.animals]
features = "features.npz"
classes = "classes.tsv"
[publish]
to = "out"
"""
REPORT = Path("tagvec-store/reports/animals")


def write(name, rows):
    Path(name).write_text("".join(f"{w} {' '.join(map(str, row))}\n" for w, row in rows.items()))
    return name


def cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def edited():
    """`tiger` moves next to `worda`, `wordt` is lost, and one word is gained."""
    rows = ROWS | {"tiger": ROWS["worda"] + 0.1 * ROWS["tiger"], "<i>\x1bnew": -ROWS["wordb"]}
    del rows["wordt"]
    return rows


@pytest.fixture
def pair():
    return f"{write('a.txt', ROWS)} {write('b.txt', edited())}"


def test_without_classes_the_shared_words_are_compared(tagvec, pair):
    found = tagvec("diff --json --top 2", pair).json()
    moved = cosine(ROWS["tiger"], edited()["tiger"])
    assert (found["format_version"], found["compared"], found["same_space"]) == (1, "words", True)
    assert found["mean_cosine"] == pytest.approx((28 + moved) / 29, abs=1e-3)
    assert (found["words"]["gained"], found["words"]["lost"]) == (["<i>\x1bnew"], ["wordt"])
    first, _ = found["moved"]
    assert (first["name"], first["cosine"]) == ("tiger", pytest.approx(moved, abs=1e-3))
    assert first["neighbours_after"]["words"][0] == "worda"
    nearest = sorted(WORDS, key=lambda word: -cosine(ROWS[word], ROWS["tiger"]))
    assert first["neighbours_before"]["words"] == nearest[1:6]
    assert r"1: <i>\x1bnew" in tagvec("diff", pair).out


def test_a_class_without_a_prototype_on_one_side_is_left_out_of_the_mean(tagvec, pair):
    Path("list.txt").write_text("tiger\nwordb\nwordt\nokapi\n")
    found = tagvec("diff --json --classes list.txt", pair).json()
    moved = cosine(ROWS["tiger"], edited()["tiger"])
    assert found["mean_cosine"] == pytest.approx((1 + moved) / 2, abs=1e-3)
    assert found["classes"] == {"a": 3, "b": 2, "shared": 2, "gained": [], "lost": ["wordt"]}
    assert found["moved"][0]["neighbours_after"]["classes"] == ["wordb"]


@pytest.mark.parametrize("dim", [12, 20])
def test_another_space_is_named_and_not_rotated_away(tagvec, dim):
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(dim, dim)))[0][:12]
    write("b.txt", {word: row @ rotation for word, row in edited().items()})
    printed = tagvec("diff --json", write("a.txt", ROWS), "b.txt")
    found = printed.json()
    assert "different spaces" in printed.err
    assert (found["same_space"], found["moved"][0]["name"]) == (False, "tiger")
    if dim == 12:
        assert abs(found["mean_cosine"]) < 0.4
    else:
        assert found["mean_cosine"] is None
        assert "12 and 20 dimensions" in printed.err
    assert "correlation" in tagvec("diff a.txt b.txt").out


def test_nothing_in_common_and_missing_inputs(tagvec, pair):
    other = write("c.txt", {"okapi": ROWS["tiger"]})
    assert tagvec("diff --json a.txt", other).json()["mean_cosine"] is None
    assert "no class or word in common" in tagvec("diff a.txt", other).err
    assert "give --classes" in tagvec.error("diff --features f.npz", pair)
    assert "absent.txt" in tagvec.error("diff a.txt absent.txt")


def test_features_give_the_scores_of_evaluate_with_a_paired_interval(tagvec, world):
    write("a.txt", ROWS)
    write("b.txt", ROWS | dict.fromkeys(ANIMALS + COLOURS[1:], ROWS["tiger"]))
    data = "--classes classes.tsv --features features.npz --json"
    [row] = tagvec("diff a.txt b.txt", data).json()["scores"]
    tagvec("prototypes classes.tsv --vectors b.txt --out p.npz")
    top1 = tagvec("evaluate --prototypes p.npz", data).json()["top1"]
    assert row["b"]["mean"] == pytest.approx(top1)
    assert row["difference"]["mean"] == pytest.approx(top1 - row["a"]["mean"])
    assert row["difference"]["low"] < row["difference"]["high"] < 0


@pytest.fixture
def first_release(tagvec, world):
    Path("run.toml").write_text(CONFIG)
    write("given.txt", ROWS)
    tagvec("publish run.toml")
    assert not REPORT.exists()
    write("given.txt", edited())


@pytest.mark.parametrize("caller", ["publish", "service"])
def test_the_report_of_a_second_release_compares_it(tagvec, first_release, monkeypatch, caller):
    if caller == "publish":
        tagvec("publish run.toml")
    else:
        monkeypatch.setenv("TAGVEC_CONFIG", "run.toml")
        job = steps.start()
        steps.report(job)
        steps.release(job)
    results = json.loads((REPORT / "results.json").read_text())
    found = tagvec("diff out/animals/v1 out/animals/v2 --json").json()
    assert results["comparison"]["a"]["location"] == "animals/v1"
    assert results["comparison"]["moved"] == found["moved"]
    assert all("tiger" in row["name"] for row in found["moved"][:3])
    old, new = (np.load(f"out/animals/v{n}/prototypes.npz")["vectors"] for n in (1, 2))
    assert found["mean_cosine"] == pytest.approx((old * new).sum(axis=1).mean(), abs=1e-3)

    measured = tagvec("diff out/animals/v1 out/animals/v2 --features features.npz --json").json()
    for key in ("a", "b", "difference"):
        assert found["scores"][0][key] == pytest.approx(measured["scores"][0][key])
    page = (REPORT / "report.html").read_text()
    assert "Changes since the previous release" in page
    assert "&lt;i&gt;" in page
    assert report_files(results)["report.html"] == page


def test_a_release_lends_its_classes_to_plain_vectors(tagvec, first_release):
    found = tagvec("diff out/animals --json", write("a.txt", ROWS)).json()
    assert (found["classes"]["shared"], found["mean_cosine"]) == (25, 1)


def test_the_words_of_a_forgotten_owner_stay_out_of_the_report(tagvec, world):
    trained = '[corpora.photos]\nfiles = "photos.jsonl"\nmin_users = 1\n[embeddings.svd]\ndim = 8'
    Path("run.toml").write_text(CONFIG.replace('[embeddings.given]\nfile = "given.txt"', trained))
    tagvec("publish run.toml")
    tagvec("forget user1")
    assert "v2 is not compared" in tagvec("publish run.toml").err
    assert not REPORT.exists()


def test_a_damaged_predecessor_does_not_fail_the_release(tagvec, first_release):
    Path("out/animals/v1/scores.json").write_text("{}")
    printed = tagvec("publish run.toml")
    assert printed.out == "out/animals/v2\n"
    assert "v2 is not compared" in printed.err


@given(seed=st.integers(0, 1000), size=st.integers(3, 12))
def test_the_measures_match_their_definitions(seed, size):
    rng = np.random.default_rng(seed)
    words = WORDS[:size]
    tables = [WordVectors(words, rng.normal(size=(size, dim))) for dim in (4, 7)]
    profiles = [[cosine(table.matrix[0], row) for row in table.matrix] for table in tables]
    found = similarity_correlations(*tables, words)
    assert found[0] == pytest.approx(np.corrcoef(profiles)[0, 1])
    [nearest] = nearest_to_each(tables[0], tables[0].matrix[:1], 3)
    assert nearest == [word for word, _ in tables[0].nearest(tables[0].matrix[0], 3)]
