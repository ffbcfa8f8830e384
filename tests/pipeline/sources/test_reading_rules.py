"""The rules that let `tagvec import` read what photo owners and data sets really have."""

import csv
import io
import json
import random
import tarfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.files.delimited import read_rows
from tests.support import read_corpus, read_manifest, write_jsonl
from tests.workbooks import write_workbook


def write(name, rows):
    """Write dicts in the format of the name's suffix."""
    path = Path(name)
    columns = list(dict.fromkeys(key for row in rows for key in row))
    if path.suffix == ".parquet":
        pq.write_table(pa.table({key: [row.get(key) for row in rows] for key in columns}), path)
    elif path.suffix == ".jsonl":
        write_jsonl(path, rows)
    elif path.suffix == ".xlsx":
        cells = [[row.get(key, "") for key in columns] for row in rows]
        write_workbook(path, {"photos": [columns, *cells]})
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows(rows)


def texts():
    return [(record["title"], record["tags"]) for record in read_corpus()]


def owners():
    return [record["owner"] for record in read_corpus()]


CONTAINERS = pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet", "t.xlsx"])


@CONTAINERS
@pytest.mark.parametrize(
    "header",
    [
        ("uploader_id", "Photo Title", "tag_string"),
        ("user_login", "caption_text", "tag_list"),
        ("XMP-dc:Creator", "XMP:Title", "IPTC:Keywords"),
        ("By-line", "ObjectName", "XPKeywords"),
        ("photographer_username", "name", "Tags (comma separated)"),
    ],
)
def test_columns_match_loosely(tagvec, name, header):
    rows = [("ann", "At dawn", "fox, red deer"), ("bo", "At dusk", "gull, sea")]
    write(name, [dict(zip(header, row, strict=True)) for row in rows])
    assert "not used" not in tagvec("import", name, "--out corpus").err
    assert texts() == [("At dawn", ["fox", "red deer"]), ("At dusk", ["gull", "sea"])]
    assert len(set(owners()) - {None}) == 2


@CONTAINERS
def test_the_filled_column_is_taken_and_other_text_is_named(tagvec, name):
    rows = [
        {"Creator": "Ann", "Subject": "fox, snow", "Notes": "a cold day", "Lens": "50"},
        {"Creator": "Ann", "OwnerName": "Ann's camera", "Keywords": "gull, sea"},
        {"Creator": "Bo", "Subject": "oak, moss", "Keywords": "oak, moss", "Url": "http://a.b/c"},
    ]
    write(name, rows)
    said = tagvec("import", name, "--out corpus").err
    assert [tags for _, tags in texts()] == [["fox", "snow"], ["gull", "sea"], ["oak", "moss"]]
    first, second, third = owners()
    assert first == second != third
    assert f"{name} ('Notes', 'OwnerName')" in said


@CONTAINERS
@pytest.mark.parametrize("flags", ["", "--format yfcc100m"])
def test_yfcc_is_decoded_in_any_container(tagvec, name, flags):
    photo = {"photoid": 1, "uid": "1@N00", "title": "Red+fox%2C+asleep", "marker": 0}
    write(name, [photo | {"usertags": "red+fox,a%2Cb,caf%C3%A9"}, photo | {"marker": 1}])
    tagvec("import", name, flags, "--out corpus")
    assert texts() == [("Red fox, asleep", ["red fox", "a,b", "café"])]
    assert read_manifest()["facts"]["sources"] == ["yfcc100m"]
    assert read_manifest()["dropped"] == {"videos": 1}


def test_encoded_text_is_known_by_itself_and_plain_text_keeps_its_signs(tagvec):
    write("t.csv", [{"owner": "ann", "title": "1+1 is 100%25", "tags": "caf%C3%A9,red+fox"}])
    tagvec("import t.csv --out corpus")
    assert texts() == [("1+1 is 100%25", ["café", "red fox"])]
    write("t.csv", [{"owner": "ann", "title": "1+1", "tags": "c++,black+white"}])
    tagvec("import t.csv --out corpus")
    assert texts() == [("1+1", ["c++", "black+white"])]


def test_flickrs_export_is_one_owner_with_titles(tagvec):
    for number, tags in enumerate([[{"tag": "red fox", "user": "x"}], []]):
        photo = {"id": str(number), "name": f"Day {number}", "description": "Hi", "tags": tags}
        photo |= {"count_tags": "1", "photopage": f"https://flickr.example/photos/7@N01/{number}/"}
        Path(f"photo_{number}.json").write_text(json.dumps(photo, indent=1))
    tagvec("import photo_*.json --out corpus")
    assert texts() == [("Day 0", ["red fox"]), ("Day 1", [])]
    tagvec("forget 7@N01")
    assert texts() == []


