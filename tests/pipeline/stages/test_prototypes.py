from pathlib import Path

import numpy as np
import pytest

VECTORS = """\
Gull 9 9 9
gull 1 0 0
ivory 0 3 0
tern 0 0 4
crane 1 1 0
Sea_Lion 0 1 1
of 7 7 7
can 2 0 1
"""


def unit(*values):
    return np.array(values) / np.linalg.norm(values)


@pytest.fixture
def build(tagvec):
    """A function that builds prototypes, and returns their arrays and the warnings."""

    def build(classes, vectors=VECTORS):
        Path("v.txt").write_text(vectors)
        Path("classes.txt").write_text(classes)
        stderr = tagvec("prototypes classes.txt --vectors v.txt --out p.npz").err
        return dict(np.load("p.npz")), stderr

    return build


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("GULL", unit(1, 0, 0)),
        ("ivory gull", unit(0.5, 1.5, 0)),
        ("ivory gull, tern", unit(0.25, 0.75, 2)),
        ("gull of ivory", unit(0.5, 1.5, 0)),
        ("sea lion", unit(0, 1, 1)),
        ("can", unit(2, 0, 1)),
        ("arctic tern, Sterna", unit(0, 0, 1)),
    ],
)
def test_words_are_averaged_then_synonyms(build, name, expected):
    arrays, _ = build(name)
    np.testing.assert_allclose(arrays["vectors"], [expected], atol=1e-6)


def test_gaps_and_identical_prototypes_are_named_and_no_class_is_left_out(build):
    arrays, stderr = build("n02012849 crane\nn03126707 crane\narctic tern\nquokka\ngull\n")
    assert arrays["ids"].tolist() == ["n02012849", "n03126707", "arctic tern", "quokka", "gull"]
    assert arrays["coverage"].tolist() == ["known", "known", "partial", "unknown", "known"]
    assert not arrays["vectors"][3].any()
    assert "no prototype (1): quokka" in stderr
    assert "unknown words (1): arctic tern (lacks arctic)" in stderr
    assert "identical prototypes (1): crane [n02012849] = crane [n03126707]" in stderr


def test_names_are_shown_as_text(build):
    _, stderr = build("gull\n[bold]\x1b[2Jquokka\n")
    assert r"[bold]\x1b[2Jquokka" in stderr


def test_subword_guesses_are_named(tagvec, world):
    tagvec("import photos.jsonl --out corpus")
    tagvec("pairs corpus --out pairs")
    tagvec("train pairs --model fasttext --dim 16 --out vectors")
    Path("classes.txt").write_text("tiger\ntigers\n")
    stderr = tagvec("prototypes classes.txt --vectors vectors --out p.npz").err
    assert "guessed from subwords (1): tigers" in stderr
    tiger, tigers = np.load("p.npz")["vectors"]
    assert tiger @ tigers > 0.8
    nearest = tagvec("neighbours vectors Tigers --top 3 --json").json()["neighbours"]["Tigers"]
    assert [each["word"][:5] for each in nearest] == ["tiger"] * 3


def test_vectors_that_know_no_class_are_an_error(tagvec):
    Path("v.txt").write_text(VECTORS)
    Path("classes.txt").write_text("quokka\n")
    assert "know no word" in tagvec.error("prototypes classes.txt --vectors v.txt --out p.npz")


def test_an_input_is_never_overwritten(tagvec, build):
    build("gull\n")
    for command in ("prototypes classes.txt --vectors v.txt", "export v.txt --format parquet"):
        assert "is an input" in tagvec.error(command, "--out ./v.txt")
    assert Path("v.txt").read_text() == VECTORS


def test_neighbours(tagvec):
    Path("v.txt").write_text(VECTORS)
    lines = tagvec("neighbours v.txt gull -k 2").out.splitlines()
    assert [line.split() for line in lines] == [
        ["gull", "can", "0.894"],
        ["gull", "crane", "0.707"],
    ]
    assert "do not know 'quokka'" in tagvec.error("neighbours v.txt quokka")
