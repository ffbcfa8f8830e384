"""Inputs far past the stated limits, in a process that cannot have more than 2 GB."""

import gzip
import os
import resource
import subprocess
import sys
import zlib
from pathlib import Path
from unittest.mock import Mock

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.archives import dump, page, response, warc_record
from tests.support import ROOT, read_corpus, read_manifest, write_jsonl

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
CAP = 2 * 10**9


def capped(command):
    finished = subprocess.run(
        [sys.executable, "-m", "pipeline", *command.split(), "--threads", "2"],
        env=os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert "Traceback" not in finished.stderr
    assert "memory" not in finished.stderr
    return finished


def packed(start, end):
    """A gzip file with 2.5 GB of letters between `start` and `end`."""
    return gzip.compress(start) + gzip.compress(b"a" * 10**7) * 250 + gzip.compress(end)


@pytest.mark.slow
def test_pages():
    zipper = zlib.compressobj(1, wbits=31)
    bomb = b"".join(zipper.compress(bytes(10**7)) for _ in range(250)) + zipper.flush()
    pages = [
        response(bomb[: 7 << 20], "Content-Encoding: gzip"),
        *(
            response(piece * (8_000_000 // len(piece)))
            for piece in ("<", "<a b='", "<!--", "<style>")
        ),
        response("<img>" * 1_000_000),
        response("<b>" * 190_000 + page("deep")),
        response(page("long " * 20_000, "kept")),
    ]
    huge = warc_record(response(""), error=25 * 10**8)[:-4]
    Path("a.warc.gz").write_bytes(packed(huge, b"\r\n\r\n" + b"".join(map(warc_record, pages))))
    assert capped("import a.warc.gz --out corpus").returncode == 0
    assert sorted(record["title"] for record in read_corpus()) == ["deep", "kept"]
    assert read_manifest()["dropped"] == {
        "pages over 8 MiB": 2,
        "images without text": 1_000_000,
        "records with over 64 KiB of text": 1,
    }


@pytest.mark.parametrize(
    ("name", "start", "cause"),
    [
        ("a.csv.gz", b"owner,title\nann,", "line 2: longer than 1,048,576"),
        ("a.jsonl.gz", b'{"title": "a"}\n{"title": "', "line 2: longer than 1,048,576"),
        ("a.json.gz", b'[{"title": "', "over 32 MiB"),
        ("yfcc.gz", b"1" + b"\t0" * 22 + b"\n", "a line of over 1,048,576"),
    ],
)
@pytest.mark.slow
def test_an_endless_record_is_refused(name, start, cause):
    Path(name).write_bytes(packed(start, b""))
    assert cause in capped(f"import {name} --out corpus").stderr


@pytest.mark.slow
def test_an_endless_article_is_dropped():
    start, end = dump({"A": "HERE", "B": "kept"}).encode().split(b"HERE")
    Path("d.xml.gz").write_bytes(packed(start, end))
    assert "1 pages over 8 MiB" in capped("import d.xml.gz --out corpus").stderr
    assert [record["title"] for record in read_corpus()] == ["kept"]


@pytest.mark.slow
def test_a_small_parquet_file_of_long_rows():
    titles = pa.DictionaryArray.from_arrays([0] * 2500 + [1], ["a" * 10**6, "kept"])
    pq.write_table(pa.table({"title": titles}), "a.parquet", store_schema=False)
    assert (
        "2,500 records with over 64 KiB"
        in capped("import a.parquet --no-owners --out corpus").stderr
    )


@pytest.mark.slow
def test_words_per_photo():
    def photo(size):
        return {"owner": str(size), "tags": [f"w{number}" for number in range(size)]}

    write_jsonl(Path("p.jsonl"), [photo(size) for size in (2000, 2001, 10_000, 90_000)])
    assert "1 records with over 64 KiB" in capped("import p.jsonl --out corpus").stderr
    capped("pairs corpus --out pairs --min-users 1")
    manifest = read_manifest("pairs")
    assert manifest["dropped"]["records with over 2,000 words"] == 2
    assert manifest["facts"]["pairs"] == 2000 * 1999 // 2


@pytest.mark.parametrize(
    "error",
    [
        duckdb.OutOfMemoryException("Failed to allocate block"),
        duckdb.InvalidInputException("Attempting to execute a closed query: std::bad_alloc"),
        duckdb.Error("Resource temporarily unavailable"),
        ImportError("_duckdb.so: failed to map segment from shared object"),
    ],
)
def test_memory_that_the_system_refuses_is_one_line(tagvec, monkeypatch, error):
    write_jsonl(Path("p.jsonl"), [{"owner": "ann", "tags": ["red", "fox"]}])
    tagvec("import p.jsonl --out corpus")
    monkeypatch.setattr(duckdb, "connect", Mock(side_effect=error))
    assert "out of memory" in tagvec.run(["pairs", "corpus", "--out", "p", "--threads", "1"]).err