@pytest.mark.parametrize(("flags", "owned"), [("", 2), ("--no-owners", 0)])
def test_takeouts_sidecars_give_descriptions_and_are_one_user(tagvec, flags, owned):
    for name, description in (("a.jpg", "A red fox"), ("b.MP4", "")):
        sidecar = {"title": name, "description": description, "photoTakenTime": {"timestamp": "1"}}
        Path(f"{name}.json").write_text(json.dumps(sidecar, indent=1))
    assert "--column" not in tagvec("import *.json --out corpus", flags).err
    assert texts() == [("A red fox", []), (None, [])]
    assert len(set(owners())) == 1
    assert read_manifest()["facts"]["records with an owner"] == owned


def test_a_caption_comes_before_the_title_of_its_page(tagvec):
    page = {"page_title": "Fox", "caption_attribution_description": "English: fox"}
    write("t.csv", [page | {"caption_reference_description": "A fox asleep"}, page])
    assert "'page_title'" in tagvec("import t.csv --no-owners --out corpus").err
    assert texts() == [("A fox asleep", []), ("English: fox", [])]


def test_owners_and_tags_may_be_nested(tagvec):
    posts = [
        {"creator": ["Ann", "Bo"], "tags": {"general": ["snow"], "species": ["fox"]}},
        {"creator": {"name": "Ann"}, "tags": ["gull", "sea"]},
    ]
    Path("t.json").write_text(json.dumps({"posts": posts}))
    tagvec("import t.json --out corpus")
    assert texts() == [(None, ["snow", "fox"]), (None, ["gull", "sea"])]
    assert len(set(owners())) == 1


def write_tar(name, files):
    with tarfile.open(name, "w:gz" if name.endswith(".gz") else "w") as archive:
        for member, content in files.items():
            info = tarfile.TarInfo(member)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))


@pytest.mark.parametrize("name", ["0.tar", "0.tar.gz"])
def test_a_webdataset_shard(tagvec, name):
    files = {"a/1.jpg": b"\xff\xd8", "a/1.txt": b"a red fox", "README.txt": b"Read me"}
    files |= {"a/2.json": b'{"caption": "a gull", "url": "x"}', "a/2.webp": b""}
    write_tar(name, files)
    tagvec("import", name, "--out corpus")
    assert texts() == [("a red fox", []), ("a gull", [])]
    assert list(read_manifest()["dropped"].values()) == [1]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"photos.csv": b"title\nfox"}, "files of a tar archive"),
        ({"1.jpg": b"", "1.json": b'{"member": "ann", "caption": "a fox"}'}, "no owner column"),
        ({"1.jpg": b"", "1.json": b"[1]"}, "0.tar, 1: not UTF-8 text or not a JSON object"),
    ],
)
def test_other_tar_files_name_the_cause(tagvec, files, cause):
    write_tar("0.tar", files)
    assert cause in tagvec.error("import 0.tar --out corpus")


def test_one_of_several_sheets_is_picked(tagvec):
    sheets = {"About": [["Our photos"]], "Data": [["owner", "tags"], [7, "fox\nred deer"]]}
    write_workbook("t.xlsx", sheets)
    assert "'About', 'Data'; pick one with --sheet" in tagvec.error("import t.xlsx --out corpus")
    tagvec("import t.xlsx --sheet Data --out corpus")
    assert texts() == [(None, ["fox", "red deer"])]
    tagvec("forget 7")
    assert texts() == []


def test_a_table_saved_as_text_is_not_taken_for_captions(tagvec):
    Path("t.txt").write_text("wer,wann,was\nann,May,a fox\nbo,June,a gull\n")
    assert "it has 'wer', 'wann', 'was'" in tagvec.error("import t.txt --out corpus")


def test_a_quote_that_seems_closed_in_a_later_row_swallows_none():
    Path("t.tsv").write_text('"Hello\tann\nrecord 12"\tbo\n"a ""b""\nc"\tcy\nfox\tdi\n')
    assert list(read_rows(Path("t.tsv"), "\t")) == [
        (1, ['"Hello', "ann"]),
        (2, ['record 12"', "bo"]),
        (3, ['a "b"\nc', "cy"]),
        (5, ["fox", "di"]),
    ]


@pytest.mark.parametrize("separator", ",;\t|")
def test_whatever_csv_writes_is_read_back(separator):
    rng = random.Random(0)
    for _ in range(50):
        pieces = ['"', "a", " ", "é", rng.choice([separator, "\n"])]
        cells = [f"x{''.join(rng.choices(pieces, k=4))}x" for _ in range(9)]
        rows = [cells[:3], cells[3:6], cells[6:]]
        with Path("t").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=separator).writerows(rows)
        assert [row for _, row in read_rows(Path("t"), separator)] == rows


@pytest.mark.parametrize("by_row", [list, lambda cells: dict(enumerate(cells))])
def test_json_may_hold_a_table_column_by_column(tagvec, by_row):
    columns = {"owner": ["ann", "bo"], "tags": ['fox "red deer"', '{gull,"sea lion"}']}
    Path("t.json").write_text(json.dumps({name: by_row(each) for name, each in columns.items()}))
    tagvec("import t.json --out corpus")
    assert texts() == [(None, ["fox", "red deer"]), (None, ["gull", "sea lion"])]
    assert len(set(owners())) == 2
    assert "takes one column" in tagvec.error("import t.json --out c --column id=a --column id=b")
