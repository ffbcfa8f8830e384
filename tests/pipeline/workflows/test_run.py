import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import pipeline

# Kills itself at one moment of one kind of stage, with no chance to clean up.
KILLED_RUN = """
import os, signal, sys
import pipeline
from pipeline.engine.runner import Runner
from pipeline.store.local import Store

kind, moment = sys.argv[1:]
build, create = Runner._build, Store.create

def die(*arguments):
    os.kill(os.getpid(), signal.SIGKILL)

def doomed_build(self, stage, folder, progress):
    if stage.KIND == kind and moment == "working":
        progress = die
    if stage.KIND == kind and moment == "committing":
        os.fsync = die
    return build(self, stage, folder, progress)

Runner._build = doomed_build
pipeline.run("run.toml")
"""


def rerun(results):
    return [step["stage"] for step in results["stages"] if not step["reused"]]


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new, 1))


def test_a_grid_finds_the_planted_answer_and_a_second_run_reuses_it(tagvec, world):
    first = tagvec("run run.toml --json --out out").json()
    cells = {(row["embedding"], row["model"]): row["top1"] for row in first["summary"]}
    assert set(cells) == {(e, m) for e in ("word2vec", "glove") for m in ("ridge-s2v", "eszsl")}
    assert min(cells.values()) > 90  # chance is 20
    assert json.loads(Path("out/results.json").read_text()) == first
    assert pipeline.load_vectors("out/vectors/photos/glove").dim == 16
    assert "tiger" in pipeline.load_vectors(first["vectors"]["photos/word2vec"])
    assert Path("out/prototypes/photos/glove/name/animals/classes.npz").is_file()

    second = pipeline.run("run.toml", threads=2)
    assert rerun(second) == []
    assert second["scores"] == first["scores"]
    assert "photos/word2vec" in tagvec("run run.toml").out.splitlines()[1]


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("run.toml", "threads = 1", 'threads = 2\nmemory = "300MB"', []),
        ("run.toml", "dim = 16", "dim = 16\nseed = 0", []),
        ("run.toml", '"eszsl"', '"ridge-v2s"', ["scores"] * 2),
        ("run.toml", "dim = 16", "dim = 12", ["vectors", "prototypes", "scores", "scores"]),
        ("run.toml", "min_users = 2", "min_users = 3", ["pairs"]),  # the counts come out the same
        (
            "run.toml",
            "min_users = 2",
            "user_filter = false",
            ["pairs", *["vectors"] * 2, *["prototypes"] * 2, *["scores"] * 4],
        ),
        ("classes.tsv", "horse\tseen", "horse\tunseen", ["scores"] * 4),
        ("classes.tsv", "id\tname", "\nID\tName", []),
        ("photos.jsonl", '"id": "red0"', '"id": "other"', ["corpus", "words", "pairs"]),
    ],
)
def test_a_change_reruns_only_what_depends_on_it(world, file, old, new, expected):
    pipeline.run("run.toml")
    edit(file, old, new)
    assert [stage.split()[0] for stage in rerun(pipeline.run("run.toml"))] == expected


def test_moving_the_inputs_reruns_nothing(world):
    pipeline.run("run.toml")
    Path("else[where]").mkdir()
    for name in ("run.toml", "photos.jsonl", "classes.tsv", "features.npz"):
        shutil.move(name, "else[where]")
    edit("else[where]/run.toml", '"photos.jsonl"', '"*.jsonl"')
    assert rerun(pipeline.run("else[where]/run.toml")) == []


@pytest.mark.parametrize("moment", ["working", "committing"])
@pytest.mark.slow
def test_a_run_killed_in_every_stage_finishes_correctly(world, moment):
    expected = pipeline.run("run.toml", store="undisturbed")
    for kind in ("corpus", "words", "pairs", "vectors", "prototypes", "scores"):
        killed = subprocess.run([sys.executable, "-c", KILLED_RUN, kind, moment], check=False)
        assert killed.returncode == -signal.SIGKILL
        [unfinished] = Path("tagvec-store/artifacts", kind).iterdir()
        assert not (unfinished / "manifest.json").exists()

    resumed = pipeline.run("run.toml")
    assert resumed["scores"] == expected["scores"]
    for name, folder in resumed["vectors"].items():
        same = pipeline.load_vectors(expected["vectors"][name])
        assert pipeline.load_vectors(folder).matrix.tobytes() == same.matrix.tobytes()
    for home in Path("tagvec-store/artifacts").glob("*/*"):
        assert len(list(home.iterdir())) == 2  # the manifest and one attempt


@pytest.mark.slow
def test_two_runs_at_once_build_each_stage_once(world):
    command = [sys.executable, "-m", "pipeline", "run", "run.toml", "--json"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (json.loads(run.communicate()[0]) for run in runs)
    assert first["scores"] == second["scores"]
    assert sorted(rerun(first) + rerun(second)) == sorted(step["stage"] for step in first["stages"])


def test_ready_made_vectors_and_several_splits(tagvec, world):
    trained = pipeline.run("run.toml")["vectors"]["photos/glove"]
    tagvec("export", Path(trained), "--format word2vec-binary --out ready.bin")
    for number in (10, 2):
        shutil.copy("classes.tsv", f"split{number}.tsv")
    edit("split2.tsv", "horse\tseen", "horse\tunseen")
    Path("two.toml").write_text(
        '[embeddings.ready]\nfile = "ready.bin"\n'
        '[datasets.d]\nfeatures = "features.npz"\nclasses = "split*.tsv"\n'
    )
    results = pipeline.run("two.toml")
    assert [(row["split"], row["unseen_classes"]) for row in results["scores"]] == [
        ("split2", 6),
        ("split10", 5),
    ]
    assert results["summary"][0]["top1"] == sum(row["top1"] for row in results["scores"]) / 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("threads", "thread", "unknown key 'thread'; did you mean 'threads'?"),
        ("dim", "dims", "unknown key 'embeddings.word2vec.dims'; did you mean 'dim'?"),
        ("files", "file", "unknown key 'corpora.photos.file'"),
        ("dim = 16", "dim = 0", "embeddings.word2vec.dim: Input should be greater"),
        ("dim = 16", "x_max = 5", "word2vec trainer has no setting 'x_max'"),
        ("dim = 16", "dim 16", "not valid TOML"),
        ("embeddings.glove", "embeddings.glov", "did you mean 'glove'?"),
        ("embeddings.glove", 'embeddings."../x"', "a name holds"),
        ("[corpora.photos]", "[corpora]", "as in [corpora.NAME]"),
        ('"eszsl"', '"ezsl"', "unknown model 'ezsl'; did you mean 'eszsl'?"),
        ("photos.jsonl", "*.csv", "*.csv does not exist"),
        ("threads = 1", "version = 2", "version"),
        ("threads = 1", "memory = 2", "at least 256MB"),
    ],
)
def test_a_bad_config_is_refused_before_any_work(tagvec, world, old, new, cause):
    edit("run.toml", old, new)
    assert cause in tagvec.error("run run.toml")
    assert not Path("tagvec-store").exists()


@pytest.mark.parametrize("arguments", [["--help"], ["run", "run.toml"]])
@pytest.mark.slow
def test_help_and_a_finished_run_load_nothing_heavy(world, arguments):
    pipeline.run("run.toml")
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    command = [sys.executable, "-m", "pipeline", *arguments]
    log = subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "numba", "scipy", "gensim", "duckdb", "timm"}
