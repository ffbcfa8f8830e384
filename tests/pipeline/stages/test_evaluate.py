from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from tests.support import ANIMALS, COLOURS

EVALUATE = "evaluate --features features.npz --classes classes.tsv --prototypes p.npz"
IDS = [f"{colour}_{animal}" for colour in COLOURS for animal in ANIMALS]
ATTRIBUTES = np.array([[word in each for word in COLOURS + ANIMALS] for each in IDS], float)


@pytest.fixture(autouse=True)
def prototypes(world):
    np.savez("p.npz", ids=IDS, vectors=ATTRIBUTES)


def change(path, **changes):
    """Rewrite an .npz file, passing each named array through its function."""
    arrays = dict(np.load(path))
    for name, transform in changes.items():
        arrays[name] = transform(arrays[name])
    np.savez(path, **arrays)


def edit_classes(old, new):
    path = Path("classes.tsv")
    path.write_text(path.read_text().replace(old, new))


def write_xlsa17(**overrides):
    """Write the folder x without train_loc and val_loc, as some downloads are."""
    images = np.load("features.npz")
    labels = np.array([IDS.index(label) for label in images["labels"]])
    rows = np.arange(len(labels)) + 1
    unseen = labels % 6 == 0
    names = np.array([[f"{25 - n:03}.{name}"] for n, name in enumerate(IDS)], object)
    splits = {"trainval_loc": rows[~unseen], "test_unseen_loc": rows[unseen]}
    Path("x").mkdir()
    savemat("x/res101.mat", {"features": images["features"].T, "labels": labels[:, None] + 1})
    savemat(
        "x/att_splits.mat", {"att": ATTRIBUTES.T, "allclasses_names": names} | splits | overrides
    )
    return names.ravel().astype(str)


def test_scores_as_text_and_json(tagvec):
    scores = tagvec(EVALUATE, "--json").json()
    assert (scores["top1"], scores["top5"], scores["format_version"]) == (100, 100, 1)
    assert (scores["seen_classes"], scores["unseen_classes"], scores["test_images"]) == (20, 5, 40)
    assert "100.0 % per class" in tagvec(EVALUATE).out


@pytest.mark.slow
def test_stochastic_models_run_five_seeds(tagvec):
    noise = np.random.default_rng(0).normal(0, 5, (2000, 24))  # several batches, so order matters
    change(
        "features.npz",
        features=lambda x: np.tile(x, (10, 1)) + noise,
        labels=lambda y: np.tile(y, 10),
    )
    scores = tagvec(EVALUATE, "--model devise --json").json()
    assert len(scores["top1_runs"]) == 5
    assert scores["top1"] == pytest.approx(np.mean(scores["top1_runs"]))
    assert scores["top1_std"] == pytest.approx(np.std(scores["top1_runs"], ddof=1))
    assert scores["top1_std"] > 0


def test_an_unseen_class_without_a_prototype_scores_zero_and_is_named(tagvec):
    vectors = ATTRIBUTES.copy()
    vectors[:2] = 0  # red_tiger is unseen and red_horse is seen
    np.savez("p.npz", ids=IDS, vectors=vectors)
    finished = tagvec(EVALUATE, "--json")
    assert (finished.json()["top1"], finished.json()["top5"]) == (80, 80)
    assert "scored as 0% (1): red_tiger" in finished.err
    assert "left out of training (1): red_horse" in finished.err


def test_an_unseen_class_without_images_is_named(tagvec):
    kept = np.arange(200) >= 8
    change("features.npz", features=lambda x: x[kept], labels=lambda y: y[kept])
    finished = tagvec(EVALUATE, "--json")
    assert finished.json()["unseen_without_images"] == ["red_tiger"]
    assert "not in the mean (1): red_tiger" in finished.err


def test_only_eszsl_under_the_thesis_preset_sees_lengths(tagvec):
    def scores(flags):
        return tagvec(EVALUATE, "--json", flags).json()

    flags = ["--model eszsl", "--preset thesis", "--model eszsl --preset thesis"]
    before = [scores(each) for each in flags]
    np.savez("p.npz", ids=IDS, vectors=ATTRIBUTES, norms=2.0 ** (np.arange(25) % 7))
    unchanged = [scores(each) == old for each, old in zip(flags, before, strict=True)]
    assert unchanged == [True, True, False]


@pytest.mark.parametrize(
    ("break_input", "cause"),
    [
        (
            lambda: change("features.npz", features=lambda x: np.where(x == x[7, 0], np.nan, x)),
            "NaN or infinity, first in row 7",
        ),
        (lambda: change("features.npz", labels=lambda y: y[1:]), "200 feature rows but 199 labels"),
        (
            lambda: change("features.npz", labels=lambda y: y.astype(object)),
            "'labels' is not an array of plain",
        ),
        (lambda: np.savez("features.npz", x=[1]), "has no array 'features'"),
        (lambda: Path("features.npz").write_text("text"), "is not an .npz file"),
        (lambda: Path("features.npz").unlink(), "features.npz does not exist"),
        (
            lambda: edit_classes("red_horse\tred horse\tseen\n", ""),
            "labels missing from the class list: 'red_horse'",
        ),
        (
            lambda: edit_classes("split\n", "split\nred_horse\tred horse\tunseen\n"),
            "'red_horse' is both unseen (line 2) and seen",
        ),
        (lambda: edit_classes("split", "group"), "no column 'split'"),
        (lambda: edit_classes("unseen", "seen"), "marks no class as unseen"),
        (
            lambda: change("p.npz", ids=lambda x: x[1:], vectors=lambda x: x[1:]),
            "lack the classes 'red_tiger'",
        ),
        (lambda: change("p.npz", vectors=lambda x: x + np.inf), "hold NaN or infinity"),
        (lambda: np.savez("p.npz", ids=IDS, vectors=ATTRIBUTES, format_version=2), "newer tagvec"),
    ],
)
def test_bad_inputs_name_the_cause(tagvec, break_input, cause):
    break_input()
    assert cause in tagvec.error(EVALUATE)


def test_xlsa17_without_validation_keys(tagvec):
    write_xlsa17()
    assert tagvec("evaluate --xlsa17 x --json").json()["top1"] == 100


def test_xlsa17_joins_names_that_are_spelled_differently(tagvec):
    names = write_xlsa17()
    respelled = [
        name.replace("_", "s_") if n % 2 else name[4:].upper() for n, name in enumerate(names)
    ]
    np.savez("p.npz", ids=respelled[::-1], vectors=ATTRIBUTES[::-1])
    assert tagvec("evaluate --xlsa17 x --prototypes p.npz --json").json()["top1"] == 100
    np.savez("p.npz", ids=["025.Albatross", *names[1:]], vectors=ATTRIBUTES)
    assert "lack the classes '025.red_tiger'" in tagvec.error(
        "evaluate --xlsa17 x --prototypes p.npz"
    )


def test_xlsa17_names_make_prototypes(tagvec):
    write_xlsa17()
    rows = zip(COLOURS + ANIMALS, np.eye(10).astype(str), strict=True)
    Path("v.txt").write_text("".join(f"{word} {' '.join(row)}\n" for word, row in rows))
    tagvec("prototypes x --vectors v.txt --out p.npz")
    assert tagvec("evaluate --xlsa17 x --prototypes p.npz --json").json()["top1"] == 100


def test_xlsa17_splits_must_not_overlap(tagvec):
    write_xlsa17(trainval_loc=np.arange(8, 30))
    assert "both seen and unseen: '025.red_tiger'" in tagvec.error("evaluate --xlsa17 x")
