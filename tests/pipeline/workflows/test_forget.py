import io
import shutil
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from pipeline.corpus.owners import owner_key
from pipeline.engine.runner import Runner
from pipeline.engine.stage import Resources, Stage
from pipeline.privacy import forgetting
from pipeline.store import open_store
from pipeline.store.artifact import open_artifact
from pipeline.store.lineage import is_stale
from tests.flickr_server import generated
from tests.support import read_corpus, read_counts, read_manifest, write_jsonl

OWNER, OTHER = "1@N00", "2@N00"
PHOTOS = [
    *generated({"tiger": 60, "horse": 60}, owners=10),
    {"id": "secret", "owner": OWNER, "title": "tiger", "tags": ["privateword"]},
]


@dataclass
class Release(Stage):
    KIND, REVISION = "release", 1
    vectors: str

    def settings(self):
        return {}

    def inputs(self):
        return {"vectors": open_artifact(Path(self.vectors), "vectors").checksum}

    def run_part(self, part, work, outcome):
        outcome.facts["name"] = f"release-of-{self.vectors}"


@dataclass
class WarmStart(Stage):
    KIND, REVISION = "vectors", 1
    start: str

    def settings(self):
        return {}

    def inputs(self):
        return {"start": self.start}

    def run_part(self, part, work, outcome):
        (work.out / "words.txt").write_text(self.start)


@pytest.fixture
def built(tagvec):
    write_jsonl(Path("photos.jsonl"), PHOTOS)
    tagvec("import photos.jsonl --out corpus")
    tagvec("pairs corpus --out pairs --min-users 1")
    tagvec("train pairs --model glove --dim 4 --out vectors")
    Runner(open_store(None), Resources(1, 10**9)).run(Release("vectors"), "")


def traces(folder="."):
    """The files that still have the owner's hash or private word."""
    marks = owner_key(open_store(None)).hash(OWNER), "privateword"
    tables = {
        path: str(pq.ParquetFile(path).read().to_pylist())
        for path in Path(folder).rglob("*.parquet")
    }
    return {path for path, text in tables.items() if any(mark in text for mark in marks)}


def test_an_owner_leaves_corpora_and_intermediates(tagvec, built):
    assert len(traces("tagvec-store/artifacts/words")) == 1
    kept = [photo["id"] for photo in PHOTOS if photo["owner"] != OWNER]
    printed = tagvec("forget", OWNER).out
    assert f"corpus: {len(PHOTOS) - len(kept)}" in printed
    assert "stale: 1 pairs, 1 vectors" in printed
    assert "their records: release-of-vectors" in printed
    assert traces() == {Path("pairs/vocab.parquet")}  # the user's own copy of the stale counts
    assert {path.parts[2] for path in Path("tagvec-store").glob("artifacts/*/*")} == {"corpus"}
    assert [record["id"] for record in read_corpus()] == kept
    assert read_manifest()["facts"]["records"] == len(kept)
    assert not any(OWNER in str(path) for path in Path().rglob("*"))


def test_what_depends_on_them_is_stale_until_rebuilt(tagvec, built):
    Path("classes.txt").write_text("tiger")
    tagvec("forget", OWNER)
    assert "pairs is stale" in tagvec.error("train pairs --model glove --out again")
    assert "vectors is stale" in tagvec("prototypes classes.txt --vectors vectors --out p.npz").err
    assert "vectors is stale" in tagvec("export vectors --format parquet --out v.parquet").err
    tagvec("pairs corpus --out pairs --min-users 1")
    tagvec("train pairs --model glove --dim 4 --out vectors")
    assert "stale" not in tagvec("prototypes classes.txt --vectors vectors --out p.npz").err

    write_jsonl(Path("rest.jsonl"), [photo for photo in PHOTOS if photo["owner"] != OWNER])
    tagvec("import rest.jsonl --out rest --store other")
    tagvec("pairs rest --out expected --min-users 1 --store other")
    assert read_counts(Path("pairs")) == read_counts(Path("expected"))


