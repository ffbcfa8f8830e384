"""The service on loopback, started by the commands that the image runs."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import psutil
import requests

from tests.support import ROOT, unavailable

START = ROOT / "docker/start"
WORKERS = ("worker-a", "worker-b")


def program(name):
    """On the PATH, where Debian hides PostgreSQL, or where .ci/run puts conda-forge's."""
    folders = [
        os.environ["PATH"],
        *Path("/usr/lib/postgresql").glob("*/bin"),
        ROOT / ".venv/tools/bin",
    ]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return Path(found) if found else unavailable(f"{name} is not installed")


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return iter(ports)


def eventually(check, what, seconds=400):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(requests.ConnectionError):
            if result := check():
                return result
        time.sleep(1)
    raise AssertionError(f"waited {seconds} s for {what}")


class Stack:
    """Each process has its own folder, with its own copy of the config's."""

    def __init__(self, folder):
        self.folder, self.processes = folder, {}
        self.ports = free_ports(12)
        self.postgres, self.redis, self.s3, self.api = (next(self.ports) for _ in range(4))
        subprocess.run([sys.executable, ROOT / "docker/secrets", folder / ".env"], check=True)
        self.secrets = dict(line.split("=", 1) for line in (folder / ".env").read_text().split())
        self.aws = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.s3}",
            "AWS_ACCESS_KEY_ID": self.secrets["S3_ACCESS_KEY"],
            "AWS_SECRET_ACCESS_KEY": self.secrets["S3_SECRET_KEY"],
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        database = f"postgresql+psycopg2://airflow@127.0.0.1:{self.postgres}/postgres"
        path = Path(sys.executable).parent, program("weed").parent, os.environ["PATH"]
        self.environment = (
            os.environ
            | self.secrets
            | self.aws
            | {
                "PATH": os.pathsep.join(map(str, path)),
                "TAGVEC_STORE": "s3://tagvec/store",
                "TAGVEC_BUCKET": "tagvec",
                "AIRFLOW__API__PORT": str(self.api),
                "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
                "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database,
                "AIRFLOW__CELERY__RESULT_BACKEND": f"db+{database}",
                "AIRFLOW__CELERY__BROKER_URL": f"redis://127.0.0.1:{self.redis}/0",
                "AIRFLOW__CELERY__WORKER_CONCURRENCY": "1",
                # So that a killed worker is missed within seconds.
                "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "25",
                "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT_DETECTION_INTERVAL": "2",
                "AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT": "90",
                "AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT_CHECK_INTERVAL": "10",
                "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.4",
                "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
            }
        )

    def start(self):
        self._start_postgres()
        redis = "--bind", "127.0.0.1", "--port", self.redis, "--save", ""
        self.spawn("redis", program("redis-server"), *redis)
        names = ["master.port", "volume.port", "filer.port"]
        names += [f"{name}.grpc" for name in [*names, "s3.port"]]
        ports = [f"-s3.port={self.s3}", *(f"-{name}={next(self.ports)}" for name in names)]
        self.spawn(
            "s3",
            ROOT / "docker/start-s3",
            self.folder / "s3",
            "-volume.minFreeSpace=50MiB",
            "-volume.max=30",
            *ports,
        )
        eventually(lambda: requests.get(f"{self.aws['AWS_ENDPOINT_URL']}/healthz").ok, "S3")
        assert self.spawn("init", START, "init").wait() == 0, self.log("init")
        for role in ("api-server", "dag-processor"):
            self.spawn(role, START, role)
        for name in WORKERS:
            self.start_worker(name)
        login = {"username": "admin", "password": self.secrets["TAGVEC_ADMIN_PASSWORD"]}
        url = f"http://127.0.0.1:{self.api}/auth/token"
        self.token = eventually(lambda: requests.post(url, json=login), "the API").json()[
            "access_token"
        ]
        eventually(lambda: len(self.get("dags")["dags"]) == 6, "the DAGs", 120)
        for name in WORKERS:
            eventually(lambda name=name: self._is_ready(name), name, 120)

    def _is_ready(self, worker):
        assert self.processes[worker].poll() is None, self.log(worker)
        return " ready." in self.log(worker)

    def start_worker(self, name):
        self.spawn(name, START, "worker", "--skip-serve-logs")

    def spawn(self, name, *command, home=None, **options):
        own = self.folder / (home or name)
        if not own.exists():
            shutil.copytree(self.folder / "config", own / "config")
        places = {
            "AIRFLOW_HOME": own / "airflow",
            "XDG_CACHE_HOME": own / "cache",
            "TAGVEC_CONFIG": own / "config/tagvec.toml",
            "TAGVEC_WORKER_NAME": home or name,
        }
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                list(map(str, command)),
                env=self.environment | {key: str(value) for key, value in places.items()},
                stdout=log,
                stderr=log,
                **{"cwd": own} | options,
            )
        return self.processes[name]

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def task_logs(self, worker, task="*"):
        return sorted(
            (self.folder / worker / "airflow/logs").glob(f"dag_id=*/*/task_id={task}/**/*.log")
        )

    def kill(self, name):
        """With its children, as when its machine dies."""
        process = self.processes.pop(name)
        if process.poll() is None:
            family = [psutil.Process(process.pid)]
            for each in family + family[0].children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.wait()

    def stop(self):
        if postgres := self.processes.get("postgres"):
            postgres.send_signal(signal.SIGQUIT)  # which also frees its shared memory
            postgres.wait()
            shutil.rmtree(self.database)
        for name in list(self.processes):
            self.kill(name)

    def call(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        return requests.request(
            method, f"http://127.0.0.1:{self.api}/api/v2/{path}", headers=headers, **options
        )

    def get(self, path):
        reply = self.call("GET", path)
        assert reply.ok, reply.text
        return reply.json()

    def trigger(self, dag, **conf):
        return self.call(
            "POST", f"dags/tagvec_{dag}/dagRuns", json={"logical_date": None, "conf": conf}
        )

    def runs(self, dag="~"):
        return self.get(f"dags/{dag if dag == '~' else f'tagvec_{dag}'}/dagRuns")["dag_runs"]

    def wait_for(self, dag, successes):
        def check():
            runs = self.runs()
            failed = [run for run in runs if run["state"] == "failed"]
            assert not failed, self.errors()
            done = [run["dag_id"] for run in runs if run["state"] == "success"]
            return done.count(f"tagvec_{dag}") >= successes

        eventually(check, f"{successes} runs of {dag}")

    def errors(self):
        lines = (
            line
            for each in WORKERS
            for log in self.task_logs(each)
            for line in log.read_text().splitlines()
        )
        return "\n".join(line[:3000] for line in lines if '"level":"error"' in line)

    def _start_postgres(self):
        # It refuses to run as root, and another user cannot enter pytest's folders.
        self.database = Path(mkdtemp())
        options = {"cwd": "/"} | ({"user": "postgres"} if os.geteuid() == 0 else {})
        shutil.chown(self.database, options.get("user", os.geteuid()))
        create = (
            program("initdb"),
            "-D",
            self.database,
            "-U",
            "airflow",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "-N",
        )
        assert self.spawn("initdb", *create, **options).wait() == 0, self.log("initdb")
        flags = "-D", self.database, "-h", "127.0.0.1", "-p", self.postgres, "-k", "", "-F"
        self.spawn("postgres", program("postgres"), *flags, **options)
