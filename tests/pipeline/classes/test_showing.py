from pathlib import Path

import numpy as np
import pytest

from pipeline.classes.class_list import ClassEntry
from pipeline.classes.labels import ids_by_name
from pipeline.service.class_lists import _lists_by_name


@pytest.fixture
def prototypes(tagvec):
    Path("v.vec").write_text("wood 1 0 0\niron 0 1 0\n3 0 0 1\n7 0 0 1\n")

    def run(text, flags=""):
        Path("list.txt").write_text(text)
        return tagvec(f"prototypes list.txt --vectors v.vec --out p.npz {flags}").err

    return run


def test_the_flag_settles_an_ambiguous_list(prototypes):
    assert "give --class-format id-name" in prototypes("3 wood\n7 iron\n")
    said = prototypes("3 wood\n7 iron\n", "--class-format id-name")
    assert said.count("list.txt: 2 classes, read as id-name: wood [3]; iron [7]") == 1
    assert "ambiguous" not in said
    with np.load("p.npz") as saved:
        assert saved["ids"].tolist() == ["3", "7"]
        assert saved["vectors"].tolist() == [[1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("wood, iron\n", "a single class"),
        ("wood.jpg\niron.jpg\n", "look like file names"),
        ("Clubs\n\nName\nwood\niron\n", "a class called 'Name'; if that is its header"),
    ],
)
def test_an_implausible_list_gets_a_warning(prototypes, text, warning):
    assert warning in prototypes(text)


def test_a_run_shows_each_data_sets_list_once(prototypes, tagvec):
    Path("a.txt").write_text("3 wood\n7 iron\n")
    Path("run.toml").write_text(
        'class_format = "id-name"\n[embeddings.v]\nfile = "v.vec"\n'
        '[datasets.clubs]\nclasses = ["a.txt", "a.txt"]\n'
        '[datasets.whole]\nclasses = "a.txt"\nclass_format = "plain"\n'
    )
    said = tagvec("run run.toml").err
    assert said.count("read as id-name: wood [3]; iron [7]") == 1
    assert said.count("read as plain: 3 wood; 7 iron") == 1


def test_features_may_be_labelled_by_name_if_none_is_by_id():
    classes = [ClassEntry("0", ("sea eagle",)), ClassEntry("1", ("fox",))]
    assert ids_by_name({"sea_eagle", "Fox", "gull"}, classes) == {"sea_eagle": "0", "Fox": "1"}
    assert ids_by_name({"0", "fox"}, classes) == {}


def test_the_watched_folder_takes_published_formats():
    paths = ["a.json", "b.YAML", "c.names", "d.pbtxt", "notes.pdf"]
    assert list(_lists_by_name(paths).values()) == paths[:-1]
