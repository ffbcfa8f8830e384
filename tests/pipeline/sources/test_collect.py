"""`tagvec collect`, against a local stand-in for Flickr's API."""

import itertools
import logging
import math
import os
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.corpus.schema import Record
from pipeline.sources.flickr import client
from pipeline.sources.flickr.replies import Page, Photo
from pipeline.sources.flickr.search import Search
from tests.flickr_server import FAULTS, FlickrServer, generated, read_photos
from tests.support import ROOT, read_corpus, read_manifest

COLLECT = "collect classes.txt --out corpus"


@pytest.fixture(autouse=True)
def classes(own_folder):
    ask_for("tiger", "horse", "eagle")


@pytest.fixture
def few_attempts(monkeypatch):
    monkeypatch.setattr(client, "ATTEMPTS", 3)


def ask_for(*names):
    """Write the class list that `COLLECT` reads."""
    Path("classes.txt").write_text("\n".join(names), "utf-8")


def photos_per_query(folder="corpus"):
    records = read_corpus(folder)
    assert len({record["id"] for record in records}) == len(records)
    return Counter(record["query"] for record in records)


def start_process(*arguments):
    """Run tagvec in a process of its own."""
    command = [sys.executable, "-m", "pipeline", *" ".join(arguments).split()]
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT)})


def days_later(monkeypatch, days):
    """Move the clock forward."""
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + days * 86_400)


def test_each_synonym_is_one_query_by_relevance(tagvec, flickr):
    ask_for("tiger, Panthera_tigris", "TIGER, -horse", "n01614925")
    finished = tagvec(COLLECT, flickr.flags, "--limit 600")
    assert Counter(flickr.queries) == {
        "tiger": 2,
        "horse": 2,
        "Panthera tigris": 1,
        "bald eagle": 1,
        "American eagle": 1,
        "Haliaeetus leucocephalus": 1,
    }
    assert photos_per_query() == {"tiger": 600, "horse": 600}
    best = {photo["id"] for word in ("tiger", "horse") for photo in flickr.matches(word)[:600]}
    assert {record["id"] for record in read_corpus()} == best
    for record in read_corpus():
        assert "@" not in record["owner"]
        assert len(record["tags"]) == 4
    assert "queries that found no photo (4)" in finished.err


@pytest.mark.parametrize(("size", "calls"), [(4000, 10), (4001, 10), (5000, 11), (45_000, 11)])
@pytest.mark.slow
def test_a_large_query_gets_past_the_cap(tagvec, flickr, size, calls):
    flickr.add(generated({"whale": size}))
    ask_for("whale")
    tagvec(COLLECT, flickr.flags)
    assert photos_per_query() == {"whale": min(size, 5000)}
    most_relevant = {photo["id"] for photo in flickr.matches("whale")[:4000]}
    assert most_relevant <= {record["id"] for record in read_corpus()}
    assert len(flickr.calls) <= calls


@pytest.mark.slow
def test_faults_and_a_kill_change_nothing(tagvec, flickr, monkeypatch):
    monkeypatch.setenv("TAGVEC_OWNER_KEY", "the same for both stores")
    flickr.add(generated({"whale": 12_000}))
    ask_for("tiger", "whale", "horse", "eagle", "unicorn")
    tagvec("collect classes.txt --out clean --store other", flickr.flags)
    clean_calls = len(flickr.calls)
    flickr.calls.clear()

    faults = itertools.cycle(FAULTS)
    seen = Counter()
    served = Counter()

    def fault(form):
        """Every page fails twice. The run is killed halfway through the large query."""
        request = tuple(sorted(form.items()))
        seen[request] += 1
        is_halfway = form["text"] == "whale" and form["page"] == "6"
        if is_halfway and seen[request] == 1 and process.poll() is None:
            process.kill()
        name = next(faults) if seen[request] <= 2 else None
        served[name] += 1
        return name

    flickr.fault = fault
    process = start_process(COLLECT, flickr.flags, "--timeout 0.5")
    assert process.wait() == -9
    assert not Path("corpus").exists()
    tagvec(COLLECT, flickr.flags, "--timeout 0.5")

    assert all(served[name] for name in FAULTS)
    assert read_manifest()["files"] == read_manifest("clean")["files"]
    assert photos_per_query()["whale"] == 5000
    assert served[None] <= clean_calls + 4  # only the calls in flight were lost


