"""For every step, Python and the command line give the same result and share the store."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest

import tagvec
from tests.pictures import BACKBONE, encoded, picture, write_files
from tests.support import read_counts, read_manifest

pytestmark = pytest.mark.usefixtures("arrays")

EVALUATE = "evaluate --features features.npz --classes classes.tsv --prototypes p.npz --json"
FIT = "fit features.npz --classes classes.tsv --vectors v.txt --model eszsl --out model --json"


def stored(store="tagvec-store"):
    return set(Path(store).glob("artifacts/*/*/manifest.json"))


@pytest.fixture
def reusing(command):
    """Runs a command that must find all its stages in the store."""

    def run(*arguments):
        before = stored()
        finished = command(*arguments)
        assert before
        assert stored() == before
        return finished

    return run


def files_of(folder):
    return read_manifest(folder)["files"]


def test_import(reusing):
    Path("tiger.txt").write_text("tiger\nhorse\n")
    corpus = tagvec.import_corpus("photos.jsonl", classes="tiger.txt", skip_bad_rows=True)
    reusing("import photos.jsonl --classes tiger.txt --skip-bad-rows --out corpus")
    assert files_of(corpus) == files_of("corpus")


def test_pairs(reusing):
    corpus = tagvec.import_corpus(Path("photos.jsonl"), out="corpus")
    pairs = tagvec.count_pairs(corpus, min_users=2, user_filter=False, out="mine")
    reusing("pairs corpus --min-users 2 --no-user-filter --out pairs")
    assert files_of(pairs) == files_of("pairs") == files_of("mine")
    counted = {tuple(sorted((a, b))): count for a, b, count in pairs.to_frame().to_numpy()}
    assert counted == read_counts(Path("pairs"))[0]


def test_train_and_load_vectors(reusing):
    pairs = tagvec.count_pairs(tagvec.import_corpus("photos.jsonl"), min_users=2, out="pairs")
    vectors = tagvec.train(pairs, model="svd", dim=8, seed=3, out="mine")
    reusing("train pairs --model svd --dim 8 --seed 3 --out vectors")
    assert files_of(vectors) == files_of("vectors") == files_of("mine")
    loaded = tagvec.load_vectors("vectors")
    assert list(loaded) == list(vectors.words)
    assert np.array_equal(loaded["tiger"], vectors["tiger"])
    assert tagvec.prototypes("classes.tsv", vectors=vectors).matrix.shape == (25, 8)
    reusing("prototypes classes.tsv --vectors vectors --out p.npz")


def test_prototypes_and_evaluate(reusing):
    prototypes = tagvec.prototypes("classes.tsv", vectors="v.txt", out="mine.npz")
    reusing("prototypes classes.tsv --vectors v.txt --out p.npz")
    assert Path("p.npz").read_bytes() == Path("mine.npz").read_bytes()
    scores = tagvec.evaluate(
        features="features.npz",
        classes="classes.tsv",
        prototypes=prototypes,
        model="eszsl",
        seed=2,
        preset="thesis",
        generalised=True,
    )
    printed = reusing(EVALUATE, "--model eszsl --seed 2 --preset thesis --generalised").json()
    assert scores.to_json() == printed
    assert (scores.top1, scores.top5) == (printed["top1"], printed["top5"])


def test_arrays_give_the_scores_of_their_files(arrays, reusing):
    scores = tagvec.evaluate(**arrays)
    prototypes = arrays["prototypes"]
    np.savez("p.npz", ids=list(prototypes), vectors=list(prototypes.values()))
    from_files = tagvec.evaluate(features="features.npz", classes="classes.tsv", prototypes="p.npz")
    assert reusing(EVALUATE).json()["top1"] == from_files.top1 == scores.top1
    assert 30 < scores.top1 < 95


@pytest.mark.slow
@pytest.mark.downloads_model
def test_features(reusing):
    write_files({f"{name}/{n}.jpg": encoded(picture(n)) for n, name in enumerate("aab")})
    features = tagvec.features("images", backbone=BACKBONE)
    reusing("features images --out f.npz --backbone", BACKBONE)
    assert np.array_equal(features.matrix, np.load("f.npz")["features"])
    assert features.to_frame().index[2] == ("b/2.jpg", "b")


@pytest.mark.filterwarnings("ignore:unseen classes whose images")
def test_fit_and_classify(reusing):
    model = tagvec.fit("features.npz", classes="classes.tsv", vectors="v.txt", model="eszsl")
    assert reusing(FIT).json()["estimate"] == model.estimate
    labels = tagvec.classify("features.npz", classes="classes.tsv", model=model, top=2, out="a.csv")
    classify = "classify features.npz --classes classes.tsv --model model --top 2"
    assert reusing(classify, "--json").json() == labels.to_json()
    assert reusing(classify, "--format csv").out == labels.text
    assert Path("a.csv").read_bytes().decode() == labels.text
    assert labels.to_frame().shape == (400, 6)


def test_publish_and_load_release(reusing):
    published = tagvec.publish("v.txt", classes="classes.tsv", features="features.npz", to="out")
    finished = reusing("publish v.txt --classes classes.tsv --features features.npz --to out")
    assert "nothing new" in finished.err
    assert Path(finished.out.strip()).absolute() == Path(published.location)
    release = tagvec.load_release(published)
    assert (release.name, release.version, release.prototypes.shape) == ("classes", 1, (25, 16))
    assert np.array_equal(release.vectors.matrix, tagvec.load_vectors("out/classes").matrix)
    scores = tagvec.evaluate(features="features.npz", classes="classes.tsv", prototypes=release)
    built = tagvec.prototypes("classes.tsv", vectors=release)
    again = tagvec.evaluate(features="features.npz", classes="classes.tsv", prototypes=built)
    assert scores.top1 == again.top1


CONFIG = """\
models = ["ridge-s2v", "eszsl"]
store = "kept"
embeddings.general.file = "v.txt"
datasets.animals = {features = "features.npz", classes = "classes.tsv"}
publish.to = "out"
"""


@pytest.mark.parametrize("config", [Path("grid.toml"), tomllib.loads(CONFIG)])
def test_run_and_report(config, command):
    Path("grid.toml").write_text(CONFIG)
    results = tagvec.run(config, out="mine")
    printed = command("run grid.toml --json").json()
    assert all(stage["reused"] for stage in printed["stages"])
    assert results.to_json()["scores"] == printed["scores"]
    assert results.to_frame()["top1"].tolist() == [row["top1"] for row in printed["summary"]]
    assert results.failures == []
    assert not Path("tagvec-store").exists()

    command("report grid.toml --out theirs.csv")
    for source in (results, config, "mine", json.loads(Path("mine/results.json").read_text())):
        assert tagvec.report(source, out="mine.csv", store="kept") == Path("mine.csv")
        assert Path("mine.csv").read_text() == Path("theirs.csv").read_text()
        Path("mine.csv").unlink()

    assert tagvec.publish(config).is_new
    assert "nothing new" in command("publish grid.toml").err


def test_python_reuses_what_a_command_stored(command, capsys):
    command("prototypes classes.tsv --vectors v.txt --out p.npz --store elsewhere")
    tagvec.prototypes("classes.tsv", vectors="v.txt", store=Path("elsewhere"), progress=True)
    assert "reused  prototypes" in capsys.readouterr().err
    assert not Path("tagvec-store").exists()
