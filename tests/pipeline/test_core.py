"""The core works on values in memory, and a missing extra or a hidden package is named."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import tagvec
from embeddings.vectors.table import WordVectors
from pipeline.classes.class_list import class_from_name
from pipeline.classes.wordnet import WordNet
from pipeline.labelling.labeller import Labeller, PhotoFeatures, name_prototypes
from pipeline.prototypes.builder import PrototypeBuilder
from pipeline.prototypes.lookup import LoadedVectors
from tests.support import ANIMALS, ROOT
from zsl.from_names.head import Head

SYNSETS = ["n02129604", "n02374451", "n01613294", "n02062744", "n01726692"]  # of ANIMALS
MATRIX = np.eye(5, 8, dtype=np.float32)
WITHOUT_EXTRAS = """
import sys
from pipeline.errors import EXTRA_OF_MODULE
sys.modules.update(dict.fromkeys(EXTRA_OF_MODULE))
from pipeline.cli import main
main()
"""


@pytest.fixture
def vectors():
    return LoadedVectors.of(WordVectors(ANIMALS, MATRIX))


@pytest.fixture
def no_temporary_files(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "absent")


def test_prototypes_of_names_need_no_file(vectors, no_temporary_files):
    builder = PrototypeBuilder(vectors)
    first = builder.build(["Tiger", "whale", "unicorn"])
    np.testing.assert_allclose(first.prototypes.vectors[:2], MATRIX[[0, 3]])
    assert not first.prototypes.vectors[2].any()
    np.testing.assert_allclose(builder.build(["eagle"]).prototypes.vectors, MATRIX[[2]])
    assert os.listdir() == []


def test_an_array_is_labelled_with_no_file(vectors, wordnet_folder, no_temporary_files):
    classes = [class_from_name(name, name) for name in ANIMALS]
    head = Head.fit(20 * MATRIX, np.zeros(5, np.float32), name_prototypes(classes, vectors))
    labeller = Labeller(WordNet(wordnet_folder), layer=head, row_ids=SYNSETS, vectors=vectors)
    labels = labeller.label(PhotoFeatures(backbone=MATRIX[[3, 0]]), classes, top=1)
    assert [best.name for (best,) in labels.labels] == ["whale", "tiger"]
    assert os.listdir() == []


def test_values_are_published_without_being_read_from_a_file(monkeypatch):
    monkeypatch.delattr("pipeline.prototypes.lookup.read_vectors")
    monkeypatch.delattr("pipeline.classes.reading.parse_class_list")
    vectors = pa.table({"word": ANIMALS, "vector": MATRIX.tolist()})
    published = tagvec.publish(vectors, classes=["tiger", "whale"], name="two", to="out")
    np.testing.assert_allclose(tagvec.load_release(published).prototypes, MATRIX[[0, 3]])
    assert not list(Path("tagvec-store/work").rglob("*.*"))


def python(*arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def without_extras(command):
    return python("-c", WITHOUT_EXTRAS, *command.split())


@pytest.mark.slow
def test_without_extras_records_become_a_verified_release(world):
    for command in [
        "import photos.jsonl --out corpus",
        "pairs corpus --out pairs",
        "train pairs --model word2vec --dim 8 --out vectors",
        "publish vectors --classes classes.tsv --features features.npz --to out",
        "verify out/classes",
    ]:
        finished = without_extras(command)
        assert finished.returncode == 0, finished.stderr

    Path("photos").mkdir()
    Path("photos/a.jpg").write_bytes(b"x")
    for command, extra in [
        ("features photos --out f.npz", "vision"),
        ("classify photos --classes classes.tsv", "vision"),
        ("prototypes classes.tsv --vectors hf:a/b --out p.npz", "vision"),
        ("train pairs --model word2vec --engine reference --out stock", "reference"),
    ]:
        said = without_extras(command).stderr
        assert "Traceback" not in said
        assert f"pip install '.[{extra}]'" in said.splitlines()[-1], command


@pytest.mark.parametrize("name", ["pipeline.py", "embeddings.py"])
def test_a_users_file_that_hides_a_package_is_named(name):
    Path(name).touch()
    assert f"{name} hides tagvec's own package" in python("-c", "import tagvec").stderr
