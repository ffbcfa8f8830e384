import shutil
from pathlib import Path
from tempfile import mkdtemp

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.corpus.words import tag_words, title_words
from pipeline.engine.database import ordered
from pipeline.pairs import counting, files, merging, partition
from pipeline.pairs.files import StoredPairs
from pipeline.pairs.shards import split_texts
from pipeline.store.artifact import open_artifact
from tests.support import brute_force, read_counts, read_manifest, write_jsonl

WORDS = ["cat", "dog", "fox", "gull", "café", "猫", "snow", "tree"]
PHOTO = st.tuples(st.sampled_from([None, "ann", "bo", "cy", "di"]), st.sets(st.sampled_from(WORDS)))


@pytest.fixture
def count(tagvec):
    """Import each list of records as a corpus, and count them all in a fresh store."""

    def count(*corpora, flags="--min-users 1"):
        folder = Path(mkdtemp(dir="."))
        store = ("--store", folder / "store")
        for number, records in enumerate(corpora):
            table = write_jsonl(folder / f"{number}.jsonl", records)
            tagvec("import", table, "--out", folder / f"corpus{number}", *store)
        tagvec("pairs", *folder.glob("corpus*"), "--out", folder / "pairs", flags, *store)
        return folder / "pairs"

    return count


def filter_flag(user_filter):
    return "" if user_filter else "--no-user-filter"


def random_records(photos=400):
    rng = np.random.default_rng(0)
    records = []
    for number in range(photos):
        owner = f"u{rng.integers(30)}"
        tags = [f"w{word}" for word in rng.zipf(1.4, 6) % 80]
        records.append({"id": number, "owner": owner, "tags": tags})
    return records


