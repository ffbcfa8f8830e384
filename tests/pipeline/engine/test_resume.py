import subprocess
import sys
from pathlib import Path

import pytest

from embeddings.trainers.checkpoint import Checkpoint
from tests.support import read_manifest

KILLED_IN_THE_THIRD_SAVE = """
import os, signal, sys
from pathlib import Path
from pipeline.cli import main

real_replace = Path.replace
saves = []

def replace(draft, path):
    if Path(path).name == "checkpoint":
        saves.append(path)
    if len(saves) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return real_replace(draft, path)

Path.replace = replace
main(sys.argv[1:])
"""


@pytest.fixture
def pairs(tagvec, world):
    tagvec("import photos.jsonl --out corpus")
    tagvec("pairs corpus --out pairs --min-users 2")


@pytest.mark.parametrize("model", ["word2vec", "fasttext", "glove", "svd"])
@pytest.mark.slow
def test_killed_and_resumed_training_gives_the_same_bytes(tagvec, pairs, model):
    command = f"train pairs --model {model} --dim 20 --epochs 5 --threads 1"
    tagvec(command, "--out whole --store other")
    killed = [sys.executable, "-c", KILLED_IN_THE_THIRD_SAVE, *command.split(), "--out=resumed"]
    assert subprocess.run(killed, check=False).returncode == -9
    assert "resumed after epoch 2" in tagvec(command, "--out resumed").err
    whole = read_manifest("whole")
    resumed = read_manifest("resumed")
    assert resumed["files"] == whole["files"]
    assert resumed["facts"]["losses"] == whole["facts"]["losses"]
    assert not list(Path("tagvec-store/work").iterdir())


@pytest.mark.slow
def test_another_machine_resumes_from_the_bucket(tagvec, pairs, bucket, monkeypatch, tmp_path):
    command = "train pairs --model glove --dim 4 --store s3://bucket/s --out v"
    save = Checkpoint.save

    def save_and_fail(self, *state):
        save(self, *state)
        raise OSError("the disk is gone")

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_fail)
        tagvec.error(command, "--epochs 3")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    assert "resumed after epoch 1" in tagvec(command, "--epochs 3").err
    assert not bucket.find("bucket/s/work")