def test_a_release_is_named_again_and_for_the_next_owner(tagvec, built):
    for owner in (OWNER, OWNER, OTHER):
        assert "release-of-vectors" in tagvec("forget", owner).out
    finished = tagvec("forget nobody")
    assert "nothing was removed" in finished.err
    assert "release" not in finished.out


def test_vectors_rest_on_all_that_their_start_rested_on_even_after_clean(tagvec, built):
    """Only the first corpus has the owner, and `clean` removes it with all that came of it."""
    shutil.rmtree("corpus")
    shutil.rmtree("tagvec-store/state/copies")
    runner = Runner(open_store(None), Resources(1, 10**9))
    chain = [open_artifact(Path("vectors"), "vectors")]
    for _ in range(2):
        chain.append(runner.run(WarmStart(chain[-1].checksum), ""))
    tagvec("clean --older-than 0")
    assert not list(Path("tagvec-store/artifacts").glob("*/*"))
    last = runner.run(WarmStart(chain[-1].checksum), "")

    tagvec("forget nobody")
    assert not is_stale(runner.store, last.manifest)
    assert "stale: 1 pairs, 4 vectors" in tagvec("forget", OWNER).out
    assert all(is_stale(runner.store, vectors.manifest) for vectors in [*chain, last])
    hashed = owner_key(runner.store).hash(OWNER)
    assert not any(hashed in path.read_text() for path in Path("tagvec-store").rglob("*.json"))


def test_they_stay_out_of_imports_and_of_counts_from_copies(tagvec, built):
    shutil.copytree("corpus", "backup")
    tagvec("forget", OWNER)
    write_jsonl(Path("new.jsonl"), PHOTOS[::-1])
    for file in ("photos.jsonl", "new.jsonl"):
        assert "records of forgotten owners" in tagvec("import", file, "--out corpus").err
        assert not traces("corpus")
    assert "holds forgotten owners" in tagvec("pairs backup --out pairs --min-users 1").err
    assert not traces("pairs")
    tagvec("forget", OWNER, "backup")
    assert not traces("backup")


def test_they_leave_the_cache_and_stay_out_of_harvests(tagvec, flickr):
    Path("classes.txt").write_text("tiger\nhorse")
    collect = f"collect classes.txt --out corpus {flickr.flags}"
    tagvec(collect)
    tagvec(collect, "--max-age 0 --max-calls 1")
    assert Path("tagvec-store/state/flickr-drafts/1").exists()
    assert traces("tagvec-store/state")
    assert "stored queries rewritten: 2" in tagvec("forget", OWNER).out
    assert not Path("tagvec-store/state/flickr-drafts/1").exists()
    others = sum(p["owner"] != OWNER for word in ("tiger", "horse") for p in flickr.matches(word))
    for flags, calls in (("", 0), ("--max-age 0", 5)):
        flickr.calls.clear()
        tagvec(collect, flags)
        assert (traces(), len(read_corpus()), len(flickr.calls)) == (set(), others, calls)


@pytest.mark.slow
def test_they_leave_a_store_on_s3(tagvec, flickr, bucket):
    Path("classes.txt").write_text("tiger\nhorse")
    collect = f"collect classes.txt --out corpus {flickr.flags} --store s3://bucket/store"
    tagvec(collect)
    theirs = sum(p["owner"] == OWNER for word in ("tiger", "horse") for p in flickr.matches(word))
    hashed = owner_key(open_store("s3://bucket/store")).hash(OWNER)

    def records_left():
        files = bucket.glob("bucket/**/*.parquet")
        tables = (pq.read_table(io.BytesIO(bucket.cat_file(file))) for file in files)
        return sum(table["owner"].to_pylist().count(hashed) for table in tables)

    assert records_left() == 2 * theirs > 0  # in the cache and in the corpus
    tagvec("forget", OWNER, "--store s3://bucket/store")
    assert records_left() == 0
    shutil.rmtree("cache")  # as on another machine
    flickr.calls.clear()
    tagvec(collect)
    assert (len(read_corpus()), flickr.calls) == (2000 - theirs, [])


