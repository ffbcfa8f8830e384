"""A limited quota goes to the classes with the fewest users."""

import time
from dataclasses import replace
from pathlib import Path

import pytest

from pipeline.corpus.owners import owner_key
from pipeline.service import flickr as tasks
from pipeline.service import steps
from pipeline.sources.flickr.cache import QueryCache
from pipeline.store import open_store
from tests.flickr_server import generated
from tests.support import read_manifest, write_jsonl

CONFIG = """
threads = 1
[corpora.photos]
files = "photos.jsonl"
collect = "classes.txt"
endpoint = "{url}"
calls_per_hour = 36000000
limit = 5
min_users = 1
{more}
"""


@pytest.fixture
def photos():
    write_jsonl(Path("photos.jsonl"), generated({"tiger": 90, "horse": 10, "eagle": 40}))
    Path("classes.txt").write_text("tiger\neagle\nhorse\n")


@pytest.fixture
def pairs(tagvec, photos):
    tagvec("import photos.jsonl --out corpus")
    tagvec("pairs corpus --min-users 1 --out pairs")


def age_queries(flickr, days):
    store = open_store(None)
    cache = QueryCache.of(store, flickr.url, owner_key(store))
    for query, age in days.items():
        entry = cache.find(query, 1)
        records = cache.read(entry)
        store.delete(f"state/flickr/1/{cache.scope}/{entry.name}")
        cache.entries[entry.query].clear()
        cache.put(replace(entry, fetched=int(time.time() - age * 86_400)), records)


def test_the_order_follows_the_counts_and_leaves_the_corpus_the_same(
    tagvec, flickr, pairs, monkeypatch
):
    monkeypatch.setenv("TAGVEC_OWNER_KEY", "0123456789abcdef" * 4)
    collect = f"collect classes.txt --limit 5 {flickr.flags}"
    assert "first: horse; eagle; tiger" in tagvec(collect, "--pairs pairs --dry-run").out
    ordered = f"{collect} --pairs pairs --store one --out ordered --max-calls 2"
    assert "no calls left for: 1" in tagvec.error(ordered)
    assert flickr.queries == ["horse", "eagle"]
    tagvec(ordered)
    tagvec(collect, "--store two --out listed --max-calls 3")
    assert flickr.queries[2:] == ["tiger", "tiger", "eagle", "horse"]
    for key in ("fingerprint", "files"):
        assert read_manifest("ordered")[key] == read_manifest("listed")[key]


def test_a_query_that_classes_share_goes_with_the_weaker(tagvec, flickr, pairs):
    Path("classes.txt").write_text("tiger, Animal\neagle\nhorse, animal\n")
    printed = tagvec("collect classes.txt --pairs pairs --dry-run", flickr.flags).out
    assert "first: Animal; horse; eagle; tiger" in printed


def test_without_counts_a_class_with_nothing_stored_goes_first(tagvec, flickr):
    collect = f"collect classes.txt --limit 5 --out corpus {flickr.flags}"
    Path("classes.txt").write_text("tiger\n")
    tagvec(collect)
    Path("classes.txt").write_text("tiger, tigera\neagle\n")
    tagvec.error(collect, "--max-calls 1")
    assert flickr.queries == ["tiger", "eagle"]


def test_refreshing_starts_with_the_weakest_unless_another_is_long_overdue(tagvec, flickr, pairs):
    collect = f"collect classes.txt --limit 5 --out collected {flickr.flags}"
    tagvec(collect)
    plan = f"{collect} --pairs pairs --max-age 10 --dry-run"
    age_queries(flickr, {"tiger": 19, "eagle": 15, "horse": 11})
    assert "first: horse; eagle; tiger" in tagvec(plan).out
    age_queries(flickr, {"tiger": 21})
    assert "first: tiger; horse; eagle" in tagvec(plan).out


@pytest.mark.parametrize("caller", ["run", "service"])
def test_a_config_orders_by_its_last_counts(tagvec, flickr, photos, monkeypatch, caller):
    config = Path("tagvec.toml")
    embedding = "[embeddings.svd]\ndim = 4"
    config.write_text(CONFIG.format(url=flickr.url, more=embedding))
    tagvec("run tagvec.toml")
    age_queries(flickr, {"tiger": 200, "eagle": 195, "horse": 190})
    Path("classes.txt").write_text("tiger\neagle\nhorse\nokapi\n")
    config.write_text(CONFIG.format(url=flickr.url, more=f"max_calls = 3\n{embedding}"))
    flickr.calls.clear()
    if caller == "run":
        tagvec("run tagvec.toml")
    else:
        monkeypatch.setenv("TAGVEC_CONFIG", str(config))
        for batch in tasks.plan_queries(steps.start()):
            tasks.collect_batch(batch)
    assert flickr.queries == ["okapi", "horse", "eagle"]
