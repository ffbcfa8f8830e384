"""tagvec deletes or replaces only what it wrote, or the one file that was named as output."""

import itertools
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from pipeline.cli import COMMANDS
from pipeline.stages.demo import DemoInputs
from pipeline.store import open_store
from pipeline.store.artifact import open_artifact
from pipeline.store.output import write_artifact
from pipeline.store.ownership import RECORD, STORE_MARK, UNFINISHED
from tests.support import ANIMALS, COLOURS

MINE = b"my own work\n"
PUBLISH = "publish v.txt --classes classes.tsv --to releases"
# Each command that writes a folder, without its --out.
FOLDER_COMMANDS = {
    "import": "import photos.jsonl",
    "collect": "collect queries.txt --limit 20 {flickr}",
    "pairs": "pairs corpus --min-users 2",
    "train": "train pairs --model word2vec --dim 8 --epochs 1",
    "fit": "fit features.npz --classes classes.tsv --vectors v.txt",
    "run": "run small.toml",
    "report": "report small.toml",
}
# Each command that writes one file, and a folder that it reads.
FILE_COMMANDS = {
    "export": "export vectors --format word2vec-text",
    "prototypes": "prototypes classes.tsv --vectors vectors",
    "resolve": "resolve classes.tsv --wordnet mine",
    "imagenet-split": "imagenet-split all --counts mine",
    "features": "features mine",
    "visualness": "visualness --images mine",
    "classify": "classify mine --model model --classes classes.tsv --format csv",
    "tag": "tag mine --from pairs --format csv",
    "wiki-queries": "wiki-queries mine",
}
TESTED_APART = {"demo", "download", "publish", "withdraw", "promote", "rollback", "clean", "forget"}
READ_ONLY = {
    "coverage",
    "diff",
    "neighbours",
    "evaluate",
    "releases",
    "verify",
    "serve",
    "status",
    "imagenet-500",
}
SMALL_CONFIG = """
[corpora.photos]
files = "photos.jsonl"
min_users = 2
[embeddings.word2vec]
dim = 8
epochs = 1
[datasets.animals]
features = "features.npz"
classes = "classes.tsv"
"""


@pytest.fixture
def inputs(tagvec, world):
    rng = np.random.default_rng(0)
    lines = [f"{word} {' '.join(map(str, rng.normal(size=8)))}\n" for word in COLOURS + ANIMALS]
    Path("v.txt").write_text("".join(lines))
    Path("queries.txt").write_text("eagle\n")
    Path("small.toml").write_text(SMALL_CONFIG)
    tagvec("import photos.jsonl --out corpus")
    tagvec("pairs corpus --min-users 2 --out pairs")