def test_a_second_run_and_a_longer_list_reuse_every_query(tagvec, flickr, monkeypatch):
    tagvec(COLLECT, flickr.flags)
    flickr.calls.clear()
    with monkeypatch.context() as keyless:
        keyless.delenv("FLICKR_API_KEY")
        assert "reused" in tagvec(COLLECT, flickr.flags).err
    assert not flickr.calls

    more = [f"bird{letter}" for letter in "abcdefghij"]
    flickr.add(generated(dict.fromkeys(more, 5)))
    ask_for("Eagle", "HORSE", "tiger", *more)
    tagvec(COLLECT, flickr.flags)
    assert sorted(flickr.queries) == more
    assert len(read_corpus()) == 1300 + 700 + 60 + 50


def test_a_stored_query_answers_lower_limits_and_higher_ones_if_it_was_exhausted(tagvec, flickr):
    tagvec(COLLECT, flickr.flags, "--limit 100")
    flickr.calls.clear()
    tagvec(COLLECT, flickr.flags, "--limit 30")
    assert flickr.calls == []
    assert set(photos_per_query().values()) == {30}
    tagvec(COLLECT, flickr.flags, "--limit 400")
    assert sorted(flickr.queries) == ["horse", "tiger"]


def test_another_endpoint_has_its_own_answers(tagvec, flickr):
    tagvec(COLLECT, flickr.flags)
    with FlickrServer(generated({"tiger": 3}), flickr.key) as other:
        tagvec(COLLECT, flickr.flags, "--endpoint", other.url)
    assert photos_per_query() == {"tiger": 3}


def test_old_queries_are_refreshed_oldest_first_within_the_budget(tagvec, flickr, monkeypatch):
    for name in ("horse", "eagle", "tiger"):
        ask_for(name)
        tagvec(COLLECT, flickr.flags, "--limit 100")
        days_later(monkeypatch, 10)
    flickr.add(generated({"whale": 5}) + generated({"eagle": 70})[60:])
    ask_for("tiger", "eagle", "horse", "whale")
    days_later(monkeypatch, 165)  # they are now 195, 185 and 175 days old
    for expected in (["whale", "horse"], ["eagle"], []):
        flickr.calls.clear()
        tagvec(COLLECT, flickr.flags, "--limit 100 --max-calls 2")
        assert flickr.queries == expected
    assert photos_per_query()["eagle"] == 70
    assert len(list(Path("tagvec-store/state/flickr").rglob("*.parquet"))) == 4


def test_a_budget_below_one_query_still_gets_there(tagvec, flickr):
    ask_for("tiger")
    assert "no calls left for: 1" in tagvec.error(COLLECT, flickr.flags, "--max-calls 2")
    tagvec(COLLECT, flickr.flags, "--max-calls 2")
    assert [call["page"] for call in flickr.calls] == ["1", "2", "3"]


@pytest.mark.parametrize(("fault", "calls"), [("code 3", 1), ("400", 1), ("503", 3), ("html", 3)])
def test_a_failed_query_is_named_and_asked_again(tagvec, flickr, few_attempts, fault, calls):
    flickr.fault = lambda form: fault if form["text"] == "horse" else None
    assert "queries that failed (1): 'horse'" in tagvec.error(COLLECT, flickr.flags)
    assert flickr.queries.count("horse") == calls
    assert photos_per_query() == {"tiger": 1300, "eagle": 60}
    assert read_manifest()["notices"][0]["names"] == ["horse"]

    flickr.fault = lambda form: None
    flickr.calls.clear()
    tagvec(COLLECT, flickr.flags)
    assert set(flickr.queries) == {"horse"}
    assert photos_per_query()["horse"] == 700


