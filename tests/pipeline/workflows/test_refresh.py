"""A refresh reads and splits only what is new, and gives what a full run gives."""

import shutil
from pathlib import Path
from tempfile import mkdtemp

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.corpus.owners import FORGOTTEN, owner_key
from pipeline.engine.runner import Runner
from pipeline.engine.sharing import SharingRunner
from pipeline.engine.stage import Resources
from pipeline.pairs import hashing, partition
from pipeline.privacy.forgetting import forget
from pipeline.stages.corpus import ImportOptions
from pipeline.stages.pairs import MAX_SHARD_GROWTH, PairOptions, PairsStage, WordsStage
from pipeline.store import open_store
from pipeline.store.artifact import open_artifact
from pipeline.workflows.corpora import import_corpus
from tests.support import read_corpus, read_manifest, write_jsonl

OWNERS = ["ann", "bo", "cy", "di"]
WORDS = ["cat", "Cat", "dog", "fox", "İz", "iz", "猫", "snow", "the"]
RECORD = st.fixed_dictionaries(
    {
        "id": st.integers(1, 3),
        "owner": st.sampled_from([None, None, *OWNERS]),
        "tags": st.lists(st.sampled_from(WORDS), min_size=1, max_size=4),
    }
)


@pytest.fixture(autouse=True)
def one_key(own_folder, monkeypatch):
    monkeypatch.setenv("TAGVEC_OWNER_KEY", "the same in every store")


def photos(start, stop):
    return [
        {"id": n, "owner": f"user{n}", "tags": ["cat", "dog", f"w{n % 3}"]}
        for n in range(start, stop)
    ]


def count(store, files, options=None, runner_class=Runner):
    """The manifests of the corpus, the shards and the counts."""
    options = options or PairOptions(min_users=1)
    runner = runner_class(open_store(str(store)), Resources(1, 10**9))
    corpus = import_corpus(runner, [str(file) for file in files], ImportOptions())
    shards = runner.run(WordsStage([corpus], options.shards, options.share, runner.store), "")
    return corpus.manifest, shards.manifest, runner.run(PairsStage(shards, options), "").manifest


def assert_same(refreshed, full):
    assert refreshed.files == full.files
    assert (refreshed.facts, refreshed.dropped) == (full.facts, full.dropped)


@settings(max_examples=8)
@given(
    st.lists(st.lists(RECORD, min_size=3, max_size=10), min_size=3, max_size=3),
    st.sampled_from([None, *OWNERS]),
    st.fixed_dictionaries(
        {
            "min_users": st.integers(1, 3),
            "user_filter": st.booleans(),
            "shards": st.integers(1, 3),
            "share": st.sampled_from([1, 0.8]),
        }
    ),
    st.randoms(),
)
def test_refreshed_counts_equal_a_full_count(batches, forgotten, chosen, random):
    folder = Path(mkdtemp(dir="."))
    options = PairOptions(**chosen)
    files = []
    earlier = photos(0, 20)
    for number, batch in enumerate(batches):
        # `rising` gains a user with each file, and so crosses any `min_users`.
        batch = [*batch, {"id": 1, "owner": f"new{number}", "tags": ["rising", "cat"]}]
        records = batch + (random.sample(earlier, 4) if files else earlier)
        earlier = earlier + batch
        file = write_jsonl(folder / f"{number}.jsonl", records)
        files.insert(random.randint(0, len(files)), file)
        corpus, shards, pairs = count(folder / "store", files, options)
        assert corpus.facts.get("files reused", 0) == number
        if number == 1 or (number == 2 and not forgotten):
            assert shards.facts["records reused"] >= 12
        if number == 1 and forgotten:
            forget(open_store(str(folder / "store")), forgotten)
            full = open_store(str(folder / "full"))
            full.create(f"{FORGOTTEN}/{owner_key(full).hash(forgotten)}", b"[]")
    full_corpus, full_shards, full_pairs = count(folder / "full", files, options)
    assert "records reused" not in full_shards.facts
    assert_same(pairs, full_pairs)
    assert corpus.fingerprint == full_corpus.fingerprint
    assert corpus.facts == full_corpus.facts | {"files reused": 2}
    assert corpus.dropped == full_corpus.dropped


@pytest.fixture
def files():
    return [
        write_jsonl(Path("old.jsonl"), [*photos(0, 30), {"owner": "ann", "title": "secret cat"}]),
        write_jsonl(Path("new.jsonl"), [*photos(30, 33), {"owner": "user0", "title": "red fox"}]),
    ]


@pytest.mark.parametrize("runner_class", [Runner, SharingRunner])
def test_only_new_files_and_touched_owners_are_done_again(files, runner_class):
    count("store", files[:1], runner_class=runner_class)
    corpus, shards, pairs = count("store", files, runner_class=runner_class)
    assert (corpus.facts["files reused"], shards.facts["records reused"]) == (1, 30)
    full_corpus, full_shards, full_pairs = count("full", files)
    assert (corpus.files, corpus.notices) == (full_corpus.files, full_corpus.notices)
    assert (shards.fingerprint, pairs.fingerprint) == (
        full_shards.fingerprint,
        full_pairs.fingerprint,
    )
    assert_same(pairs, full_pairs)


def test_records_may_also_leave(files):
    count("store", files)
    write_jsonl(files[0], photos(0, 25))
    corpus, shards, pairs = count("store", files)
    assert ("files reused" in corpus.facts, shards.facts["records reused"]) == (False, 29)
    assert_same(pairs, count("full", files)[2])


