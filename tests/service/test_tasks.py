"""The tasks' own work, called in the DAGs' order without Airflow."""

import json
import os
import time
from pathlib import Path

import pytest

import pipeline
from pipeline.service import alerts, class_lists, flickr, levels, progress, steps
from pipeline.service.jobs import batched
from pipeline.sources.flickr.plan import CollectOptions, Plan
from pipeline.store import open_store
from tests.flickr_server import KEY, FlickrServer
from tests.pictures import BACKBONE, encoded, picture, write_files
from tests.service import world
from tests.support import ANIMALS, COLOURS, read_counts


@pytest.fixture
def server(tmp_path, web, monkeypatch):
    with FlickrServer(world.photos()) as server:
        web.files |= world.archives()
        config = world.write_config(tmp_path, server, web, "out", "lists")
        monkeypatch.setenv("TAGVEC_CONFIG", str(config))
        monkeypatch.setenv("FLICKR_API_KEY", KEY)
        monkeypatch.setenv("FLICKR_API_SECRET", "x")
        monkeypatch.setenv("TAGVEC_ALERT_URL", f"{web.url}/alerts")
        yield server


def events(web):
    """Those since the last look."""
    found = [json.loads(each) for each in web.posted]
    web.posted.clear()
    return [(each["event"], each.get("release")) for each in found]


def edit_config(old, new):
    path = Path("tagvec.toml")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def run_level(name, job):
    """Plan and run a level, and return how many batches it had."""
    batches = levels.plan(name, [job])
    for batch in batches:
        levels.run_batch(batch)
    return len(batches)


def collect(*request):
    """Do tagvec_collect's work. Return the job, or None if queries are left for later."""
    job = steps.start(request or (None, None, None), "collect/first")
    for batch in flickr.plan_queries(job):
        flickr.collect_batch(batch)
    run_level("files", job)
    return job if steps.gather(job) else None


def test_120000_queries_fit_the_mapping_limit_and_the_hour():
    queries = [f"q{n}" for n in range(120_000)]
    options = CollectOptions()
    batches = flickr.query_batches(Plan(0, queries, [], options), "corpus")
    assert len(batches) <= 1000
    assert [text for batch in batches for text in batch.texts] == queries
    assert max(len(batch.texts) for batch in batches) * 10 <= options.calls_per_hour
    allowed = flickr.CollectionState().calls_allowed(options.calls_per_hour, None)
    assert allowed == options.calls_per_hour
    assert len(batched(queries[:90_001])) <= 1000


def test_repeated_and_missing_parts_change_no_count(server, tagvec):
    job = collect()
    for name in ("words", "pairs"):
        first, *others = levels.plan(name, [job])
        for batch in (*others, others[0]):
            levels.run_batch(batch)
        assert levels.plan(name, [job]) == [first]
    levels.plan("vectors", [job])
    Path("local.toml").write_text(Path("tagvec.toml").read_text().partition("shards")[0])
    tagvec("run local.toml --store local")
    [shared] = open_store(None).all("pairs")
    [local] = open_store("local").all("pairs")
    assert read_counts(shared.path) == read_counts(local.path)
    assert shared.manifest.dropped == local.manifest.dropped


def test_a_scheduled_run_trains_on_from_its_last_release(server):
    edit_config("[embeddings.glove]\ndim = 16\n\n[embeddings.fasttext]\ndim = 16", "")
    edit_config("dim = 16", 'dim = 16\nstart_from = "latest"')

    def run():
        job = collect()
        trainings = run_level("vectors", job)
        return trainings, pipeline.load_release(steps.release(job))

    run()
    Path("words.txt").write_text("\n".join(COLOURS + ANIMALS + world.MORE[:1]))
    trainings, second = run()
    assert (trainings, second.about["vectors"]["start"]["name"]) == (1, "animals/v1")
    trainings, same = run()
    assert (trainings, same.version) == (0, second.version)


def test_failed_queries_are_tolerated_up_to_the_set_share(server):
    server.fault = lambda form: "code 3" if form["text"] == "whale" else None
    with pytest.raises(ValueError, match="1 of 10 queries failed, such as 'whale'"):
        collect()
    edit_config("[service]", "[service]\ntolerated_failures = 0.1")
    assert collect()
    assert server.queries.count("whale") == 2
    assert server.queries.count("tiger") == 1


def test_a_call_budget_spreads_a_harvest_over_runs(server):
    edit_config("shards = 4", "max_calls = 6")
    assert not collect()
    assert len(server.calls) == 6
    assert collect()
    assert len(server.calls) == 10


@pytest.mark.downloads_model
@pytest.mark.slow
def test_images_and_visualness_are_spread_too(server, monkeypatch):
    monkeypatch.setattr("zsl.features.listing.MIN_SHARD", 4)
    names = COLOURS + ANIMALS[:1]
    rows = ["name,split,definition"]
    for k, name in enumerate(names):
        write_files({f"{name}/{n}.jpg": encoded(picture(n + 9 * k)) for n in range(2)})
        split = "seen" if k < 4 else "unseen"
        rows.append(f"{name},{split},spotted striped")
    Path("image-classes.csv").write_text("\n".join(rows))
    for k, word in enumerate(("spotted", "striped")):
        server.add_images(word, [encoded(picture(n + 5 * k)) for n in range(5)])
    edit_config(
        'features = "features.npz"\nclasses = "classes.tsv"',
        'images = "images"\nclasses = "image-classes.csv"',
    )
    edit_config("threads = 1", 'threads = 1\nrecipes = ["name+visualness"]')
    edit_config(
        "[publish]",
        f'[features]\nbackbone = "{BACKBONE}"\n'
        f'[visualness]\nendpoint = "{server.url}"\ncalls_per_hour = 360000\n[publish]',
    )
    job = collect()
    for batch in flickr.plan_visualness([job]):
        flickr.measure_visualness(batch)
    assert len(server.downloads) == 10
    assert not flickr.plan_visualness([job])
    counts = {name: run_level(name, job) for name in list(levels.LEVELS)[1:]}
    assert counts == {
        "words": 4,
        "pairs": 4,
        "keywords": 0,
        "vectors": 3,
        "prototypes": 0,
        "features": 3,
        "fitted_prototypes": 3,
        "scores": 3,
    }
    release = pipeline.load_release(steps.release(job))
    assert release.about["prototypes"]["recipe"] == "name+visualness"