def seed(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(MINE)


def contents(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_every_command_is_covered_here():
    assert {*FOLDER_COMMANDS, *FILE_COMMANDS, *TESTED_APART, *READ_ONLY} == set(COMMANDS)


@pytest.mark.parametrize("name", FOLDER_COMMANDS)
def test_files_of_the_same_names_survive_in_an_output_folder(tagvec, inputs, flickr, name):
    command = FOLDER_COMMANDS[name].format(flickr=flickr.flags)
    tagvec(command, "--out first")
    written = contents("first")
    for number, file in enumerate(written.keys() - {RECORD}):
        seed(f"seeded{number}/{file}")
        tagvec.error(command, f"--out seeded{number}")
        assert contents(f"seeded{number}") == {file: MINE}

    # The same goes for a file of an earlier result that the user has since made their own.
    for file in written.keys() - {RECORD, "vectors-path.txt"}:
        seed(f"first/{file}")
        tagvec.error(command, "--out first")
        assert contents("first") == written | {file: MINE}
        Path("first", file).write_bytes(written[file])
    seed("first/notes.txt")
    tagvec(command, "--out first")
    assert contents("first").keys() == {*written, "notes.txt"}
    assert Path("first/notes.txt").read_bytes() == MINE


def test_a_users_file_in_an_earlier_result_is_not_replaced_by_a_new_one(tagvec, inputs):
    seed("corpus/part-00001.parquet")
    before = contents("corpus")
    shutil.copy("photos.jsonl", "more.jsonl")
    assert "part-00001.parquet" in tagvec.error("import photos.jsonl more.jsonl --out corpus")
    assert contents("corpus") == before


@pytest.mark.parametrize("file", ["classes.csv", "features.npz", "results.csv", "report.html"])
def test_the_demo_keeps_a_users_files(tagvec, monkeypatch, file):
    def small_inputs(self, part, work, outcome):
        for name in ("classes.csv", "features.npz"):
            (work.out / name).write_text("the demo's")

    monkeypatch.setattr(DemoInputs, "run_part", small_inputs)
    seed(f"mine/{file}")
    assert file in tagvec.error("demo --out mine")
    assert contents("mine") == {file: MINE}


def test_results_without_a_record_are_recognised(tagvec, inputs):
    tagvec("run small.toml --out results")
    Path("results", RECORD).unlink()
    Path("small.toml").write_text(SMALL_CONFIG.replace("dim = 8", "dim = 6"))
    report = Path("results/results.csv").read_bytes()
    seed("results/results.csv")
    assert "results.csv" in tagvec.error("run small.toml --out results")
    Path("results/results.csv").write_bytes(report)
    tagvec("run small.toml --out results")
    assert np.load(next(Path("results/prototypes").rglob("*.npz")))["vectors"].shape[1] == 6


def test_one_output_file_replaces_no_input_artifact_release_or_store(tagvec, inputs):
    tagvec(FOLDER_COMMANDS["train"], "--out vectors")
    tagvec(FOLDER_COMMANDS["fit"], "--out model")
    tagvec(PUBLISH)
    seed("mine/cat/1.jpg", "vectors/notes.txt")
    Path("link").symlink_to("corpus")
    before = {name: contents(name) for name in ("mine", "vectors", "corpus", "releases", "model")}
    key = Path("tagvec-store/state/owner-key").read_bytes()
    for command in FILE_COMMANDS.values():
        in_input = "mine/cat/1.jpg" if "mine" in command else "vectors/notes.txt"
        assert "an input of this command" in tagvec.error(command, "--out", in_input)
        for out in (
            "corpus/manifest.json",
            "link/part-00000.parquet",
            "model/vectors-path.txt",
            "releases/classes/v1/prototypes.npz",
            "releases/classes/v1/new.txt",
            "releases/classes/index.json",
            "tagvec-store/state/owner-key",
        ):
            assert "is part of the" in tagvec.error(command, "--out", out)
    out = "--out releases/classes/v1/vectors"
    assert "is part of the release" in tagvec.error(FOLDER_COMMANDS["train"], out)
    assert before == {name: contents(name) for name in before}
    assert Path("tagvec-store/state/owner-key").read_bytes() == key


def test_inputs_that_only_a_config_or_a_model_names_are_kept(tagvec, inputs):
    shutil.copy("classes.tsv", "classes.csv")
    Path("small.toml").write_text(SMALL_CONFIG.replace("classes.tsv", "classes.csv"))
    assert "an input" in tagvec.error("report small.toml --out classes.csv")
    tagvec(FOLDER_COMMANDS["fit"], "--out model")
    classify = "classify features.npz --model model --classes classes.tsv --out v.txt"
    assert "an input" in tagvec.error(classify)


def test_an_archive_is_an_input_when_one_of_its_members_is(tagvec, inputs):
    shutil.make_archive("v", "zip", base_dir="v.txt")
    assert "an input" in tagvec.error("export v.zip/v.txt --format parquet --out v.zip")


def test_a_command_may_replace_its_own_output_inside_an_input_folder(tagvec, inputs):
    tagvec(FOLDER_COMMANDS["train"], "--out vectors")
    export = "export vectors --format word2vec-text --out vectors/exported.txt"
    tagvec(export)
    tagvec(export)
    seed("vectors/exported.txt")
    assert "an input of this command" in tagvec.error(export)


def test_a_download_keeps_a_users_files(tagvec, web):
    web.files["/vectors.txt"] = b"tiger 1 0\n" * 5
    seed("mine/vectors.txt", "mine/vectors.txt.original.part")
    before = contents("mine")
    tagvec.error(f"download glove --url {web.url}/vectors.txt --out mine")
    assert contents("mine") == before
    Path("mine/vectors.txt").unlink()
    tagvec(f"download glove --url {web.url}/vectors.txt --out mine")
    assert Path("mine/vectors.txt.original.part").read_bytes() == MINE


@pytest.mark.parametrize("command", ["clean --older-than 0", "forget user1", "run small.toml"])
def test_a_folder_of_other_files_is_no_store(tagvec, inputs, command):
    seed("mine/work/draft.txt", "mine/state/notes.txt", "mine/artifacts/pots/1.jpg")
    before = contents("mine")
    assert "is not a tagvec store" in tagvec.error(command, "--store mine")
    assert contents("mine") == before


def test_a_bucket_of_other_files_is_no_store(tagvec, bucket):
    bucket.pipe_file("bucket/work/draft.txt", MINE)
    assert "is not a tagvec store" in tagvec.error("clean --older-than 0 --store s3://bucket")
    assert bucket.find("bucket") == ["bucket/work/draft.txt"]


def test_an_unmarked_store_is_recognised_and_a_users_files_in_it_stay(tagvec, inputs):
    Path("tagvec-store", STORE_MARK).unlink()
    own = ["work/draft.txt", "work/thesis/1.tex", "jobs/cv.txt", "artifacts/corpus/mine/1.jpg"]
    seed(*(f"tagvec-store/{name}" for name in own))
    tagvec("forget user1")
    tagvec("clean --older-than 0")
    assert not list(open_store(None).all("pairs"))
    assert Path("tagvec-store", STORE_MARK).exists()
    assert all(Path("tagvec-store", name).read_bytes() == MINE for name in own)


def test_publishing_adopts_no_folder_and_withdrawing_takes_only_the_release(tagvec, inputs):
    seed("releases/classes/v1/README.md")
    assert "did not publish" in tagvec.error(PUBLISH)
    assert contents("releases/classes/v1") == {"README.md": MINE}
    shutil.rmtree("releases/classes/v1")
    tagvec(PUBLISH)
    seed("releases/classes/v1/vectors/notes.txt")
    tagvec("rollback releases/classes/v1")
    tagvec("promote releases/classes/v1")
    tagvec("withdraw releases/classes/v1 --reason test")
    seed("releases/classes/v1/README.md")
    tagvec("withdraw releases/classes/v1 --reason again")
    assert contents("releases/classes/v1") == {"README.md": MINE, "vectors/notes.txt": MINE}


def test_publishing_adopts_no_folder_on_s3(tagvec, inputs, bucket):
    bucket.pipe_file("bucket/classes/v1/README.md", MINE)
    assert "did not publish" in tagvec.error(PUBLISH.replace("releases", "s3://bucket"))
    assert bucket.find("bucket") == ["bucket/classes/v1/README.md"]


@pytest.mark.parametrize(("owner", "step"), [(shutil, "copyfile"), (Path, "rename")])
@pytest.mark.parametrize("name", ["pairs", "run"])
def test_a_write_that_fails_at_any_step_leaves_the_earlier_result(
    tagvec, inputs, monkeypatch, owner, step, name
):
    command = FOLDER_COMMANDS[name]
    tagvec(command, "--out out")
    before = contents("out")
    command = command.replace("users 2", "users 1 --no-user-filter")
    Path("small.toml").write_text(SMALL_CONFIG.replace("dim = 8", "dim = 6"))
    tagvec(command, "--out expected")
    real = getattr(owner, step)
    for failing in itertools.count():
        calls = itertools.count()

        def fill_disk(source, target, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(28, "No space left on device", str(target))
            return real(source, target)

        monkeypatch.setattr(owner, step, fill_disk)
        if tagvec.run([command, "--out out"]).code == 0:
            break
        assert contents("out") == before
    assert failing > 1
    assert contents("out") != before
    assert contents("out").keys() == contents("expected").keys()


def test_a_killed_swap_is_unfinished_and_can_be_redone(tagvec, inputs):
    Path("corpus/manifest.json").unlink()
    Path("corpus", UNFINISHED).write_text(json.dumps(["part-00000.parquet", "manifest.json"]))
    assert "unfinished" in tagvec.error("pairs corpus --out other")
    tagvec("import photos.jsonl --out corpus")
    assert contents("corpus").keys() == {"part-00000.parquet", "manifest.json"}


def test_writers_that_race_leave_one_whole_result(tagvec, inputs):
    tagvec("pairs corpus --min-users 1 --no-user-filter --out fewer")
    results = [open_artifact(Path(name), "pairs") for name in ("pairs", "fewer")]
    for _ in range(5):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda result: write_artifact(result, Path("out")), results * 4))
        assert contents("out") in (contents("pairs"), contents("fewer"))
