"""The rules that let class lists be read as others publish them, whatever their exact shape."""

import csv
import gzip
import io
import json
import pickle
import random
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from pipeline.classes.class_list import parse_class_list
from pipeline.errors import InputError
from tests.workbooks import write_workbook

NUMBERED = {"4": "fox", "9": "sea eagle"}
NAMED = {"fox": "fox", "sea eagle": "sea eagle"}


def parse(text, key=None, name="classes"):
    Path(name).write_text(text if isinstance(text, str) else json.dumps(text))
    return parse_class_list(Path(name), key=key)


def names(*arguments, **keywords):
    return {entry.id: entry.synonyms[0] for entry in parse(*arguments, **keywords).classes}


def resolved(tagvec, text):
    Path("classes").write_text(text if isinstance(text, str) else json.dumps(text))
    return list(csv.DictReader(io.StringIO(tagvec("resolve classes").out)))


@pytest.mark.parametrize(
    "text",
    [
        "Group ID (int),Group Name (str),Class ID (int),Class Name (str)\n"
        "0,beast,4,fox\n1,bird,9,sea eagle",
        "Idx,Ratio,Name\n4,0.7,fox\n9,0.3,sea eagle",
        "taxon_id\tparent_id\tname\n4\t1\tfox\n9\t2\tsea eagle",
        "tag_id,name,category,count\n4,fox,0,70\n9,sea eagle,0,30",
        "BirdID;BirdName\n4;fox\n9;sea eagle",
        "tagId,tag\n4,fox\n9,sea eagle",
        "name,display_name,code\n,fox,4\n,sea eagle,9",
        "file_name,class,label_name\na.jpg,4,fox\nb.jpg,9,sea eagle",
        "id:int,name:string\n4,fox\n9,sea eagle",
        [{"ClassIndex": 4, "name_en": "fox"}, {"ClassIndex": 9, "name_en": "sea eagle"}],
        {"4": {"name": "fox", "wiki_id": "Q1"}, "9": {"name": "sea eagle", "wiki_id": "Q2"}},
    ],
)
def test_columns_match_loosely_and_their_cells_decide(text):
    assert names(text) == NUMBERED


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Tier,Ort\nfox,wood\nsea eagle,coast\n"),
        ("a.txt", "Tier, Beine\nfox, 4\nsea eagle, 2\n"),
        ("a.txt", "Tier;Ort\nfox;coast\nsea eagle;coast\n"),
        ("a.txt", "My animals\n\nTier|Ort|Farbe\nfox|wood|red\nsea eagle|coast|brown\n"),
    ],
)
def test_a_table_with_unknown_columns_is_refused_until_one_is_named(name, text):
    with pytest.raises(InputError, match=r"no column 'name'; it has 'Tier', .*`class_key`"):
        parse(text, name=name)
    assert names(text, "tier", name) == NAMED


@pytest.mark.parametrize(
    "lines",
    [
        ["tench, Tinca tinca", "goldfish, Carassius auratus"],
        ["title", "figure", "index"],
        ["title, heading", "figure, picture"],
        ["age > 60", "<unk>", "none"],
    ],
)
def test_plain_lists_that_look_like_more_stay_plain(lines):
    class_list = parse("\n".join(lines), name="a.csv")
    assert [", ".join(entry.synonyms) for entry in class_list.classes] == lines
    assert class_list.doubts == class_list.warnings == ()


def test_separators_after_a_single_column_and_odd_spaces_are_no_part_of_a_name():
    assert names("name,\nfox,\nsea eagle,\n") == NAMED
    assert list(names("fox\nsea\xa0eagle\n").values()) == list(NAMED)


def test_two_cells_may_be_synonyms_or_columns():
    assert "`class_key`" in parse("cat,kitty\ndog,puppy\n").doubts[0]


@pytest.mark.parametrize(
    ("text", "expected", "warning"),
    [
        ("kite\nfox\nkite\n", {"0": "kite", "1": "fox", "2": "kite"}, "repeats 'kite'"),
        (["kite", "fox", "kite"], {"0": "kite", "1": "fox", "2": "kite"}, "repeats 'kite'"),
        ("???\nfox\n???\nkite\n", {"1": "fox", "3": "kite"}, "placeholders such as '???'"),
        ("C = ['N/A', 'fox', None, 'kite']", {"1": "fox", "3": "kite"}, "left out (2)"),
        ({"id2label": {"0": "N/A", "7": "fox"}}, {"7": "fox"}, "left out (1)"),
    ],
)
def test_repeats_and_gaps_keep_the_places(text, expected, warning):
    assert names(text) == expected
    assert warning in parse(text).warnings[0]


