"""The service on a real cluster. Each test goes on from the state that the one before left."""

import gzip
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import s3fs
from markdown_it import MarkdownIt

import pipeline
from pipeline.release.targets import open_target
from pipeline.store import open_store
from tests.archives import page, response, warc_record
from tests.file_server import FileServer
from tests.flickr_server import FlickrServer
from tests.served import serving
from tests.service import world
from tests.service.stack import START, WORKERS, Stack, eventually
from tests.support import ANIMALS, COLOURS, ROOT, read_counts, run_in_shell

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.xdist_group("cluster")]
KEY = "5ec7e7c0ffee0123456789abcdef0123"
STORE = "s3://tagvec/store"
RELEASES = "s3://releases"
WATCH = "s3://tagvec/lists"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("service"))
    with (
        FlickrServer(world.photos(), KEY) as flickr,
        FileServer() as web,
        pytest.MonkeyPatch.context() as patch,
    ):
        web.files |= world.archives()
        config = world.write_config(stack.folder / "config", flickr, web, RELEASES, WATCH)
        refreshing = 'dim = 16\nstart_from = "latest"'  # as in examples/service.toml
        text = config.read_text().replace("dim = 16", refreshing)
        config.write_text(text.replace("[publish]", "[publish]\nmargin = 20"))
        connection = {"conn_type": "generic", "login": KEY, "password": "feedface"}
        stack.environment |= {
            "AIRFLOW_CONN_FLICKR": json.dumps(connection),
            "TAGVEC_ALERT_URL": f"{web.url}/alerts",
        }
        for name, value in stack.aws.items():
            patch.setenv(name, value)
        try:
            stack.start()
            s3fs.S3FileSystem(skip_instance_cache=True).pipe("s3://tagvec/ready", b"")
            yield SimpleNamespace(stack=stack, flickr=flickr, web=web, config=config)
        finally:
            stack.stop()


def artifacts():
    store = open_store(STORE)
    return {kind: store.names(f"artifacts/{kind}") for kind in store.names("artifacts")}


def versions(tagvec, name):
    lists = tagvec("releases --json", RELEASES).json()["lists"]
    return [release["version"] for release in lists[name]["releases"]]


def has_started_the_first_import(stack, worker):
    return any("map_index=0" in str(log) for log in stack.task_logs(worker, "files"))


def test_the_scheduled_run_survives_a_killed_worker(cluster, tagvec, monkeypatch):
    stack = cluster.stack
    asked = []
    stalled = threading.Event()
    released = threading.Event()

    def stall_the_first_import(path):
        asked.append(path)
        if asked.count("/0.warc.gz") == 2 and not stalled.is_set():  # the first only lists it
            stalled.set()
            released.wait(300)

    cluster.web.before = stall_the_first_import
    stack.spawn("scheduler", START, "scheduler")
    assert stalled.wait(240), stack.errors()
    [busy_worker] = [worker for worker in WORKERS if has_started_the_first_import(stack, worker)]
    stack.kill(busy_worker)
    released.set()
    stack.start_worker(busy_worker)
    stack.wait_for("publish", 1)

    [run] = stack.runs("collect")
    assert run["run_type"] == "scheduled"
    reply = stack.get(f"dags/tagvec_collect/dagRuns/{run['dag_run_id']}/taskInstances")
    tries = {
        (task["task_id"], task["map_index"]): task["try_number"] for task in reply["task_instances"]
    }
    assert tries["files", 0] == 2
    assert all(
        stack.task_logs(worker, "words") + stack.task_logs(worker, "pairs") for worker in WORKERS
    )
    assert sorted(cluster.flickr.queries) == sorted(COLOURS + ANIMALS)
    assert versions(tagvec, "animals") == [1]
    tagvec("verify", f"{RELEASES}/animals")
    about = pipeline.load_release(f"{RELEASES}/animals").about
    assert about["vectors"]["counts"]["sources"] == ["flickr", "warc"]
    assert about["validation"]["top1"] > 50
    assert len(json.loads(open_store(STORE).read("reports/animals/results.json"))["scores"]) == 3

    monkeypatch.setenv("FLICKR_API_KEY", KEY)
    monkeypatch.setenv("FLICKR_API_SECRET", "feedface")
    up_to_pairs, _, _ = cluster.config.read_text().partition("shards")
    words = cluster.config.with_name("words.txt")
    Path("local.toml").write_text(up_to_pairs.replace("words.txt", str(words)))
    tagvec("run local.toml")
    [local] = open_store(None).all("pairs")
    [shared] = open_store(STORE).all("pairs")
    assert read_counts(shared.path) == read_counts(local.path)
    assert shared.manifest.facts == local.manifest.facts
    assert not open_store(STORE).names("work")


def test_a_run_with_nothing_new_does_nothing(cluster, tagvec):
    before = artifacts()
    calls = len(cluster.flickr.calls)
    assert cluster.stack.trigger("collect").ok
    cluster.stack.wait_for("publish", 2)
    assert artifacts() == before
    assert len(cluster.flickr.calls) == calls
    assert versions(tagvec, "animals") == [1]


