import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from embeddings.vectors.formats import WRITERS
from embeddings.vectors.table import Subwords, WordVectors
from pipeline import load_vectors
from tests.support import ANIMALS, COLOURS, read_manifest, write_jsonl

CONFIG = """\
threads = 1
[corpora.photos]
files = "photos*.jsonl"
min_users = 2
shards = 1
[embeddings.svd]
dim = {dim}
start_from = "latest"
[datasets.animals]
classes = "classes.tsv"
[publish]
to = "releases"
formats = ["word2vec-text"]
"""


def add_photos(name):
    photos = [
        {"id": f"{name}{n}", "owner": f"{name}{n}", "tags": ["tiger", "reda", name]}
        for n in range(4)
    ]
    return write_jsonl(Path(f"photos-{name}.jsonl"), photos)


def count(tagvec, name, *files, min_users=2):
    tagvec("import", *files, f"--out corpus-{name}")
    tagvec(f"pairs corpus-{name} --min-users {min_users} --shards 1 --threads 1 --out {name}")


def released(version):
    return json.loads(Path(f"releases/animals/v{version}/release.json").read_text())["vectors"]


@pytest.fixture
def first(world, tagvec):
    count(tagvec, "old", "photos.jsonl")
    count(tagvec, "new", "photos.jsonl", add_photos("zoo"))
    tagvec("train old --model svd --dim 8 --alpha 0.5 --out first")


def test_a_start_decides_the_model_and_refuses_what_conflicts(first, tagvec):
    tagvec("train new --start-from first --out second")
    manifest = read_manifest("second")
    assert manifest["settings"].items() >= {"model": "svd", "dim": 8, "alpha": 0.5}.items()
    assert manifest["facts"]["start"]["name"] == "first"
    assert "first start" not in manifest["facts"]
    assert set(load_vectors("second").words) == {*load_vectors("first").words, "zoo"}

    tagvec(f"train new --start-from {read_manifest('first')['fingerprint']} --out stored")
    assert read_manifest("stored")["files"] == manifest["files"]
    for out in ("again", "second"):
        tagvec(f"train new --start-from second --out {out}")
        assert read_manifest(out)["files"] == manifest["files"]
    tagvec("train new --start-from first --out first")
    assert read_manifest("first")["files"] == manifest["files"]

    tagvec("export second --format word2vec-text --out second.txt --users users.csv")
    assert {"word,users", "zoo,4"} <= set(Path("users.csv").read_text().splitlines())

    for flags, message in {
        "--start-from second --dim 9": "dim is 9, but that of second is 8",
        "--start-from second --model word2vec --engine reference": "only from scratch",
        "--start-from latest": "TARGET/NAME/latest",
        "--start-from missing.txt": "missing.txt",
        "--start-from old": "is a pairs folder",
        "--model svd --start-license mit": "no vectors to start from",
    }.items():
        assert message in tagvec.error(f"train new {flags} --out refused")


def test_outside_vectors_are_named_all_along_a_chain(first, tagvec):
    Path("general.txt").write_text("3 2\ntiger 1 0\nreda 0 1\nsofa 1 1\n")
    tagvec("train old --start-from general.txt --start-license cc0 --model svd --out second")
    tagvec("train new --start-from second --out third")
    root = read_manifest("second")["facts"]["start"]
    assert (root["name"], root["license"]) == ("general.txt", "cc0")
    facts = read_manifest("third")["facts"]
    assert (facts["start"]["name"], facts["first start"]) == ("second", root)
    assert load_vectors("third")["sofa"].tolist() == [1, 1]


def test_general_vectors_are_blended_published_and_blended_again(first, tagvec):
    Path("general.txt").write_text("4 3\ntiger 1 0 0\nreda 0 1 0\nwhale 0 0 1\nsofa 1 1 0\n")
    tagvec("train new --start-from general.txt --out blend")
    assert read_manifest("blend")["settings"]["model"] == "blend"
    vectors = load_vectors("blend")
    assert vectors["sofa"].tolist() == [1, 1, 0]
    assert vectors["tiger"].tolist() != [1, 0, 0] and vectors["zoo"].any()

    tagvec("train old --start-from general.txt --tag-dim 2 --out wide")
    assert load_vectors("wide")["sofa"].tolist() == [1, 1, 0, 0, 0]
    tagvec("train new --start-from wide --out refreshed")
    assert load_vectors("refreshed").dim == 5
    assert "tag_dim is 0" in tagvec.error("train new --start-from wide --tag-dim 0 --out refused")
    assert "needs vectors to start" in tagvec.error("train new --model blend --out refused")

    start = 'start_from = "general.txt"\nstart_license = "CC0-1.0"'
    config = CONFIG.replace('svd]\ndim = {dim}\nstart_from = "latest"', f"tags]\n{start}")
    Path("blend.toml").write_text(config)
    tagvec("publish blend.toml")
    card = Path("releases/animals/v1/README.md").read_text()
    assert "general.txt" in card and "CC0-1.0" in card
    tagvec("train new --start-from releases/animals/v1 --out again")
    np.testing.assert_allclose(load_vectors("again")["tiger"], vectors["tiger"], atol=1e-6)