def test_records_may_only_leave(files):
    count("store", files)
    _, shards, pairs = count("store", files[:1])
    assert shards.facts["records reused"] == 30
    assert_same(pairs, count("full", files[:1])[2])


def test_users_with_shards_of_their_own_still_count_once(files, monkeypatch):
    monkeypatch.setattr(partition, "BYTES_PER_PHOTO", 10**8)
    for file, owner in zip(files, ("ann", "bo"), strict=True):
        album = [{"id": n, "owner": owner, "tags": ["cat", f"w{n}"]} for n in range(15)]
        write_jsonl(file, album + photos(0, 5))
    count("store", files[:1])
    _, shards, pairs = count("store", files)
    assert len({partition.sole_user(Path(name).parent.name) for name in shards.files}) == 3
    assert_same(pairs, count("full", files)[2])


def test_what_is_damaged_or_too_split_up_is_not_reused(files, monkeypatch):
    count("store", files[:1])
    for path in Path("store/artifacts").glob("*/*/*/**/*.parquet"):
        path.write_bytes(bytes(path.stat().st_size))
    corpus, shards, pairs = count("store", files)
    assert not {"files reused", "records reused"} & {*corpus.facts, *shards.facts}
    assert_same(pairs, count("full", files)[2])

    monkeypatch.setattr("pipeline.stages.pairs.SPARE_SHARDS", -MAX_SHARD_GROWTH)
    assert "records reused" not in count("full", files[:1])[1].facts


def test_an_unfinished_forget_lets_nobody_back_in(files):
    count("store", files[:1])
    store = open_store("store")
    store.create(f"{FORGOTTEN}/{owner_key(store).hash('ann')}", b"[]")
    corpus, _, pairs = count("store", files)
    assert corpus.dropped == {"records of forgotten owners": 1}
    assert pairs.facts["users"] == 33


def test_rows_of_tags_are_joined_across_files_only_if_the_user_says_so(tagvec):
    Path("a.csv").write_text("id,owner,tag\n1,ann,cat\n1,ann,dog\n2,bo,cat\n2,bo,fox\n")
    Path("b.csv").write_text("id,owner,tag\n1,ann,snow\n1,ann,tree\n")
    Path("c.csv").write_text("id,owner,tag\n1,ann,dog\n1,ann,cat\n2,cy,sea\n2,cy,gull\n")
    tagvec("import a.csv c.csv --out corpus")  # they agree on the photo that both have
    assert len(read_corpus()) == 3
    error = tagvec.error("import a.csv b.csv --out corpus")
    assert "a.csv and b.csv give different tags for the photo '1'" in error
    tagvec("import a.csv --join-files --out corpus")
    tagvec("import a.csv b.csv --join-files --out corpus")
    assert read_corpus()[0]["tags"] == ["cat", "dog", "snow", "tree"]


def test_one_more_corpus_on_the_command_line(tagvec, files):
    tagvec("import old.jsonl --out old")
    tagvec("import new.jsonl --out new")
    tagvec("pairs old --out pairs")
    assert "records reused 30" in " ".join(tagvec("pairs old new --out pairs").err.split())
    tagvec("pairs old new --out full --store other")
    assert read_manifest(Path("pairs"))["files"] == read_manifest(Path("full"))["files"]


def test_more_queries(tagvec, flickr):
    collect = f"collect classes.txt {flickr.flags} --out"
    for queries in ("tiger", "eagle\nhorse\ntiger"):
        Path("classes.txt").write_text(queries)
        tagvec(collect, "corpus")
    shutil.rmtree("tagvec-store/artifacts")
    tagvec(collect, "full")
    refreshed, full = read_manifest(), read_manifest(Path("full"))
    assert refreshed["facts"] == full["facts"] | {"queries reused": 1}
    assert (refreshed["files"], refreshed["dropped"]) == (full["files"], full["dropped"])


def corpus_of(runner, file):
    return import_corpus(runner, [str(file)], ImportOptions())


@pytest.mark.parametrize("trouble", ["none", "damaged", "another version"])
def test_a_corpus_file_is_hashed_once_unless_its_hashes_are_in_doubt(files, trouble, monkeypatch):
    runner = Runner(open_store("store"), Resources(1, 10**9))
    old, new = (corpus_of(runner, file) for file in files)
    earlier = runner.run(WordsStage([old], store=runner.store), "")
    if trouble == "damaged":
        saved = earlier.path / hashing.HASHES
        saved.chmod(0o600)
        saved.write_bytes(bytes(saved.stat().st_size))
    elif trouble == "another version":
        monkeypatch.setattr(duckdb, "__version__", "0")
    monkeypatch.setattr(hashing, "RECORD_HASH", "0::UBIGINT")  # marks those that are hashed now
    with duckdb.connect() as db:
        hashing.hash_records(db, [old, new, new], [earlier], Path())
        [hashed] = db.sql("SELECT count(*), countif(record_hash = 0) FROM hashes").fetchall()
    assert hashed == (35, 4 if trouble == "none" else 35)


def test_a_second_corpus_with_the_same_files_counts_as_in_a_full_count(files):
    results = []
    for store in ("store", "full"):
        runner = Runner(open_store(store), Resources(1, 10**9))
        old = corpus_of(runner, files[0])
        shutil.copytree(old.home, f"copy-{store}")
        copy = open_artifact(Path(f"copy-{store}"), "corpus")
        if store == "store":
            runner.run(WordsStage([old], store=runner.store), "")
        shards = runner.run(WordsStage([old, copy], store=runner.store), "")
        results.append(runner.run(PairsStage(shards, PairOptions(min_users=1)), "").manifest)
    assert_same(*results)
    assert results[0].dropped["repeated photos"] == 31
