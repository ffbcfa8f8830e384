import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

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
    command += ["--profile", "gpu", "config", "--format", "json"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_compose_accepts_the_file_only_with_secrets():
    Path("empty").touch()
    assert "run docker/secrets" in compose("--env-file", "empty").stderr
    subprocess.run([sys.executable, ROOT / "docker/secrets"], check=True)
    assert Path(".env").stat().st_mode & 0o077 == 0
    finished = compose("--env-file", ".env")
    assert finished.returncode == 0, finished.stderr
    services = json.loads(finished.stdout)["services"]
    ours = {name: each["command"] for name, each in services.items() if "build" in each}
    assert ours == {name: [name.removeprefix("gpu-")] for name in ours}
    assert len(ours) == 6
    for name, service in services.items():
        assert name == "init" or service["healthcheck"]["test"]
        assert name in ours or service["user"] not in ("root", "0")
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}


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
    on_gpu = {"embeddings.visualness", "evaluate.features"}
    if device == "cuda":
        on_gpu.add("embeddings.vectors")
    assert {name for name, task in tasks.items() if task["queue"] == "gpu"} == on_gpu
    in_pool = {name for name, task in tasks.items() if task["pool"] == "flickr"}
    assert in_pool == {"collect.queries", "embeddings.visualness"}
    assert max(tasks[name]["hours"] for name in [*in_pool, "collect.files"]) <= 2