@settings(max_examples=40)
@given(
    st.lists(PHOTO, max_size=30), st.integers(1, 7), st.integers(1, 3), st.booleans(), st.randoms()
)
def test_counts_equal_brute_force_in_any_order_and_shards(
    count, photos, shards, min_users, user_filter, random
):
    photos = photos + [(owner, {"cat", "dog"}) for owner in ("ann", "bo", "cy")]
    records = [
        {"id": number, "owner": owner, "tags": random.sample(sorted(words), len(words))}
        for number, (owner, words) in enumerate(photos)
    ]
    records += random.sample(records, len(records) // 3)  # found again by another query
    random.shuffle(records)
    distinct = [(owner, words) for owner, words in photos if owner]
    unowned_texts = {frozenset(words) for owner, words in photos if not owner}
    distinct += [(text, set(text)) for text in unowned_texts]  # each is its own user

    flags = f"--shards {shards} --min-users {min_users} {filter_flag(user_filter)}"
    assert read_counts(count(records, flags=flags)) == brute_force(distinct, min_users, user_filter)


def test_one_users_thousand_identical_photos_count_once(count):
    bulk = [{"id": n, "owner": "ann", "title": "Nice tiger"} for n in range(1000)]
    records = [*bulk, {"id": "x", "owner": "bo", "tags": ["tiger", "nice", "Tiger"]}]
    assert read_counts(count(records)) == ({("nice", "tiger"): 2}, {"nice": 2, "tiger": 2})
    unfiltered = count(records, flags="--min-users 1 --no-user-filter")
    assert read_counts(unfiltered)[0] == {("nice", "tiger"): 1001}


def test_a_user_counts_once_across_corpora_and_shared_ids_lose_nothing(count):
    first = [{"id": 1, "owner": "ann", "title": "red fox"}, {"id": 2, "title": "red hen"}]
    second = [
        {"id": 1, "owner": "bo", "title": "red fox"},
        {"id": 2, "title": "red kite"},
        {"id": 3, "owner": "ann", "title": "fox, red"},
        {"id": 4, "title": "Red Hen"},
    ]
    counts, _ = read_counts(count(first, second))
    assert counts == {("fox", "red"): 2, ("hen", "red"): 1, ("kite", "red"): 1}


def test_every_dropped_record_is_counted(count):
    fox = {"id": 1, "owner": "ann", "title": "red fox"}
    records = [fox, fox, {"title": "red fox cub"}, {"title": "red fox cub"}, {"title": "IMG_0042"}]
    records.append({"owner": "bo", "tags": [f"w{number}" for number in range(10_050)]})
    assert read_manifest(count(records, flags="--min-users 2"))["dropped"] == {
        "repeated photos": 1,
        "repeated texts without an owner": 1,
        "records with no words": 1,
        "records with over 2,000 words": 1,
        "words with under 2 users": 1,
    }


def test_a_word_after_ten_thousand_others_still_counts(count):
    counts, _ = read_counts(count([{"owner": "ann", "title": "red fox " * 5020 + "snow"}]))
    assert counts == {("fox", "red"): 1, ("fox", "snow"): 1, ("red", "snow"): 1}


def test_small_buffers_change_no_count_and_shards_change_no_byte(count, monkeypatch):
    monkeypatch.setattr(counting, "PAIRS_PER_BLOCK", 20)
    monkeypatch.setattr(merging, "CELLS_PER_RANGE", 30)
    monkeypatch.setattr(files, "ROWS_PER_GROUP", 50)
    monkeypatch.setattr(files, "GROUPS_PER_FILE", 4)
    monkeypatch.setattr(files, "GROUPS_PER_BLOCK", 3)
    records = random_records()
    one = count(records, flags="--min-users 2 --shards 1")
    many = count(records[::-1], flags="--min-users 2 --shards 9")
    expected = brute_force([(record["owner"], set(record["tags"])) for record in records], 2)
    assert read_counts(many) == expected
    assert len(read_manifest(many)["files"]) > 3
    assert read_manifest(one)["files"] == read_manifest(many)["files"]

    stored = StoredPairs(open_artifact(many, "pairs"))
    blocks = list(stored.blocks())
    rows = [row for block in blocks for row in zip(*block, strict=True)]
    assert len(blocks) > 2
    expected_counts, _ = expected
    assert len(rows) == len(expected_counts)
    counts = {tuple(sorted((stored.words[a], stored.words[b]))): n for a, b, n in rows}
    assert counts == expected_counts


@pytest.mark.parametrize("user_filter", [True, False])
def test_users_too_large_for_a_shard_still_count_once(count, monkeypatch, user_filter):
    records = random_records()
    for record in records[:300]:
        record["owner"] = "ann" if record["id"] % 3 else "bo"
    flags = f"--min-users 2 --threads 1 --memory 256MB {filter_flag(user_filter)}"
    whole = count(records, flags=flags)
    monkeypatch.setattr(partition, "BYTES_PER_PHOTO", 6 * 10**6)
    split = count(records + records[:50], flags=flags)
    assert len(list(split.parent.glob("store/artifacts/words/*/*/shard-u*"))) == 6 + 3
    photos = [(record["owner"], set(record["tags"])) for record in records]
    assert read_counts(split) == brute_force(photos, 2, user_filter)
    assert read_manifest(split)["facts"] == read_manifest(whole)["facts"]


def test_rows_wider_than_the_bit_marks_come_out_sorted(count):
    rng = np.random.default_rng(0)
    photos = [
        (f"u{n % 9}", {f"w{word}" for word in rng.integers(6000, size=9)}) for n in range(999)
    ]
    records = [{"owner": owner, "tags": sorted(words)} for owner, words in photos]
    pairs = count(records, flags="--min-users 1 --shards 3")
    assert read_counts(pairs) == brute_force(photos)
    [(a, b, _)] = StoredPairs(open_artifact(pairs, "pairs")).blocks()
    assert b.max() > 4096
    assert (np.diff(a.astype(np.int64) << 32 | b) > 0).all()


PIECES = "fox The IMG img dsc _mg sam p 0042 1234567 jpg www WWW http com co.uk gmail de geo é İ ß"
TEXT = st.lists(st.sampled_from([*PIECES.split(), *" .:=@_-/\n", "://", "x" * 99]), max_size=7)


@settings(max_examples=200)
@given(st.lists(TEXT.map("".join) | st.none(), max_size=20), st.booleans())
def test_columns_are_split_like_single_texts(texts, are_tags):
    split = tag_words if are_tags else title_words
    rows, numbers, spellings = split_texts(pa.chunked_array([texts], pa.string()), split)
    found = list(zip(rows, spellings.take(numbers).to_pylist(), strict=True))
    assert found == [(row, word) for row, text in enumerate(texts) for word in split(text or "")]


def test_corpora_with_different_owner_keys_are_refused(tagvec, world):
    tagvec("import photos.jsonl --out one --store a")
    tagvec("import photos.jsonl --out two --store b")
    assert "different owner keys" in tagvec.error("pairs one two --out pairs")


@pytest.mark.parametrize(
    ("titles", "cause"),
    [
        (["IMG_0001", "the 2011"], "the corpus is empty"),
        (["red fox"], "lower --min-users"),
        ([f"fox {number}" for number in range(5)], "there are no pairs"),
    ],
)
def test_nothing_to_count_is_an_error(tagvec, titles, cause):
    write_jsonl(Path("t.jsonl"), [{"title": title} for title in titles])
    tagvec("import t.jsonl --no-owners --out corpus")
    assert cause in tagvec.error("pairs corpus --out pairs")
    assert not Path("pairs").exists()


def test_paths_are_only_paths(tagvec, world):
    odd = world / "it's a=[b]*?; DROP"
    odd.mkdir()
    shutil.copy("photos.jsonl", odd / "p[1].jsonl")
    tagvec("import", odd / "p[1].jsonl", "--out", odd / "c[1]", "--store", odd / "s")
    tagvec("pairs", odd / "c[1]", "--out", odd / "p", "--store", odd / "s")
    tagvec("train", odd / "p", "--model glove --dim 4 --out", odd / "v", "--store", odd / "s")
    assert read_manifest(odd / "v")["facts"]["words"] == 70


def test_an_ordered_query_keeps_its_order_on_several_threads():
    with duckdb.connect(config={"threads": 4, "preserve_insertion_order": False}) as db:
        query = "SELECT range AS n FROM range(300000) WHERE n >= $least ORDER BY -n"
        found = ordered(db, query, {"least": 7}).to_arrow_table()["n"].to_numpy()
    assert (found == np.arange(299_999, 6, -1)).all()
