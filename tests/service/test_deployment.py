import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.corpus.owners import OwnerKey, owner_key
from pipeline.store import open_store
from tests.service.stack import program
from tests.support import ROOT

LOAD_DAGS = """
import json, sys
from airflow.dag_processing.dagbag import DagBag
sys.path.append(sys.argv[1])
bag = DagBag(sys.argv[1])
assert not bag.import_errors, bag.import_errors
tasks = {}
for dag in bag.dags.values():
    for task in dag.tasks:
        name = f"{dag.dag_id}.{task.task_id}".removeprefix("tagvec_")
        hours = task.execution_timeout.total_seconds() / 3600
        tasks[name] = {"queue": task.queue, "pool": task.pool, "hours": hours}
open("tasks.json", "w").write(json.dumps(tasks))
"""


def compose(*flags):
    command = [program("docker-compose"), "--file", ROOT / "docker-compose.yml", *flags]
    command += ["config", "--format", "json"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def services_with(*flags, settings=""):
    """The services that Compose would start, with these lines added to new secrets."""
    subprocess.run([sys.executable, ROOT / "docker/secrets"], check=True)
    Path(".env").write_text(Path(".env").read_text() + settings)
    finished = compose("--env-file", ".env", *flags)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)["services"]


def test_compose_accepts_the_file_only_with_secrets():
    Path("empty").touch()
    assert "run docker/secrets" in compose("--env-file", "empty").stderr
    services = services_with("--profile", "gpu", "--profile", "cpu")
    assert Path(".env").stat().st_mode & 0o077 == 0
    ours = {name: each["command"] for name, each in services.items() if each["image"] == "tagvec"}
    policies = {name: (services[name]["pull_policy"], "build" in services[name]) for name in ours}
    assert policies.pop("init") == ("build", True)
    assert set(policies.values()) == {("never", False)}
    assert ours == {name: [name.removeprefix("gpu-").removeprefix("fallback-")] for name in ours}
    assert len(ours) == 8
    for name, service in services.items():
        assert name == "init" or service["healthcheck"]["test"]
        assert name in ours or service["user"] not in ("root", "0")
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}


@pytest.mark.parametrize(
    ("flags", "settings", "serves_gpu"),
    [
        ([], "", "fallback-worker"),
        (["--profile", "gpu"], "", "gpu-worker"),
        ([], "COMPOSE_PROFILES=gpu", "gpu-worker"),
    ],
)
def test_each_queue_has_one_kind_of_worker(flags, settings, serves_gpu):
    queues = {
        name: service["environment"]["TAGVEC_QUEUES"]
        for name, service in services_with(*flags, settings=settings).items()
        if service.get("command") == ["worker"]
    }
    assert queues == {"worker": "default", serves_gpu: "gpu"}


def test_workers_and_the_api_server_share_a_log_volume_that_their_user_owns():
    services = services_with("--profile", "gpu", "--profile", "cpu")
    for name in ("api-server", "worker", "fallback-worker", "gpu-worker"):
        [logs] = [each for each in services[name]["volumes"] if each["type"] == "volume"]
        assert (logs["source"], logs["target"]) == ("logs", "/home/tagvec/airflow/logs")
    as_user = (ROOT / "docker/Dockerfile").read_text().partition("USER tagvec")[2]
    assert "AIRFLOW_HOME=/home/tagvec/airflow " in as_user
    assert 'RUN mkdir -p "$AIRFLOW_HOME/logs"' in as_user


@pytest.mark.parametrize("key", ["", "a-key"])
def test_the_owner_key_reaches_workers_and_an_empty_one_is_none(key, monkeypatch):
    stores_key = owner_key(open_store("store"))
    worker = services_with(settings=f"TAGVEC_OWNER_KEY={key}")["worker"]
    monkeypatch.setenv("TAGVEC_OWNER_KEY", worker["environment"]["TAGVEC_OWNER_KEY"])
    expected = OwnerKey(key.encode()) if key else stores_key
    assert owner_key(open_store("store")).id == expected.id


def test_the_image_runs_the_scripts_that_the_tests_run():
    image = (ROOT / "docker/Dockerfile").read_text()
    assert "docker/install\n\nUSER tagvec" in image
    assert image.endswith('"/opt/tagvec/docker/start"]\n')
    assert "docker/install dev" in (ROOT / "Makefile").read_text()


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.slow
def test_queues_pools_and_timeouts(tmp_path, device):
    Path("c.toml").write_text(f'[embeddings.glove]\ndevice = "{device}"')
    environment = os.environ | {"AIRFLOW_HOME": str(tmp_path), "TAGVEC_CONFIG": "c.toml"}
    subprocess.run([sys.executable, "-c", LOAD_DAGS, ROOT / "dags"], env=environment, check=True)
    tasks = json.loads(Path("tasks.json").read_text())
    on_gpu = {"embeddings.visualness", "embeddings.keywords", "evaluate.features"}
    if device == "cuda":
        on_gpu.add("embeddings.vectors")
    assert {name for name, task in tasks.items() if task["queue"] == "gpu"} == on_gpu
    in_pool = {name for name, task in tasks.items() if task["pool"] == "flickr"}
    assert in_pool == {"collect.queries", "embeddings.visualness"}
    assert max(tasks[name]["hours"] for name in [*in_pool, "collect.files"]) <= 2


def test_a_new_install_keeps_its_owner_key_and_its_releases_out_of_the_store():
    environment = services_with()["worker"]["environment"]
    assert len(environment["TAGVEC_OWNER_KEY"]) == 64
    assert environment["TAGVEC_STORE"].startswith(f"s3://{environment['TAGVEC_BUCKET']}/")
    assert environment["TAGVEC_RELEASES_BUCKET"] not in ("", environment["TAGVEC_BUCKET"])


def test_no_container_depends_on_the_modes_of_the_clone(tmp_path):
    volumes = [each for service in services_with().values() for each in service.get("volumes", [])]
    assert {each["target"] for each in volumes if each["type"] == "bind"} == {"/config"}

    script = tmp_path / "clone/docker/start"
    script.parent.mkdir(mode=0o700, parents=True)
    script.touch(0o600)
    [line] = [
        line for line in (ROOT / "docker/Dockerfile").read_text().splitlines() if "chmod" in line
    ]
    subprocess.run(["sh", "-c", line.removeprefix("RUN ")], cwd=tmp_path / "clone", check=True)
    assert {path.stat().st_mode & 0o777 for path in (script, script.parent)} == {0o755}