def test_a_failed_refresh_keeps_the_old_photos(tagvec, flickr):
    tagvec(COLLECT, flickr.flags)
    flickr.edit = lambda listing, form: listing.update(photo=[])
    error = tagvec.error(COLLECT, flickr.flags, "--max-age 0")
    assert "60 photos were announced, and none was sent" in error
    assert len(read_corpus()) == 2060


def test_an_outage_stops_the_run(tagvec, flickr, few_attempts):
    ask_for(*(f"bird{number}" for number in range(100)))
    flickr.fault = lambda form: "503"
    assert "incomplete" in tagvec.error(COLLECT, flickr.flags)
    assert len(set(flickr.queries)) < 20


@pytest.mark.parametrize("fault", ["code 100", "401"])
def test_a_bad_key_stops_at_once(tagvec, flickr, fault):
    flickr.fault = lambda form: fault
    assert "key" in tagvec.error(COLLECT, flickr.flags).lower()
    assert len(flickr.calls) == 1
    assert not Path("corpus").exists()


def test_the_key_appears_nowhere(tagvec, flickr, caplog):
    for name in ("", *client.LEAKING_LOGGERS, "flickrapi.core", "urllib3"):
        caplog.set_level(logging.DEBUG, name)
    faults = iter(["429", "code 105", "html", "reset"])
    flickr.fault = lambda form: next(faults, None)
    stderr = tagvec(COLLECT, flickr.flags, "--verbose").err
    assert "HTTP 429; trying again" in stderr
    for fault in (lambda form: "code 3", lambda form: "code 100"):
        flickr.fault = fault
        error = tagvec.error(COLLECT, flickr.flags, "--verbose --max-age 0")
        assert "not for ***" in error
    assert "POST" in caplog.text
    written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    for secret in (flickr.key, os.environ["FLICKR_API_SECRET"]):
        assert secret not in stderr + error + caplog.text
        assert secret.encode() not in written


@pytest.mark.slow
def test_the_rate_holds_across_processes(flickr):
    flags = f"--endpoint {flickr.url} --calls-per-hour 18000"
    Path("more.txt").write_text("a1\na2\na3\na4\na5")
    runs = [start_process(COLLECT, flags), start_process("collect more.txt --out more", flags)]
    assert [run.wait() for run in runs] == [0, 0]
    times = [call["time"] for call in flickr.calls]
    assert len(times) == 11
    assert max(times) - min(times) > 9 * 0.2


def test_a_dry_run_needs_no_key(tagvec, flickr, monkeypatch):
    ask_for("tiger")
    tagvec(COLLECT, flickr.flags)
    monkeypatch.delenv("FLICKR_API_KEY")
    ask_for("tiger", *(f"bird{number}" for number in range(700)))
    printed = tagvec("collect classes.txt --dry-run --endpoint", flickr.url).out
    assert "1 stored, 700 to collect" in printed
    assert "7,000 calls left, 2 h 0 min left" in printed
    assert len(flickr.calls) == 3
    assert "set FLICKR_API_KEY" in tagvec.error(COLLECT, flickr.flags)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--calls-per-hour 3601", "disables keys"),
        ("--limit 0", "--limit"),
        ("--endpoint flickr", "http://"),
        ("--endpoint http://127.0.0.1:port", "--endpoint"),
    ],
)
def test_bad_flags(tagvec, flags, cause):
    assert cause in tagvec.error(COLLECT, "--dry-run", flags)


def test_nothing_found_is_an_empty_corpus(tagvec, flickr):
    ask_for("unicorn")
    tagvec(COLLECT, flickr.flags)
    assert read_corpus() == []
    assert len(flickr.calls) == 1
    assert "the corpus is empty" in tagvec.error("pairs corpus --out pairs")


