import json
import os
import shutil
from pathlib import Path

import pytest

import pipeline
from pipeline.store import checksums, open_store
from pipeline.store.manifest import file_checksum


def test_the_first_writer_wins_locally_and_on_s3(bucket):
    for store in (open_store("local"), open_store("s3://bucket/prefix")):
        assert store.read("state/x") is None
        store.create("state/x", b"first")
        store.create("state/x", b"second")
        assert store.read("state/x") == b"first"


@pytest.mark.slow
def test_another_machine_reuses_a_store_on_s3(bucket, world):
    first = pipeline.run("run.toml", store="s3://bucket/prefix")
    shutil.rmtree("cache")
    config = Path("run.toml")
    config.write_text(config.read_text().replace('"eszsl"', '"eszsl", "ridge-v2s"'))
    second = pipeline.run("run.toml", store="s3://bucket/prefix")
    built = [step["stage"].split()[0] for step in second["stages"] if not step["reused"]]
    assert built == ["scores", "scores"]
    assert all(row in second["scores"] for row in first["scores"])
    assert "tiger" in pipeline.load_vectors(second["vectors"]["photos/glove"])

    shutil.rmtree("cache")
    bucket.pipe_file(bucket.glob("bucket/prefix/artifacts/scores/*/*/scores.json")[0], b"{}")
    with pytest.raises(ValueError, match="does not match the checksum"):
        pipeline.run("run.toml", store="s3://bucket/prefix")


def test_a_missing_bucket_is_one_line(bucket, world, tagvec):
    assert "the store s3://absent failed" in tagvec.error("run run.toml --store s3://absent")


def test_large_files_are_hashed_once_until_they_change(monkeypatch):
    hashed = []

    def recording_checksum(path):
        hashed.append(path)
        return file_checksum(path)

    monkeypatch.setattr(checksums, "REMEMBER_FROM_BYTES", 1)
    monkeypatch.setattr(checksums, "file_checksum", recording_checksum)
    store = open_store(None)
    path = Path("big")
    path.write_text("one")
    stat = path.stat()
    first = store.input_file(path)
    assert store.input_file(path) == first
    assert len(hashed) == 1
    while path.stat().st_ctime_ns == stat.st_ctime_ns:
        path.write_text("two")
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert store.input_file(path) != first


def test_the_owner_key_is_private(tagvec, world):
    tagvec("import photos.jsonl --out corpus")
    assert Path("tagvec-store/state/owner-key").stat().st_mode & 0o777 == 0o600


def test_out_replaces_an_earlier_result_and_nothing_else(tagvec, world):
    tagvec("import photos.jsonl photos.jsonl --out corpus")
    Path("corpus/notes.txt").write_text("mine")
    tagvec("import photos.jsonl --out corpus")
    assert sorted(os.listdir("corpus")) == ["manifest.json", "notes.txt", "part-00000.parquet"]
    assert "is a corpus folder" in tagvec.error("pairs corpus --out corpus")
    assert "name a new or empty folder" in tagvec.error("pairs corpus --out .")
    assert "name a new or empty folder" in tagvec.error("pairs corpus --out photos.jsonl")


def test_a_changed_byte_is_noticed(tagvec, world):
    tagvec("import photos.jsonl --out corpus")
    part = Path("corpus/part-00000.parquet")
    part.write_bytes(b"X" + part.read_bytes()[1:])
    assert "part-00000.parquet is missing or changed" in tagvec.error("pairs corpus --out pairs")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "upgrade tagvec"),
        ({"files": {"../photos.jsonl": {"sha256": "", "size": 0}}}, "damaged"),
    ],
)
def test_foreign_manifests_are_refused(tagvec, world, change, cause):
    tagvec("import photos.jsonl --out corpus")
    path = Path("corpus/manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert cause in tagvec.error("import photos.jsonl --out corpus")
    assert Path("photos.jsonl").exists()