def test_forgetting_reaches_through_starts_and_their_exports(first, tagvec):
    tagvec("export first --format parquet --out first.parquet")
    count(tagvec, "new", "photos-zoo.jsonl")
    tagvec("train new --start-from first --model blend --out second")
    tagvec("train new --start-from first.parquet --model blend --out third")
    tagvec("forget user1")  # who is not in the new pairs
    for start in ("first", "first.parquet", "second", "third"):
        assert "forgotten owner" in tagvec.error(f"train new --start-from {start} --out refused")


def test_a_config_trains_on_from_its_latest_release(world, tagvec):
    config = Path("refresh.toml")
    config.write_text(CONFIG.format(dim=8))
    assert "no release yet" in tagvec("publish refresh.toml").err
    add_photos("zoo")
    tagvec("publish refresh.toml")
    assert released(2)["start"]["name"] == "animals/v1"
    assert released(2)["epochs"] < released(1)["epochs"]

    tagvec("publish refresh.toml")
    assert not Path("releases/animals/v3").exists()
    tagvec("clean refresh.toml --older-than 0")

    tagvec("forget user1")
    assert "forgotten owner" in tagvec("publish refresh.toml").err
    assert "start" not in released(3)
    count(tagvec, "new", "photos-zoo.jsonl")
    shutil.copy("releases/animals/v2/vectors.txt", "copy.txt")
    for start in ("releases/animals/v2", "releases/animals/v2/vectors.txt", "copy.txt"):
        assert "forgotten owner" in tagvec.error(f"train new --start-from {start} --out refused")

    config.write_text(CONFIG.format(dim=6))
    assert "not trained with the dim 6" in tagvec("publish refresh.toml").err
    assert "start" not in released(4)


@pytest.fixture
def blend(world, tagvec):
    rng = np.random.default_rng(0)
    rows = [f"{word} {' '.join(map(str, rng.normal(size=6)))}\n" for word in COLOURS + ANIMALS]
    Path("general.txt").write_text("".join(rows))
    count(tagvec, "old", "photos.jsonl")
    tagvec("train old --start-from general.txt --start-license CC0-1.0 --out blend")


def test_added_dimensions_leave_the_space_of_the_start(blend, tagvec):
    tagvec("train old --start-from general.txt --tag-dim 2 --out wide")
    tagvec("train old --start-from blend --tag-dim 3 --out wider")
    tagvec("publish wide --classes classes.tsv --features features.npz --to releases")
    fit = "fit features.npz --classes classes.tsv --out model --vectors"
    classify = "classify features.npz --model model --classes classes.tsv --vectors"
    tagvec(fit, "general.txt")
    tagvec(classify, "blend")
    for vectors in ("wide", "wider", "releases/classes"):
        assert "another space" in tagvec.error(classify, vectors)
    tagvec(fit, "wide")
    tagvec(classify, "releases/classes")
    for vectors in ("general.txt", "blend", "wider"):
        assert "another space" in tagvec.error(classify, vectors)


def test_starts_that_would_spoil_words_are_refused(blend, tagvec):
    count(tagvec, "new", add_photos("zoo"))
    count(tagvec, "all", "photos.jsonl", "photos-zoo.jsonl")
    for model in ("blend", "svd"):
        error = tagvec.error(f"train new --start-from blend --model {model} --out next")
        assert "at most 1% of the records that blend was trained on" in error
    others = [{"owner": f"u{n % 50}", "tags": ["zoo", f"cage{n % 7}x"]} for n in range(700)]
    count(tagvec, "others", write_jsonl(Path("others.jsonl"), others))
    assert "older records" in tagvec.error("train others --start-from blend --out next")

    tagvec("train all --start-from blend --out next")
    tagvec("export blend --format word2vec-text --out blend.vec")
    assert "would move twice" in tagvec.error("train all --start-from blend.vec --out next")


def add_private_word():
    photo = {"id": "p", "owner": "user1", "tags": ["tiger", "red", "xyzzy", "sofa"]}
    return write_jsonl(Path("photos-private.jsonl"), [photo])