def test_only_new_or_changed_lists_in_the_watched_folder_start_a_run(server):
    write_files({"Sea birds.txt": b"gull\n", "~$Sea birds.txt": b"x", "notes.pdf": b"x"}, "lists")
    assert not class_lists.runs_for_changed_lists()  # it may still be being written
    os.utime("lists/Sea birds.txt", (1, 1))
    [run] = class_lists.runs_for_changed_lists()
    assert run["conf"]["name"] == "Sea-birds"
    steps.start((*run["conf"].values(), None))
    assert not class_lists.runs_for_changed_lists()
    Path("lists/Sea birds.txt").write_text("gull\nn99999999\n")
    os.utime("lists/Sea birds.txt", (2, 2))
    [changed] = class_lists.runs_for_changed_lists()
    assert changed["trigger_run_id"] != run["trigger_run_id"]
    with pytest.raises(ValueError, match=r"lists/Sea birds\.txt, line 2"):
        steps.start((*changed["conf"].values(), None))
    assert not server.calls


def only_word2vec():
    edit_config("[embeddings.glove]\ndim = 16\n\n[embeddings.fasttext]\ndim = 16", "")
    edit_config("dim = 16", 'dim = 16\nstart_from = "latest"')
    edit_config("[publish]", "[publish]\nmargin = 100")


def test_every_list_follows_the_one_training(server, web, tagvec):
    only_word2vec()
    steps.release(collect())
    steps.quick_release(("pets", None, ["red tiger, tigress", "horse"]))
    assert events(web) == [("published", "animals/v1"), ("published", "pets/v1")]

    steps.release(collect("more", None, world.MORE[:2]))
    assert sorted(events(web)) == [
        ("published", each) for each in ("animals/v2", "more/v1", "pets/v2")
    ]
    releases = [pipeline.load_release(f"out/{name}") for name in ("animals", "more", "pets")]
    assert len({each.about["vectors"]["checksum"] for each in releases}) == 1
    assert releases[2].ids == pipeline.load_release("out/pets/v1").ids

    steps.release(collect())
    assert events(web) == []
    runs = sorted(tagvec("status --json").json()["runs"], key=lambda run: run["flickr_calls"])
    assert [run["flickr_calls"] for run in runs] == [0, 0, 2, 10]
    assert {run["state"] for run in runs} == {"done"}
    assert "published more/v1" in tagvec("status").out

    owner = world.photos()[0]["owner"]
    tagvec("forget", owner)
    steps.release(collect())
    assert [pipeline.load_release(f"out/{name}").version for name in ("more", "pets")] == [2, 3]


def test_a_config_without_a_list_trains_for_the_oldest_one(server):
    Path("tagvec.toml").write_text(
        '[corpora.own]\nfiles = "photos.jsonl"\n[embeddings.svd]\ndim = 8\n[publish]\nto = "out"'
    )
    steps.release(collect("second", None, COLOURS))
    steps.release(collect("first", None, ANIMALS))
    assert pipeline.load_release("out/first").about["vectors_from"]["release"] == "second/v1"


def test_a_broken_corpus_is_heard_of(server, web):
    Path("tagvec.toml").write_text(
        '[corpora.own]\nfiles = "photos.jsonl"\n[embeddings.svd]\ndim = 8\n[publish]\nto = "out"\n'
        '[datasets.animals]\nfeatures = "features.npz"\nclasses = "classes.tsv"'
    )
    steps.release(collect())
    lines = Path("photos.jsonl").read_text().splitlines(keepends=True)
    Path("photos.jsonl").write_text("".join(lines[:120]))
    web.posted.clear()
    steps.release(collect())
    assert "covers" in json.loads(web.posted[1])["reason"]
    assert events(web) == [("corpus_shrank", None), ("held_back", "animals/v2")]


def test_a_long_time_without_success_alerts_once(server, web, monkeypatch):
    edit_config("@once", "@weekly")
    start = time.time()
    for days, expected in [(0, []), (13, []), (15, [("overdue", None)]), (16, [])]:
        monkeypatch.setattr("time.time", lambda days=days: start + days * 86_400)
        alerts.check_overdue()
        assert events(web) == expected


def test_status_shows_where_a_run_is_and_where_it_failed(server, tagvec):
    assert "no store" in tagvec.error("status")
    run_level("words", collect())
    [run] = tagvec("status tagvec.toml --json").json()["runs"]
    assert (run["run"], run["state"], run["step"]) == ("first", "running", "words")
    progress.note_failure(open_store(None), "collect/first", "the disk is full")
    assert "the disk is full" in tagvec("status").out
