import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors

import pipeline
from pipeline.release.card import model_card
from pipeline.release.index import Index, Origin
from pipeline.store import open_store
from tests.support import ANIMALS, COLOURS

WORDS = COLOURS + ANIMALS + [f"word{letter}" for letter in "abcdefghijklmnopqrst"]
PUBLISH = "publish v.txt --classes classes.tsv --name animals --to out"
FIT = "fit features.npz --classes classes.tsv --out model --vectors"
CLASSIFY = "classify features.npz --model model --classes classes.tsv --json"

pytestmark = pytest.mark.usefixtures("world")


def write_vectors(seed, dim=12, words=WORDS, name="v.txt"):
    """The same vectors for each seed, but for a little noise and a rotation of its own."""
    rng = np.random.default_rng(seed)
    rows = np.random.default_rng(99).normal(size=(len(words), dim))
    rotation, _ = np.linalg.qr(rng.normal(size=(dim, dim)))
    rows = (rows + rng.normal(0, 0.01, rows.shape)) @ rotation
    lines = (f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, rows, strict=True))
    Path(name).write_text("".join(lines))


@pytest.fixture
def publish(tagvec):
    def publish(seed, flags="", **vectors):
        write_vectors(seed, **vectors)
        return tagvec(PUBLISH, flags).err

    return publish


def about(version):
    return json.loads(Path(f"out/animals/v{version}/release.json").read_text())


def mean_cosine(first, second):
    old, new = (np.load(f"out/animals/v{each}/prototypes.npz") for each in (first, second))
    return (old["vectors"] * new["vectors"]).sum(axis=1).mean()


def labels(tagvec, flags=""):
    return [image["labels"][0]["id"] for image in tagvec(CLASSIFY, flags).json()["images"]]


def agreement(first, second):
    return np.mean(np.array(first) == np.array(second))


def test_each_release_is_rotated_onto_the_one_before(publish):
    for seed in range(3):
        assert "another space" not in publish(seed)
    assert mean_cosine(1, 3) > 0.99
    assert about(1)["parent"] is None
    assert about(3)["parent"]["release"] == "animals/v2"
    assert about(3)["space"] == about(1)["space"]
    drift = about(3)["drift"]
    assert drift["mean_cosine"] == pytest.approx(mean_cosine(2, 3), abs=1e-3)
    assert drift["cosine_before"] < 0.5 < 0.99 < drift["cosine_after"]
    exported = KeyedVectors.load_word2vec_format("out/animals/v3/vectors.txt")
    assert (exported.vectors == pipeline.load_release("out/animals").vectors.matrix).all()


def test_the_same_vectors_are_nothing_new_whatever_came_since(tagvec, publish):
    for seed in range(3):
        publish(seed)
    for seed in range(3):
        assert f"nothing new: these are the files of v{seed + 1}" in publish(seed)
    assert "nothing new" in publish(1, "--store elsewhere")
    assert "nothing new" in tagvec(PUBLISH.replace("v.txt", "out/animals/v3/vectors")).err

    Path("out/animals/v2/vectors.bin").write_text("damage")
    assert "whole again" in publish(1, "--store third")
    tagvec("verify out/animals/v2")


def test_a_classifier_takes_aligned_releases_in_either_direction(tagvec, publish):
    publish(0)
    tagvec(FIT, "out/animals")
    expected = labels(tagvec)
    publish(1)
    publish(2)
    shutil.rmtree("tagvec-store")
    assert agreement(labels(tagvec), expected) > 0.98  # `latest` is v3 by now
    tagvec(FIT, "out/animals/v3")
    assert agreement(labels(tagvec, "--vectors out/animals/v1"), expected) > 0.98


def test_a_classifier_fitted_before_its_vectors_were_rotated_takes_the_series(tagvec, publish):
    publish(0)
    publish(1)
    tagvec(FIT, "v.txt")
    expected = labels(tagvec)
    publish(2)
    shutil.rmtree("tagvec-store")
    assert agreement(labels(tagvec, "--vectors out/animals"), expected) > 0.98
    assert "another space" in tagvec.error(CLASSIFY, "--vectors v.txt")


@pytest.mark.parametrize(
    ("flags", "vectors", "reason"),
    [
        ("--no-align", {}, "alignment was turned off"),
        ("", {"dim": 8}, "it has 8 dimensions, and that release 12"),
        ("", {"words": [*WORDS[:10], *(f"{word}x" for word in WORDS)]}, "share 10 words"),
    ],
)
def test_another_space_is_named_on_publishing_and_loading(tagvec, publish, flags, vectors, reason):
    publish(0)
    tagvec(FIT, "out/animals/v1")
    assert reason in publish(1, flags, **vectors)
    assert pipeline.load_release("out/animals").version == 1
    tagvec("promote out/animals/v2")
    with pytest.warns(UserWarning, match=reason):
        pipeline.load_release("out/animals")
    assert reason in tagvec("neighbours out/animals tiger").err
    assert reason in tagvec.error(CLASSIFY, "--vectors out/animals")
    assert reason in Path("out/animals/v2/README.md").read_text()
    assert about(2)["space"] != about(1)["space"]
    assert about(2)["drift"] is None

    assert "another space" not in publish(2, **vectors)
    assert about(3)["space"] == about(2)["space"]


