"""`tagvec import` on tables, however they were saved."""

import gzip
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.corpus.owners import OwnerKey
from tests.support import read_corpus, read_manifest, write_jsonl

RECORDS = [
    {"id": "1", "owner": "ann@N00", "title": 'A "red" fox, café', "tags": ["fox", "snow"]},
    {"id": "2", "owner": None, "title": None, "tags": ["gull", "sea"]},
]
CSV = 'id,owner,title,tags\n1,ann@N00,"A ""red"" fox, café",fox snow\n2,,,gull sea\n'
TITLE = '"A ""red"" fox, café"'
SAME_TABLE = {
    "clean": CSV,
    "bom and crlf": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old mac line ends": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "title and blank rows": "Tags\nExported today,,,\n,,,\n\n" + CSV.replace("\n", "\n,,,\n\n"),
    "header twice": CSV.replace("2,,,", "id,owner,title,tags\n2,,,"),
    "from a chat": f"```csv\n{CSV}```\n",
    "other names": CSV.replace("id,owner,title,tags", "Photo ID, USER_ID ,Caption,Keywords,"),
    "spaces after commas": CSV.replace(",", ", ").replace(",  ", ", "),
    "semicolons": f"sep=;\nid;owner;title;tags\n1;ann@N00;{TITLE};fox, snow\n2;;;gull,sea\n",
    "quoted tabs": f"id\towner\ttitle\ttags\n1\tann@N00\t{TITLE}\tfox;snow\n2\t\t\tgull|sea\n",
    "bare tabs": 'id\towner\ttitle\ttags\n1\tann@N00\tA "red" fox, café\tfox snow\n2\t\t\tgull sea',
    "from pandas": f",id,owner,title,tags\n0,1,ann@N00,{TITLE},\"['fox', 'snow']\"\n"
    "1,2,NaN,,['gull' 'sea']",
    "json lists": f'tags,title,owner,id\n"[""fox"",""snow""]",{TITLE},ann@N00,1\n'
    '"[""gull"",""sea""]",NULL,NULL,2',
    "json lines": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "json keys": json.dumps(RECORDS[0])
    + '\n{"ID": 2.0, "Owner": NaN, "Tags": "gull sea", "x": {}}',
}


@pytest.fixture
def imported(tagvec, monkeypatch):
    """A function that imports files under a fixed owner key, and returns the records."""
    monkeypatch.setenv("TAGVEC_OWNER_KEY", "a key")

    def run(*arguments):
        tagvec("import", *arguments, "--out corpus")
        rows = []
        for file in sorted(Path("corpus").glob("*.parquet")):
            rows.extend(pq.read_table(file).to_pylist())
        return rows

    return run


EXPECTED = [
    RECORDS[0] | {"owner": OwnerKey(b"a key").hash("ann@N00"), "query": None, "source": "table"},
    RECORDS[1] | {"query": None, "source": "table"},
]


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(imported, form):
    Path("table").write_bytes(SAME_TABLE[form].encode())
    assert imported("table") == EXPECTED


def test_parquet_and_compressed_files(imported):
    pq.write_table(pa.Table.from_pylist(RECORDS), "t.parquet")
    Path("t.csv.gz").write_bytes(gzip.compress(CSV.encode()))
    assert imported("t.parquet t.csv.gz") == EXPECTED * 2


def test_a_stray_quote_in_a_tsv_swallows_no_row(imported):
    Path("t.tsv").write_text('title\towner\n"Hello\tann\n12" record\tbo\nfox\tcy\n')
    assert [row["title"] for row in imported("t.tsv")] == ['"Hello', '12" record', "fox"]


def test_a_quoted_cell_may_span_lines(imported):
    Path("t.tsv").write_text('owner\ttitle\nann\t"red\nfox"\n')
    assert [row["title"] for row in imported("t.tsv")] == ["red\nfox"]


def test_half_an_emoji_is_no_fault(imported):
    Path("t.jsonl").write_text('{"title": "fox \\ud83d", "tags": [2011, null, ""]}')
    [row] = imported("t.jsonl --no-owners")
    assert row["title"] == "fox ?"
    assert row["tags"] == ["2011"]


def test_columns_can_be_named(imported, tagvec):
    Path("t.csv").write_text(CSV.replace("owner,title", "shooter,words"))
    assert imported("t.csv --column owner=shooter --column title=Words") == EXPECTED
    assert "no column 'who'" in tagvec.error("import t.csv --out c --column owner=who")