CARD = """
dataset_info:
  features:
  - {name: image, dtype: image}
  - {name: fine, dtype: {class_label: {names: {'4': fox, '9': sea eagle}}}}
"""


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a", {"wild": list(NAMED), "version": 2, "sizes": [224, 384]}, NAMED),
        ("a", {"wild": list(NAMED), "prompts": ["a {c}.", "the {c}."]}, NAMED),
        ("a.py", "T = (lambda c: c, str)\n__all__ = ['T', 'W']\nW = ['fox', 'sea eagle']", NAMED),
        ("a.py", "class D:\n  M = dict(classes=('fox', 'sea eagle'), palette=[(1, 2, 3)])", NAMED),
        ("a", {"v1": {"features": {"y": {"names": list(NAMED)}}}}, {"0": "fox", "1": "sea eagle"}),
        ("a.yaml", CARD, NUMBERED),
    ],
)
def test_the_only_list_of_classes_is_found_wherever_it_is(name, text, expected):
    assert names(text, name=name) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps({"tame": ["cat", "dog"], "wild": list(NAMED)})),
        ("a.yaml", "tame:\n  classes: [cat, dog]\nwild:\n  classes: [fox, sea eagle]"),
        ("a.py", "tame = ['cat', 'dog']\nwild: list = ['fox', 'sea eagle']"),
        ("a.xlsx", None),
    ],
)
def test_several_lists_are_named_and_one_flag_picks_one(tagvec, name, text):
    if text:
        Path(name).write_text(text)
    else:
        write_workbook(name, {"tame": [["cat"], ["dog"]], "wild": [["fox"], ["sea eagle"]]})
    error = tagvec.error("resolve", name)
    assert "'tame" in error and "'wild" in error and "--class-key" in error
    rows = csv.DictReader(io.StringIO(tagvec("resolve", name, "--class-key wild").out))
    assert [row["name"] for row in rows] == list(NAMED)
    assert "--class-key" in tagvec.error("resolve", name, "--class-key wide")


def test_a_config_picks_a_list_for_each_data_set(tagvec):
    Path("v.vec").write_text("cat 1 0\ndog 0 1\nfox 1 1\n")
    Path("a.json").write_text(json.dumps({"tame": ["cat", "dog"], "wild": ["fox", "cat"]}))
    Path("run.toml").write_text(
        'class_key = "tame"\n[embeddings.v]\nfile = "v.vec"\n[datasets.a]\nclasses = "a.json"\n'
        '[datasets.b]\nclasses = "a.json"\nclass_key = "wild"\n'
    )
    said = tagvec("run run.toml").err
    assert "json: cat; dog" in said and "json: fox; cat" in said


def test_a_workbook_is_a_table_and_its_errors_name_it():
    rows = [["Animals"], [], ["No.", "Name"], [4, "fox"], [9, "sea eagle"]]
    write_workbook("a.xlsx", {"list": rows, "empty": []})
    classes = parse_class_list(Path("a.xlsx")).classes
    assert {entry.id: entry.synonyms[0] for entry in classes} == NUMBERED
    write_workbook("a.xlsx", {"list": [[], ["name", "split"], ["fox", "maybe"]]})
    with pytest.raises(InputError, match=r"^a.xlsx, line 3: the split"):
        parse_class_list(Path("a.xlsx"))


@pytest.mark.parametrize(
    "text",
    [
        "80 - Sport\n5 - Sport > Rackets, Sticks > Bats\n",
        "Sport\nSport>Rackets, Sticks>Bats\n",
        "/Sport\n/Sport/Rackets, Sticks/Bats\n",
        "gid://shop/1 : Sport\ngid://shop/1-2 : Sport > Rackets, Sticks > Bats\n",
    ],
)
def test_a_path_gives_a_name_and_a_parent(text):
    found = [(entry.synonyms, entry.parent) for entry in parse(text).classes]
    assert found == [(("Sport",), None), (("Bats",), "Rackets, Sticks")]


@pytest.mark.parametrize(
    "text",
    [
        [{"name": "bat", "synset": "bat.n.01"}, {"name": "racket", "synset": "racket.n.04"}],
        "name,WordNet ID\nbat,bat.n.01\nracket,04039381-n\n",
        "bat.n.01\nracket.n.04\n",
        "name,synset\nbat,bat.n.01\nracket,no_such.n.07\n",
    ],
)
def test_a_stated_sense_is_used(tagvec, text):
    rows = resolved(tagvec, text)
    assert [(row["name"], row["wordnet"]) for row in rows] == [
        ("bat", "n02139199"),
        ("racket", "n04039381"),
    ]


def test_brackets_hold_a_species_other_name_or_else_a_kind(tagvec):
    text = "Picoides pubescens (Downy Woodpecker)\nCorvus xyzus (raven)\nMoon orchid (plant)\n"
    assert [row["wordnet"] for row in resolved(tagvec, text)] == ["n01839330", "n01579260", ""]


@pytest.mark.parametrize(
    ("kind", "write"),
    [
        ("a MATLAB file", lambda file: savemat(file, {"names": ["fox"]})),
        ("a NumPy file", lambda file: np.save(file, np.array(["fox"]))),
        ("a zip archive", lambda file: np.savez(file, np.array(["fox"]))),
        ("a Python pickle", lambda file: pickle.dump(["fox"], file)),
        ("a compressed file", lambda file: file.write(gzip.compress(b"fox"))),
        ("a binary file", lambda file: file.write(random.Random(0).randbytes(2000))),
    ],
)
@pytest.mark.parametrize("command", ["resolve", "import --out corpus"])
@pytest.mark.parametrize("name", ["a.txt", "a.json"])
def test_a_binary_file_is_refused_by_its_kind(tagvec, command, name, kind, write):
    with Path(name).open("wb") as file:
        write(file)
    error = tagvec.error(command, name)
    assert f"{name} is {kind}" in error and "UTF-8" not in error


def test_licences_are_no_classes_and_bullets_no_names():
    with pytest.raises(InputError, match="holds no list of classes"):
        parse({"licenses": [{"id": 1, "name": "CC BY"}, {"id": 2, "name": "CC0"}], "images": []})
    assert list(names("- fox\n- sea eagle\n").values()) == list(NAMED)