def test_an_interrupted_forget_is_finished_by_the_next(tagvec, built, monkeypatch):
    def fail(*arguments):
        raise OSError("no space left")

    with monkeypatch.context() as broken:
        broken.setattr(forgetting, "write_artifact", fail)
        assert tagvec.run(["forget", OWNER]).code == 1
    assert "release-of-vectors" in tagvec("forget", OWNER).out
    assert not traces("corpus")


def test_what_cannot_be_searched_is_an_error(tagvec, built, monkeypatch):
    assert "there is no store" in tagvec.error("forget", OWNER, "--store typo")
    monkeypatch.setenv("TAGVEC_OWNER_KEY", "another")
    finished = tagvec.run(["forget", OWNER])
    assert finished.code == 1
    assert "has another owner key" in finished.err


@pytest.mark.parametrize("noted", [True, False], ids=["forgotten by 0.2", "by 0.1"])
def test_another_key_cannot_let_them_back_in(tagvec, built, monkeypatch, noted):
    tagvec("forget", OWNER)
    if not noted:
        shutil.rmtree("tagvec-store/state/forgotten-keys")
    with monkeypatch.context() as changed:
        changed.setenv("TAGVEC_OWNER_KEY", "another")
        for command in ("import photos.jsonl --out again", f"forget {OTHER}"):
            assert "another owner key" in tagvec.error(command)
    tagvec("import photos.jsonl --out again")
    assert not traces("again")


def test_what_is_derived_from_a_stale_export_is_stale(tagvec, built):
    Path("classes.txt").write_text("tiger")
    tagvec("export vectors --format word2vec-text --out v.txt")
    tagvec("export v.txt --format word2vec-binary --out before.bin")
    tagvec("forget", OWNER)
    tagvec("export v.txt --format parquet --out after.parquet")
    tagvec("export after.parquet --format safetensors --out last.safetensors")
    for file in ("v.txt", "before.bin", "after.parquet", "last.safetensors"):
        assert "forgotten owner" in tagvec.error("publish", file, "--classes classes.txt --to out")
        assert "forgotten owner" in tagvec.error("train pairs --out again --start-from", file)


def has_owner(folder):
    return any(record["id"] == "secret" for record in read_corpus(folder))


@pytest.mark.parametrize("old_note", [False, True])
@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_moved_project_cleans_the_corpus_beside_its_store(tagvec, relocate, old_note):
    write_jsonl(Path("photos.jsonl"), PHOTOS)
    tagvec("import photos.jsonl --store first/store --out first/data/corpus")
    if old_note:
        (note,) = Path("first/store/state/copies").iterdir()
        note.write_bytes(bytes(Path("first/data/corpus").resolve()))
    relocate("first", "second")
    tagvec("forget", OWNER, "--store second/store")
    assert not has_owner("second/data/corpus")
    assert not Path("first").exists() or has_owner("first/data/corpus")


def test_a_missing_corpus_is_named_until_it_is_found(tagvec, built):
    shutil.move("corpus", "elsewhere")
    tagvec("forget nobody")
    for _ in range(2):
        finished = tagvec.run(["forget", OWNER])
        assert finished.code == 1
        assert f"{Path('corpus').resolve()} is missing" in finished.err
    tagvec("forget", OWNER, "elsewhere")
    assert not has_owner("elsewhere")
    assert "elsewhere" in tagvec("forget", OTHER).out


@pytest.mark.parametrize("damaged", ["first", "tagvec-store/artifacts/vectors/*"])
def test_one_damaged_manifest_is_named_and_the_rest_is_cleaned(tagvec, built, damaged):
    tagvec("import photos.jsonl --out first")
    (manifest,) = Path().glob(f"{damaged}/manifest.json")
    manifest.write_text("{")
    finished = tagvec.run(["forget", OWNER])
    assert finished.code == 1
    assert f"{manifest} is damaged" in finished.err
    assert not has_owner("corpus")
    assert not traces("tagvec-store")