def test_owners_and_the_key_are_stored_nowhere(tagvec, monkeypatch):
    monkeypatch.setenv("TAGVEC_OWNER_KEY", "top-secret")
    Path("t.csv").write_text(CSV)
    stderr = tagvec("import t.csv --out corpus").err
    stored = stderr + Path("corpus/manifest.json").read_text()
    stored += str(pq.read_table("corpus/part-00000.parquet").to_pylist())
    assert "ann@N00" not in stored
    assert "top-secret" not in stored
    assert OwnerKey(b"one").hash("ann") != OwnerKey(b"two").hash("ann")


def test_empty_owners_and_missing_cells_are_pointed_out(tagvec):
    Path("t.csv").write_text("title,tags,owner\nfox,red,\ngull\n")
    stderr = tagvec("import t.csv --out corpus").err
    assert "no record has an owner" in stderr
    assert "line 3" in stderr


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.json", "t.parquet"])
def test_a_table_without_an_owner_column_is_refused_unless_that_is_declared(tagvec, name):
    rows = [{"member": "ann", "title": f"fox secret {word}"} for word in ("a", "red", "old")]
    write_jsonl(Path("t.jsonl"), rows)
    Path("t.json").write_text(json.dumps({"data": rows}))
    Path("t.csv").write_text("member,title\n" + "".join(f"ann,{row['title']}\n" for row in rows))
    pq.write_table(pa.Table.from_pylist(rows), "t.parquet")
    error = tagvec.error("import", name, "--out corpus")
    assert "has no owner column" in error and "'member'" in error and "--no-owners" in error
    assert not Path("corpus").exists()
    for flags, owned in (("--column owner=member", 3), ("--no-owners", 0)):
        tagvec("import", name, flags, "--out corpus")
        assert read_manifest()["facts"]["records with an owner"] == owned
    assert "has no owner column" in tagvec.error("import", name, "--out corpus")
    assert "have no owner: 3 records of" in tagvec("forget ann").out


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the corpus is empty"),
        (b"id,owner,title,tags\n", "the corpus is empty"),
        (b"id,owner,title,tags\n1,ann,,\n", "the corpus is empty"),
        (
            b"id,owner,colour\n1,ann,red\n",
            "no column 'title' or 'tags'; it has 'id', 'owner', 'colour'",
        ),
        (b'{"id": 1, "words": "fox"}\n', "no column 'title' or 'tags'; it has 'id', 'words'"),
        (b"title,Title\na,b\n", "two columns named"),
        (b"id,tags\n1,fox\n\n2,red,fox\n", "table, line 4: too many cells"),
        (b'id,tags\n1,fox\n2,"red\n3,gull\n', "table, line 3: a quoted cell is not closed"),
        (b"id,tags\n1,fox\n2,caf\xe9\n", "table, line 3: not UTF-8"),
        ("id\ttags\n".encode("utf-16"), "table, line 1: not UTF-8"),
        (b'{"title": "fox"}\n{"title": "gu', "table, line 2: not a JSON object"),
        (b'[{"title": "fox"}, 7]', "table, item 2: not a JSON object"),
        (b'{"title": {"text": "fox"}}', "table, item 1: a value is not text"),
        pytest.param(b"title\n" + b"x" * 2**21, "table, line 2: longer than", id="long line"),
        (b"PAR1 and no more", "not a readable Parquet file"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_bad_tables_name_the_cause(tagvec, content, cause):
    Path("table").write_bytes(content)
    assert cause in tagvec.error("import table --no-owners --out corpus")
    assert not Path("corpus").exists()


def test_a_cut_archive_is_an_error(tagvec):
    whole = write_jsonl(Path("t.jsonl"), [{"title": f"fox {n}"} for n in range(5000)]).read_bytes()
    Path("t.jsonl.gz").write_bytes(gzip.compress(whole)[:-500])
    assert "cut short" in tagvec.error("import t.jsonl.gz --out corpus")


def test_bad_rows_can_be_skipped_and_are_counted(imported):
    Path("t.jsonl").write_text('{"title": "fox"}\nnonsense\n[]\n{"tags": [["a"]]}\n')
    assert [row["title"] for row in imported("t.jsonl --skip-bad-rows --no-owners")] == ["fox"]
    dropped = read_manifest()["dropped"]
    assert dropped == {"not a JSON object": 2, "a value is not text": 1}


def test_one_owner_in_two_spellings_and_a_tag_column_that_was_missed(tagvec):
    owners = ["42", "42.0", "Jos\u00e9", "Jose\u0301"]
    rows = "".join(f"{owner},fox,red\n" for owner in owners)
    Path("t.csv").write_text("owner,title,labels\n" + rows)
    assert "files without tags" in tagvec("import t.csv --out corpus").err
    assert len({record["owner"] for record in read_corpus()}) == 2
    assert "without tags" not in tagvec("import t.csv --out corpus --column tags=labels").err
