"""The Python steps of docker/start, run through it with a stand-in for Airflow."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.stack import START


@pytest.fixture
def start(tmp_path):
    """A function that runs docker/start, with more settings as keyword arguments."""
    airflow = tmp_path / "bin/airflow"
    airflow.parent.mkdir()
    airflow.write_text('#!/bin/sh\necho airflow "$@"\n')
    airflow.chmod(0o755)
    path = [str(airflow.parent), str(Path(sys.executable).parent), os.environ["PATH"]]

    def start(*arguments, **settings):
        environment = os.environ | {
            "PATH": os.pathsep.join(path),
            "AIRFLOW_HOME": str(tmp_path / "airflow"),
            "AIRFLOW__API_AUTH__JWT_SECRET": "secret",
            "TAGVEC_CONFIG": "run.toml",
            "TAGVEC_ADMIN_PASSWORD": 'pass"word',
            "TAGVEC_BUCKET": "",
        }
        command = [START, *arguments]
        return subprocess.run(command, env=environment | settings, capture_output=True, text=True)

    return start


def test_init_stops_at_a_mistake_in_the_config(start):
    Path("run.toml").write_text("threads = ")
    finished = start("init")
    assert finished.returncode == 1
    assert finished.stderr.startswith("error: ")
    assert "airflow" not in finished.stdout


@pytest.mark.slow
def test_init_creates_the_bucket_and_may_be_repeated(start, world, bucket):
    for _ in range(2):
        finished = start("init", TAGVEC_BUCKET="another")
        assert finished.returncode == 0, finished.stderr
        assert "airflow db migrate" in finished.stdout
        assert bucket.exists("another")
    bucket.rmdir("another")


def test_only_its_owner_can_read_the_passwords_file(start, tmp_path):
    assert start("api-server").stdout == "airflow api-server\n"
    passwords = tmp_path / "airflow/passwords.json"
    assert json.loads(passwords.read_text()) == {"admin": 'pass"word'}
    assert passwords.stat().st_mode & 0o077 == 0


def test_the_health_check_follows_the_api_server(start, web):
    port = str(web.server_port)
    assert start("health", "api-server", AIRFLOW__API__PORT=port).returncode == 1
    web.files["/api/v2/monitor/health"] = b"{}"
    assert start("health", "api-server", AIRFLOW__API__PORT=port).returncode == 0


def test_the_health_check_loads_no_large_library():
    code = "import sys, pipeline.service.startup; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pyarrow", "pydantic", "fsspec"} & set(loaded)


def test_standalone_starts_no_scheduler_before_the_api_server_answers(start, world, web, tmp_path):
    airflow = tmp_path / "bin/airflow"
    airflow.write_text('#!/bin/sh\ntouch "$1"\n[ "$1" != api-server ] || exec sleep 60\n')
    web.files["/api/v2/monitor/health"] = b"{}"
    web.statuses = [503, 503]
    was_early = []
    web.before = lambda path: was_early.append(Path("scheduler").exists())
    start("standalone", AIRFLOW__API__PORT=str(web.server_port))
    assert was_early == [False] * 3
    assert Path("scheduler").exists() or Path("dag-processor").exists()

    airflow.write_text('#!/bin/sh\n[ "$1" != api-server ]\n')
    web.files.clear()
    assert "did not start" in start("standalone", AIRFLOW__API__PORT=str(web.server_port)).stderr
