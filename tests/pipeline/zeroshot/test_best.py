"""The recipe `best`, and vectors that are combined."""

from pathlib import Path

import numpy as np
import pytest

from embeddings.arrays import normalise_rows
from tests.support import ANIMALS, COLOURS

BOTH = "--vectors first.txt --vectors second.txt"


def write_vectors(name, words, rows):
    lines = (f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, rows, strict=True))
    Path(name).write_text("".join(lines))


def build_prototypes(tagvec, *flags):
    tagvec("prototypes c.csv --out p.npz", *flags)
    return np.load("p.npz")["vectors"]


@pytest.fixture
def birds():
    Path("c.csv").write_text("name,definition,parent\ngull,white,seabird\nseabird,x,animal\n")
    write_vectors("first.txt", ["gull", "white", "seabird", "animal"], 3 * np.eye(4))
    write_vectors("second.txt", ["gull", "white"], 50 * np.eye(2))


def test_best_mixes_name_definition_and_fading_ancestors_in_each_space(tagvec, birds):
    own = normalise_rows(np.array([0.65, 0.35, 0, 0]))
    ancestors = normalise_rows(np.array([0, 0, 1, 0.8]))
    first = normalise_rows(0.7 * own + 0.3 * ancestors)
    np.testing.assert_allclose(
        build_prototypes(tagvec, "--recipe Best --vectors first.txt")[0], first, 1e-5
    )
    gull, seabird = build_prototypes(tagvec, "--recipe best", BOTH)
    np.testing.assert_allclose(gull, np.r_[first, own[:2]] / 2**0.5, 1e-5)
    np.testing.assert_allclose(seabird, normalise_rows(np.array([0, 0, 0.7, 0.3, 0, 0])), 1e-5)


def test_any_recipe_takes_combined_vectors_at_equal_lengths(tagvec, birds):
    np.testing.assert_allclose(
        build_prototypes(tagvec, BOTH)[0], np.r_[1, 0, 0, 0, 1, 0] / 2**0.5, 1e-5
    )
    said = tagvec("prototypes c.csv --out p.npz --recipe best", BOTH).err
    assert "unknown to the vectors in place 2 (1): seabird" in said
    Path("scores.csv").write_text("word,visualness\nwhite,-3\n")
    weighted = build_prototypes(tagvec, BOTH, "--recipe visualness --visualness scores.csv")
    np.testing.assert_allclose(weighted[0], np.r_[0, 1, 0, 0, 0, 1] / 2**0.5, 1e-5)


def test_ancestors_come_from_wordnet_and_a_circle_of_parents_ends(tagvec, wordnet_folder):
    write_vectors("first.txt", ["gull", "larid", "vertebrate", "entity"], np.eye(4))
    Path("c.csv").write_text("id,definition,parent\nn02041246,x,\n")
    [[gull, larid, vertebrate, entity]] = build_prototypes(
        tagvec, "--recipe best --vectors first.txt"
    )
    assert gull > larid > vertebrate > entity == 0
    Path("c.csv").write_text("name,definition,parent\ngull,x,larid\nlarid,x,gull\n")
    assert build_prototypes(tagvec, "--recipe best --vectors first.txt")[:, :2].all()


def test_children_come_from_wordnet_unless_the_list_gives_a_parent(tagvec, wordnet_folder):
    write_vectors("first.txt", ["gull", "kittiwake"], np.eye(2))
    flags = "--recipe best --vectors first.txt"
    Path("c.csv").write_text("id,definition,parent\nn02041246,x,\n")
    [[gull, kittiwake]] = build_prototypes(tagvec, flags)
    assert gull > kittiwake > 0
    Path("c.csv").write_text("id,definition,parent\nn02041246,x,thing\n")
    assert build_prototypes(tagvec, flags).tolist() == [[1, 0]]


@pytest.fixture
def two_spaces(world):
    """The first set of vectors knows colours and animals; the second only misleads."""
    header, *rows = Path("classes.tsv").read_text().splitlines()
    rng = np.random.default_rng(0)
    described = [f"{row}\tword{number}\tthing" for number, row in enumerate(rows)]
    Path("classes.tsv").write_text("\n".join([f"{header}\tdefinition\tparent", *described]))
    write_vectors("first.txt", COLOURS + ANIMALS, rng.normal(size=(10, 16)))
    write_vectors("second.txt", [f"word{n}" for n in range(25)], rng.normal(size=(25, 8)))
    with np.load("features.npz") as file:
        features, labels = file["features"], file["labels"]
    noise = rng.normal(0, features.std(), features.shape)
    np.savez("features.npz", features=features + noise, labels=labels)


def test_a_misleading_space_is_weighed_down_whatever_the_test_images(tagvec, two_spaces):
    command = f"prototypes classes.tsv {BOTH} --recipe best --features features.npz --out"
    tagvec(command, "p.npz")
    assert np.load("p.npz")["weight_1"] > np.load("p.npz")["weight_2"]
    features, labels = np.load("features.npz").values()
    unseen = [f"{colour}_{animal}" for colour, animal in zip(COLOURS, ANIMALS, strict=True)]
    features[np.isin(labels, unseen)] *= -1
    np.savez("features.npz", features=features, labels=labels)
    tagvec(command, "q.npz")
    np.testing.assert_array_equal(np.load("p.npz")["vectors"], np.load("q.npz")["vectors"])


def test_a_classifier_remembers_all_its_vectors(tagvec, two_spaces):
    tagvec("fit features.npz --classes classes.tsv --recipe best --model best --out model", BOTH)
    classify = "classify features.npz --model model --classes classes.tsv --json"
    assert tagvec(classify).json() == tagvec(classify, BOTH).json()
    assert "another space" in tagvec.error(classify, "--vectors second.txt --vectors first.txt")


CONFIG = """
recipes = "best"
models = "best"
embeddings.both.combine = ["first", "%s"]
embeddings.first.file = "first.txt"
embeddings.second.file = "second.txt"
datasets.animals = { features = "features.npz", classes = "classes.tsv" }
"""


def test_a_config_combines_as_the_commands_do_and_publishes_one_space(tagvec, two_spaces):
    Path("best.toml").write_text(CONFIG % "second")
    rows = {row["embedding"]: row for row in tagvec("run best.toml --json").json()["summary"]}
    tagvec("prototypes classes.tsv --recipe best --features features.npz --out p.npz", BOTH)
    evaluate = "evaluate --features features.npz --classes classes.tsv --prototypes p.npz --json"
    assert rows["both"]["top1"] == tagvec(evaluate, "--model best").json()["top1"]
    tagvec("publish best.toml --to out")
    assert np.load("out/animals/v1/prototypes.npz")["vectors"].shape == (25, 16)


def test_mistakes_are_named(tagvec, two_spaces):
    Path("best.toml").write_text(CONFIG % "secnd")
    assert "cannot combine 'secnd'" in tagvec.error("run best.toml")
    Path("best.toml").write_text(CONFIG % "second" + 'publish.embedding = "both"')
    assert "not an encoder or a combination" in tagvec.error("publish best.toml --to out")
    command = "prototypes classes.tsv --out p.npz"
    assert "takes no other part" in tagvec.error(command, BOTH, "--recipe best+parent")
    eighteen_vectors = " ".join([BOTH] * 9)
    assert "at most 16" in tagvec.error(command, eighteen_vectors)
