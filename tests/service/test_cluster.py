"""One story on a real cluster; each test goes on from the one before it."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import s3fs

import pipeline
from pipeline.release.targets import open_target
from pipeline.store import open_store
from tests.file_server import FileServer
from tests.flickr_server import FlickrServer
from tests.service import world
from tests.service.stack import START, WORKERS, Stack, eventually
from tests.support import ANIMALS, COLOURS, read_counts

pytestmark = [pytest.mark.service, pytest.mark.slow]
KEY = "5ec7e7c0ffee0123456789abcdef0123"
STORE, RELEASES, WATCH = (f"s3://tagvec/{name}" for name in ("store", "releases", "lists"))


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
        connection = {"conn_type": "generic", "login": KEY, "password": "feedface"}
        stack.environment |= {
            "AIRFLOW_CONN_FLICKR": json.dumps(connection),
            "TAGVEC_ALERT_URL": f"{web.url}/alerts",
        }
        for name, value in stack.aws.items():
            patch.setenv(name, value)
        try:
            stack.start()
            s3fs.S3FileSystem(skip_instance_cache=True).pipe(f"{STORE}/ready", b"")
            yield SimpleNamespace(stack=stack, flickr=flickr, web=web, config=config)
        finally:
            stack.stop()


def artifacts():
    store = open_store(STORE)
    return {kind: store.names(f"artifacts/{kind}") for kind in store.names("artifacts")}


def versions(tagvec, name):
    return [
        each["version"]
        for each in tagvec("releases --json", RELEASES).json()["lists"][name]["releases"]
    ]


def test_the_scheduled_run_survives_a_killed_worker(cluster, tagvec, monkeypatch):
    stack, web = cluster.stack, cluster.web
    asked, stalled, released = [], threading.Event(), threading.Event()

    def stall_the_first_import(path):
        asked.append(path)
        if asked.count("/0.warc.gz") == 2 and not stalled.is_set():  # the first only lists it
            stalled.set()
            released.wait(300)

    web.before = stall_the_first_import
    stack.spawn("scheduler", START, "scheduler")
    assert stalled.wait(240), stack.errors()
    [victim] = [
        w for w in WORKERS if any("map_index=0" in str(log) for log in stack.task_logs(w, "files"))
    ]
    stack.kill(victim)
    released.set()
    stack.start_worker(victim)
    stack.wait_for("publish", 1)

    [run] = stack.runs("collect")
    assert run["run_type"] == "scheduled"
    tasks = stack.get(f"dags/tagvec_collect/dagRuns/{run['dag_run_id']}/taskInstances")[
        "task_instances"
    ]
    assert [t["try_number"] for t in tasks if (t["task_id"], t["map_index"]) == ("files", 0)] == [2]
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
    Path("local.toml").write_text(
        cluster.config.read_text()
        .partition("shards")[0]
        .replace("words.txt", str(cluster.config.with_name("words.txt")))
    )
    tagvec("run local.toml")
    [[local], [shared]] = (open_store(store).all("pairs") for store in (None, STORE))
    assert read_counts(shared.path) == read_counts(local.path)
    assert shared.manifest.facts == local.manifest.facts
    assert not open_store(STORE).names("work")


def test_a_run_with_nothing_new_does_nothing(cluster, tagvec):
    before, calls = artifacts(), len(cluster.flickr.calls)
    assert cluster.stack.trigger("collect").ok
    cluster.stack.wait_for("publish", 2)
    assert (artifacts(), len(cluster.flickr.calls)) == (before, calls)
    assert versions(tagvec, "animals") == [1]


def test_quick_mode_trains_nothing(cluster):
    trained = artifacts()["vectors"]
    assert not cluster.stack.trigger("quick", name="../up", classes=["tiger"]).ok
    assert cluster.stack.trigger("quick", name="pets", classes=["red tiger", "horse"]).ok
    cluster.stack.wait_for("quick", 1)
    assert pipeline.load_release(f"{RELEASES}/pets").ids == ["red tiger", "horse"]
    assert artifacts()["vectors"] == trained


def test_a_dropped_list_with_ten_more_classes_queries_only_those(cluster, tagvec):
    fs, names = s3fs.S3FileSystem(skip_instance_cache=True), COLOURS + ANIMALS + world.MORE
    fs.pipe(f"{WATCH}/more.txt", "\n".join(names).encode())
    cluster.flickr.calls.clear()
    threading.Event().wait(11)  # until the file counts as settled
    assert cluster.stack.trigger("watch").ok
    cluster.stack.wait_for("publish", 3)
    assert sorted(cluster.flickr.queries) == world.MORE
    release = pipeline.load_release(f"{RELEASES}/more")
    assert release.ids == names
    assert "extraj" in release.vectors
    assert versions(tagvec, "animals") == [1]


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
    assert len({run["dag_id"] for run in stack.runs() if run["state"] == "success"}) == 6
    assert stack.trigger("quick", name="none", classes=["zzz,", "zzz,"]).ok
    [alert] = eventually(lambda: cluster.web.posted, "the alert")
    assert "classes, line 2" in json.loads(alert)["text"]
    logs = [*stack.folder.glob("*.log"), *stack.task_logs(WORKERS[0]), *stack.task_logs(WORKERS[1])]
    assert not [log for log in logs if KEY.encode() in log.read_bytes()]


@pytest.mark.parametrize("role", ["api-server", "scheduler", "dag-processor", "worker"])
def test_the_health_checks_pass(cluster, role):
    home = WORKERS[0] if role == "worker" else role
    assert cluster.stack.spawn("health", START, "health", role, home=home).wait() == 0, (
        cluster.stack.log("health")
    )