def test_the_parent_is_latest_and_a_damaged_one_stops_the_release(tagvec, publish):
    publish(0)
    publish(1, "--no-align")
    tagvec("promote out/animals/v2")
    tagvec("rollback out/animals")
    publish(2)
    tagvec("promote out/animals/v3")
    assert about(3)["parent"]["version"] == 1

    Path("out/animals/v3/vectors/vectors.npy").write_text("damage")
    write_vectors(3)
    assert "cannot align with the previous release" in tagvec.error(PUBLISH)
    tagvec("withdraw out/animals/v3 --reason damaged")
    publish(3)
    assert mean_cosine(1, 4) > 0.99


def test_an_index_without_origins_gives_a_parent(publish):
    publish(0)
    path = Path("out/animals/index.json")
    index = Index.from_bytes(path.read_bytes(), "")
    index.releases[0] = index.releases[0].model_copy(update=Origin().model_dump())
    path.write_bytes(index.to_bytes())
    publish(1)
    assert mean_cosine(1, 2) > 0.99


def test_a_retrained_release_keeps_its_subwords_users_and_provenance(tagvec):
    config = Path("run.toml").read_text().replace("[embeddings.glove]\ndim = 16\n", "")
    config = config.replace("word2vec]", "fasttext]\nbuckets = 500\nepochs = 2").replace(
        ', "eszsl"', ""
    )
    Path("run.toml").write_text(config + '[publish]\nto = "out"\nmargin = 100\n')
    tagvec("publish run.toml")
    assert "animals/v1" in tagvec("forget user1").out
    tagvec("publish run.toml")

    release = pipeline.load_release("out/animals")
    vectors = release.about["vectors"]
    stored = {each.checksum: each for each in open_store(None).all("vectors")}
    trained = pipeline.load_vectors(stored[vectors["rotation"]["from"]].home)
    rotation = np.load("out/animals/v2/vectors/rotation.npy")
    for word in ("tiger", "tigerish"):
        np.testing.assert_allclose(release.vectors[word], trained[word] @ rotation, atol=1e-4)
    assert (np.load("out/animals/v2/vectors/users.npy") == trained.users).all()
    assert "`vectors/users.npy`" in Path("out/animals/v2/README.md").read_text()
    assert vectors["settings"]["model"] == "fasttext"
    (corpus,) = release.about["corpora"]
    kept = [line for line in Path("photos.jsonl").read_text().splitlines() if '"user1"' not in line]
    assert corpus["records"] == len(kept)
    assert about(1)["corpora"][0]["records"] == 600
    assert "nothing new" in tagvec("publish run.toml").err

    assert "animals/v2" in tagvec("forget user2").out
    assert "forgotten owner" in tagvec.error("publish run.toml --quick --classes classes.tsv")


def test_quick_releases_on_outdated_vectors_are_marked(tagvec):
    config = '[embeddings.own]\nfile = "v.txt"\n[datasets.animals]\nclasses = "classes.tsv"\n'
    Path("run.toml").write_text(config + 'features = "features.npz"\n[publish]\nto = "out"\n')
    Path("pets.txt").write_text("red tiger\nblue whale\n")
    quick = "publish run.toml --quick --classes pets.txt"
    for seed in range(2):
        write_vectors(seed)
        tagvec("publish run.toml --margin 100")
        assert ("outdated" in tagvec("releases out").out) == bool(seed)
        assert "another space" not in tagvec(quick).err
    pets = tagvec("releases out --json").json()["lists"]["pets"]["releases"]
    assert [(each["outdated"], each["current_vectors"]) for each in pets] == [
        (True, "animals/v2"),
        (False, None),
    ]
    assert pipeline.load_release("out/pets").about["drift"]["mean_cosine"] > 0.99


def test_the_card_names_the_starting_vectors_and_their_licence(publish):
    publish(0)
    described = about(1)
    described["vectors"] |= {
        "start": {"name": "animals/v1", "checksum": "a" * 64, "license": None},
        "first start": {"name": "<general>", "checksum": "b" * 64, "license": "MIT"},
    }
    card = model_card(described, [])
    assert "animals/v1" in card
    assert "licence: unknown" in card
    assert r"\<general\>" in card
    assert "licence: MIT" in card


def test_a_corrected_licence_of_the_start_reaches_the_card(tagvec):
    write_vectors(0)
    tagvec("import photos.jsonl --out corpus")
    tagvec("pairs corpus --min-users 2 --out pairs")
    tagvec(PUBLISH)
    for version, licence in ((2, "unknown"), (3, "MIT")):
        tagvec("train pairs --model svd --start-from v.txt --out warm --start-license", licence)
        tagvec(PUBLISH.replace("v.txt", "warm"))
        card = Path(f"out/animals/v{version}/README.md").read_text()
        assert "started from the vectors v.txt" in card
        assert f"licence: {licence}" in card
        assert about(version)["space"] == about(1)["space"]