def test_a_server_that_only_repeats_ends(tagvec, flickr):
    flickr.add(generated({"whale": 9000}))
    search = flickr.search

    def search_ignoring_dates(form, repeat):
        undated = {key: value for key, value in form.items() if "upload_date" not in key}
        return search(undated, repeat)

    flickr.search = search_ignoring_dates
    ask_for("whale")
    tagvec(COLLECT, flickr.flags)
    assert len(read_corpus()) == 4000
    assert len(flickr.calls) == 10


def test_totals_that_are_too_low_lose_nothing(tagvec, flickr):
    flickr.add(generated({"whale": 4500}))

    def understate(listing, form):
        total = max(int(listing["total"] or 0) - 750, 0)
        listing.update(total=total, pages=math.ceil(total / 500))

    flickr.edit = understate
    ask_for("whale", "tiger")
    tagvec(COLLECT, flickr.flags)
    assert photos_per_query() == {"whale": 4500, "tiger": 1300}


@pytest.mark.parametrize("kept", [0, 123])
def test_a_short_page_is_not_the_end(tagvec, flickr, kept):
    def shorten(listing, form):
        if form["page"] == "2":
            del listing["photo"][kept:]

    flickr.edit = shorten
    ask_for("tiger")
    tagvec(COLLECT, flickr.flags)
    assert len(read_corpus()) == 800 + kept


@settings(max_examples=40)
@given(
    size=st.integers(0, 14_000),
    limit=st.integers(1, 12_000),
    seconds=st.sampled_from([40, 10**4, 10**9]),
    dated=st.booleans(),
    reranked=st.booleans(),
)
def test_any_listing_gives_its_limit_or_all(size, limit, seconds, dated, reranked):
    rng = random.Random(size)
    uploads = [10**9 + rng.randrange(seconds) for _ in range(size)]

    def fetch(request):
        first, last = request.window
        found = [number for number, upload in enumerate(uploads) if first <= upload <= last]
        if reranked:
            random.Random(first + last).shuffle(found)
        start = 500 * (min(request.page, 8) - 1)
        photos = [
            Photo(Record(str(number), None, None, [], None, ""), uploads[number] if dated else 0)
            for number in found[start : start + 500]
        ]
        return Page(photos, math.ceil(len(found) / 500), len(found))

    assert len({photo.record.id for photo in Search(fetch).first(limit)}) == min(size, limit)


def test_a_config_collects_and_counts(tagvec, flickr):
    Path("run.toml").write_text(
        f'[corpora.fl]\ncollect = "classes.txt"\nendpoint = "{flickr.url}"\n'
        "calls_per_hour = 9000000"
    )
    assert "photos 2,060" in tagvec("run run.toml").err
    assert "0 run, 3 reused" in tagvec("run run.toml").err
    assert len(flickr.calls) == 6


@pytest.mark.slow
def test_real_photos(tagvec, flickr, shared):
    flickr.by_word.clear()
    flickr.add(read_photos(shared / "flickr/photos.jsonl.gz"))
    names = ["dog", "beach", "sailing boat", "München", "東京"]
    ask_for(*names)
    tagvec(COLLECT, flickr.flags)
    expected = {photo["id"]: photo for name in names for photo in flickr.matches(name)}
    assert len(expected) > 3000
    assert {record["id"]: record["tags"] for record in read_corpus()} == {
        photo["id"]: photo["tags"].split() for photo in expected.values()
    }


def test_a_raised_limit_keeps_the_old_photos_until_it_is_reached(tagvec, flickr):
    tagvec(COLLECT, flickr.flags, "--limit 100")
    tagvec.error(COLLECT, flickr.flags, "--limit 1000 --max-calls 1")
    assert len(read_corpus()) == 260
