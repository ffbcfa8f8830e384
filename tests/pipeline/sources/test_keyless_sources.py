"""YFCC100M, saved replies, captions and scrapes."""

import bz2
import json
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote_plus

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.sources import form_encoding
from tests.support import read_corpus, read_manifest, write_jsonl

YFCC_NAMES = """photoid uid unickname datetaken dateuploaded capturedevice title description
usertags machinetags longitude latitude accuracy pageurl downloadurl licensename licenseurl serverid
farmid secret secretoriginal ext marker""".split()  # noqa: SIM905
PHOTO = {"id": "7", "owner": "1@N00", "title": "Église", "tags": "ivorygull geo:x=1,2"}
REPLY = {"photos": {"page": 1, "total": "1", "photo": [PHOTO]}, "stat": "ok"}


def contents():
    """The id, title and tags of each imported record."""
    return [(record["id"], record["title"], record["tags"]) for record in read_corpus()]


def yfcc_row(**values):
    """The 23 cells of a photo, with these values in place of the defaults."""
    values = {"photoid": "1", "uid": "1@N00", "marker": "0"} | values
    return [values.get(name, "") for name in YFCC_NAMES]


@pytest.mark.parametrize(("width", "places"), [(23, (0, 6, 8)), (25, (1, 8, 10))])
def test_real_yfcc_equals_a_plain_loop(tagvec, shared, width, places):
    path = shared / f"formats/yfcc100m_{width}col.tsv"
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    expected = []
    for row in rows:
        if row[-1] == "0":  # a photo, not a video
            photo_id, title, cell = (row[place] for place in places)
            tags = [unquote_plus(tag) for tag in cell.split(",") if tag]
            expected.append((photo_id, unquote_plus(title) or None, tags))
    tagvec("import", path, "--out corpus")
    assert contents() == expected
    assert read_manifest()["dropped"].get("videos", 0) == len(rows) - len(expected)


@pytest.mark.parametrize("name", ["yfcc100m_dataset-0", "wide.tsv", "dataset-0.bz2", "dataset.sql"])
def test_yfcc_in_every_form(tagvec, name):
    rows = [
        yfcc_row(title='"caf%C3%A9', usertags="burkina+faso,a%2Cb,,l%27ouest"),
        yfcc_row(photoid="2", usertags="clip", marker="1"),
        yfcc_row(photoid="3", title="2011"),
    ]
    if name == "wide.tsv":
        rows = [[str(n), row[0], "ab12", *row[1:]] for n, row in enumerate(rows)]
    content = "".join("\t".join(row) + "\n" for row in rows).encode()
    if name.endswith(".sql"):
        with closing(sqlite3.connect(name, isolation_level=None)) as database:
            columns = ", ".join(f"{column} NUMERIC" for column in YFCC_NAMES)
            database.execute(f"CREATE TABLE yfcc100m_dataset ({columns})")
            placeholders = ", ".join("?" for _ in YFCC_NAMES)
            database.executemany(f"INSERT INTO yfcc100m_dataset VALUES ({placeholders})", rows)
    else:
        Path(name).write_bytes(bz2.compress(content) if name.endswith("bz2") else content)
    tagvec("import", name, "--out corpus")
    assert contents() == [("1", '"café', ["burkina faso", "a,b", "l'ouest"]), ("3", "2011", [])]
    assert read_manifest()["dropped"] == {"videos": 1}


def test_a_bad_yfcc_line_is_named(tagvec):
    Path("y").write_text("\t".join(yfcc_row(title="cat")) + "\n\n2\t2@N00\n")
    assert "y, line 3: the wrong number of cells" in tagvec.error("import y --out corpus")
    tagvec("import y --out corpus --skip-bad-rows")
    assert contents() == [("1", "cat", [])]


@given(st.lists(st.text("%+a9Cf3Gé", max_size=12)), st.integers(0, 2))
def test_unquoting_columns_equals_urllib(texts, skipped):
    column = pa.array([text.encode() for text in texts], pa.binary())[skipped:]
    assert form_encoding.unquote_column(column).to_pylist() == list(
        map(unquote_plus, texts[skipped:])
    )


def test_real_replies_and_captions(tagvec, shared):
    formats = shared / "formats"
    photos = json.loads((formats / "flickr_search.json").read_text())["photos"]["photo"]
    tagvec("import", formats / "flickr_search.json", formats / "flickr_empty.json", "--out corpus")
    assert contents() == [
        (photo["id"], photo["title"].strip() or None, photo["tags"].split()) for photo in photos
    ]
    tagvec("import", formats / "flickr_empty.json", "--out corpus")
    assert contents() == []
    error = tagvec.error("import", formats / "flickr_error_100.json", "--out corpus")
    assert "Invalid API Key (Key has invalid format)" in error
    tagvec("import", formats / "alt-text.txt", "--out corpus")
    lines = (formats / "alt-text.txt").read_text("utf-8").split("\n")
    assert [title for _, title, _ in contents()] == [line.strip() for line in lines if line.strip()]


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps(REPLY),
        "\ufeff" + json.dumps(REPLY, indent=2),
        f"jsonFlickrApi({json.dumps(REPLY)})",
        json.dumps([REPLY]),
        json.dumps(REPLY) + '\n{"photos": {"photo": []}, "stat": "ok"}\n',
        json.dumps([PHOTO | {"tags": PHOTO["tags"].split()}], indent=1),
        json.dumps(
            PHOTO
            | {"owner": {"nsid": "1@N00"}, "title": {"_content": "Église"}}
            | {"tags": {"tag": [{"_content": tag} for tag in PHOTO["tags"].split()]}}
        ),
        '<?xml version="1.0" encoding="utf-8" ?>\n<rsp stat="ok"><photos page="1"><photo id="7" '
        'owner="1@N00" title="Église" tags="ivorygull geo:x=1,2"/></photos></rsp>',
    ],
)
def test_replies_as_people_save_them(tagvec, saved):
    Path("saved").write_text(saved, "utf-8")
    tagvec("import saved --out corpus")
    assert contents() == [("7", "Église", ["ivorygull", "geo:x=1,2"])]
    assert read_corpus()[0]["owner"]


def test_classes_keep_the_records_that_mention_one(tagvec):
    photos = [
        {"title": "An Ivory Gull"},
        {"tags": ["ivorygull"]},
        {"title": "gull", "tags": ["ivory"]},
        {"tags": ["Panthera tigris"]},
        {"title": "CAFÉ"},
        {"title": "a gull"},
        {"tags": ["tigerlily", "cafe"]},
    ]
    write_jsonl(Path("p.jsonl"), photos)
    Path("c.csv").write_text("\ufeffName;Split\r\nivory gull;\r\ntiger, Panthera tigris;\r\ncafé;")
    tagvec("import p.jsonl --no-owners --classes c.csv --out corpus")
    queries = [record["query"] for record in read_corpus()]
    assert queries == ["ivory gull"] * 3 + ["Panthera tigris", "café"]
    assert read_manifest()["dropped"] == {"records that mention no class": 2}
    Path("c.csv").write_text("unicorn")
    error = tagvec.error("import p.jsonl --no-owners --classes c.csv --out x")
    assert "7 records that mention no class" in error