@pytest.mark.parametrize("model", ["svd", "word2vec", "fasttext", "glove"])
def test_a_refresh_drops_the_words_that_fail_todays_threshold(world, tagvec, model):
    add_private_word()
    for version, min_users in ((1, 1), (2, 5)):
        config = CONFIG.format(dim=8).replace("min_users = 2", f"min_users = {min_users}")
        Path("refresh.toml").write_text(config.replace("svd", model))
        tagvec("publish refresh.toml")
        vectors = load_vectors(f"releases/animals/v{version}/vectors")
        assert ("xyzzy" in vectors) == (min_users == 1)
        assert vectors.users.min() >= min_users
    assert released(2)["start"]["name"] == "animals/v1"
    assert "xyzzy" not in Path("releases/animals/v2/vectors.txt").read_text()


@pytest.mark.parametrize("general", ["general.txt", "subwords.bin"])
def test_a_blend_keeps_general_words_and_drops_private_ones(world, tagvec, general):
    words = [*COLOURS, *ANIMALS, "sofa", "lamp"]
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(len(words), 6)).astype(np.float32)
    subwords = Subwords(rng.normal(size=(50, 6)).astype(np.float32), 3, 4)
    WRITERS["word2vec-text"](WordVectors(words, rows), Path("general.txt"))
    WRITERS["fasttext-bin"](WordVectors(words, rows, subwords), Path("subwords.bin"))
    for min_users in (1, 5):
        count(tagvec, f"p{min_users}", "photos.jsonl", add_private_word(), min_users=min_users)
    tagvec("train p1 --start-from", general, "--out first")
    tagvec("train p5 --start-from first --out second")
    assert "xyzzy" in load_vectors("first")
    assert set(load_vectors("first").words) - set(load_vectors("second").words) == {"xyzzy"}


def test_a_series_keeps_its_dimension_as_a_blends_corpus_grows(blend, tagvec, monkeypatch):
    start = 'tags]\nstart_from = "general.txt"'
    Path("blend.toml").write_text(CONFIG.replace('svd]\ndim = {dim}\nstart_from = "latest"', start))
    tagvec("publish blend.toml")
    monkeypatch.setattr("embeddings.trainers.blend.MIN_PAIRS_FOR_TAG_DIM", 1)
    monkeypatch.setattr("embeddings.trainers.blend.DEFAULT_TAG_DIM", 4)
    add_photos("zoo")
    assert "now latest" in tagvec("publish blend.toml").err
    assert released(2)["dimensions"] == 6
    tagvec("publish blend.toml --name other")
    assert load_vectors("releases/other/v1/vectors").dim == 10


@pytest.mark.parametrize(("scale", "cause"), [(1e30, "over 1e+15"), (1e-30, "under 1e-15")])
@pytest.mark.parametrize("model", ["blend", "svd", "word2vec"])
def test_a_start_of_an_absurd_size_is_refused(first, tagvec, model, scale, cause):
    Path("general.txt").write_text(f"tiger {scale} 0\nreda 0 {scale}\n")
    assert cause in tagvec.error(f"train old --start-from general.txt --model {model} --out x")


def test_tag_dimensions_ask_for_a_start(tagvec):
    for flags in ("--tag-dim 20", "--tag-dim 20 --model blend", "--model blend"):
        assert "--start-from" in tagvec.error(f"train pairs {flags} --out refused")


def test_a_published_export_keeps_its_origin(blend, tagvec):
    publish = "publish --classes classes.tsv --features features.npz --to releases --name"
    tagvec("export blend --format word2vec-text --out blend.vec")
    tagvec(publish, "animals blend.vec")
    card = Path("releases/animals/v1/README.md").read_text()
    assert "| model | blend |" in card and "general.txt" in card and "CC0-1.0" in card
    assert "nothing new" in tagvec(publish, "animals blend.vec").err
    tagvec(publish, "general general.txt")
    assert "does not say how" in Path("releases/general/v1/README.md").read_text()

    assert "animals/v1" in tagvec("forget user1").out
    assert "forgotten owner" in tagvec.error(publish, "other blend.vec")


def test_releases_that_rest_on_a_forgotten_owner_are_marked(blend, tagvec):
    publish = "publish --classes classes.tsv --features features.npz --to releases --margin 100"
    tagvec(publish, "blend")
    tagvec(publish, "general.txt")
    assert "v1 (published)" in tagvec(publish, "blend").err
    assert "v2 (latest)" in tagvec(publish, "general.txt").err
    assert "stale" not in tagvec("releases releases").out

    tagvec("forget user1")
    marked = [line for line in tagvec("releases releases").out.splitlines() if "stale" in line]
    assert [line.split()[0] for line in marked] == ["classes/v1"]
    listed = tagvec("releases releases --json").json()["lists"]["classes"]["releases"]
    assert [entry["stale"] for entry in listed] == [True, False]
    for command in ("rollback", "promote"):
        assert "forgotten owner" in tagvec.error(command, "releases/classes/v1")
    assert "no earlier release" in tagvec.error("rollback releases/classes")
    assert "no latest" in tagvec("withdraw releases/classes/v2 --reason test").out