def test_quick_mode_trains_nothing(cluster):
    trained = artifacts()["vectors"]
    assert not cluster.stack.trigger("quick", name="../up", classes=["tiger"]).ok
    tokens = MarkdownIt().parse((ROOT / "docs/how-to/run-the-service.md").read_text("utf-8"))
    [example] = [token.content for token in tokens if "/auth/token" in token.content]
    Path(".env").write_text((cluster.stack.folder / ".env").read_text())
    run_in_shell(example.replace("8080", str(cluster.stack.api_port)), Path(sys.executable).parent)
    cluster.stack.wait_for("quick", 1)
    assert pipeline.load_release(f"{RELEASES}/pets").ids == ["red tiger", "horse"]
    assert artifacts()["vectors"] == trained


def events(cluster, kind):
    return [event for event in map(json.loads, cluster.web.posted) if event["event"] == kind]


def test_a_watched_list_brings_new_records_to_every_list_and_to_the_server(cluster, tagvec):
    fs = s3fs.S3FileSystem(skip_instance_cache=True)
    names = COLOURS + ANIMALS + world.MORE
    fs.pipe(f"{WATCH}/more.txt", "\n".join(names).encode())
    cluster.flickr.calls.clear()
    threading.Event().wait(11)  # until the file counts as settled
    with serving(RELEASES, "--poll", "2") as client:

        def version(name):
            return client.post(f"/v1/{name}/prototypes", json={"classes": ["tiger"]}).json()[
                "version"
            ]

        assert (version("animals"), version("pets")) == (1, 1)
        assert cluster.stack.trigger("watch").ok
        cluster.stack.wait_for("publish", 3)
        eventually(lambda: (version("animals"), version("pets")) == (2, 2), "the server", 30)
    assert sorted(cluster.flickr.queries) == world.MORE
    releases = [pipeline.load_release(f"{RELEASES}/{name}") for name in ("more", "animals", "pets")]
    assert releases[0].ids == names
    assert "extraj" in releases[0].vectors
    assert len({each.about["space"] for each in releases}) == 1
    assert {"more/v1", "animals/v2", "pets/v2"} <= {
        e["release"] for e in events(cluster, "published")
    }
    newest = tagvec("status --json --store", STORE).json()["runs"][0]
    assert (newest["name"], newest["state"], newest["flickr_calls"]) == ("more", "done", 10)


def test_a_broken_corpus_is_held_back_and_heard_of(cluster):
    for home in WORKERS:
        config = cluster.stack.folder / home / "config/tagvec.toml"
        # Only the web pages are left, and they have lost their animals and colours.
        text = config.read_text().replace('collect = "words.txt"', "")
        text = text.replace('start_from = "latest"', "").replace("min_users = 2", "min_users = 1")
        config.write_text(text.partition("[embeddings.glove]")[0] + text[text.index("[datasets") :])
    broken = warc_record(response(page("red outdoors", "green indoors", "blue sky")))
    cluster.web.files |= dict.fromkeys(world.archives(), gzip.compress(broken))
    assert cluster.stack.trigger("collect").ok
    cluster.stack.wait_for("publish", 4)
    [held] = events(cluster, "held_back")
    assert "animals/v3 is held back" in held["text"]
    assert events(cluster, "corpus_shrank")
    assert pipeline.load_release(f"{RELEASES}/animals").version == 2


def test_the_s3_server_loses_no_concurrent_update(cluster):
    def add_one(_):
        open_target(RELEASES).update("counter", lambda text: b"%d" % (int(text or 0) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(12)))
    assert open_target(RELEASES).read("counter") == b"12"
    store = open_store(STORE)
    for content in (b"first", b"second"):
        store.create("race", content)
    assert store.read("race") == b"first"


def test_every_dag_has_succeeded_and_a_failure_alerts(cluster):
    stack = cluster.stack
    assert stack.trigger("monitor").ok
    stack.wait_for("monitor", 1)
    assert len({run["dag_id"] for run in stack.runs() if run["state"] == "success"}) == 7
    assert stack.trigger("quick", name="none", classes=["tiger", "n00000001"]).ok
    [alert] = eventually(lambda: events(cluster, "failed"), "the alert")
    assert "classes, line 2" in alert["text"]
    logs = [*stack.folder.glob("*.log"), *stack.task_logs(WORKERS[0]), *stack.task_logs(WORKERS[1])]
    assert not [log for log in logs if KEY.encode() in log.read_bytes()]


@pytest.mark.parametrize("role", ["api-server", "scheduler", "dag-processor", "worker"])
def test_the_health_checks_pass(cluster, role):
    home = WORKERS[0] if role == "worker" else role
    check = cluster.stack.spawn("health", START, "health", role, home=home)
    assert check.wait() == 0, cluster.stack.log("health")
