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
import yaml

from tests.support import ROOT, unavailable

START = ROOT / "docker/start"
WORKERS = ("worker-a", "worker-b")


def program(name):
    """Find a program on the PATH, among Debian's PostgreSQL or among .ci/run's tools."""
    folders = [
        os.environ["PATH"],
        *Path("/usr/lib/postgresql").glob("*/bin"),
        ROOT / ".venv/tools/bin",
    ]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return Path(found) if found else unavailable(f"{name} is not installed")


def free_ports(count):
    """Return an iterator over `count` unused ports on loopback."""
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return iter(ports)


def eventually(check, what, seconds=400):
    """Call `check` once a second until it gives a true value, and return that."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(requests.ConnectionError):
            result = check()
            if result:
                return result
        time.sleep(1)
    raise AssertionError(f"waited {seconds} s for {what}")


class Stack:
    """PostgreSQL, Redis, S3 and Airflow. Each process has its own folder and config copy."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = {}
        self.ports = free_ports(12)
        self.postgres_port = next(self.ports)
        self.redis_port = next(self.ports)
        self.s3_port = next(self.ports)
        self.api_port = next(self.ports)
        subprocess.run([sys.executable, ROOT / "docker/secrets", folder / ".env"], check=True)
        self.secrets = dict(line.split("=", 1) for line in (folder / ".env").read_text().split())
        self.aws = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.s3_port}",
            "AWS_ACCESS_KEY_ID": self.secrets["S3_ACCESS_KEY"],
            "AWS_SECRET_ACCESS_KEY": self.secrets["S3_SECRET_KEY"],
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        database = f"postgresql+psycopg2://airflow@127.0.0.1:{self.postgres_port}/postgres"
        path = [Path(sys.executable).parent, program("weed").parent, os.environ["PATH"]]
        self.environment = (
            os.environ
            | self.secrets
            | self.aws
            | {
                "PATH": os.pathsep.join(map(str, path)),
                "TAGVEC_STORE": "s3://tagvec/store",
                "TAGVEC_BUCKET": "tagvec",
                "TAGVEC_RELEASES_BUCKET": "releases",
                "AIRFLOW__API__PORT": str(self.api_port),
                "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
                "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database,
                "AIRFLOW__CELERY__RESULT_BACKEND": f"db+{database}",
                "AIRFLOW__CELERY__BROKER_URL": f"redis://127.0.0.1:{self.redis_port}/0",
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
        """Start everything but the scheduler, so that a test decides when runs begin."""
        self._start_postgres()
        self._start_redis()
        self._start_s3()
        assert self.spawn("init", START, "init").wait() == 0, self.log("init")
        for role in ("api-server", "dag-processor"):
            self.spawn(role, START, role)
        for name in WORKERS:
            self.start_worker(name)
        self._log_in()
        eventually(lambda: len(self.get("dags")["dags"]) == 7, "the DAGs", 120)
        for name in WORKERS:
            eventually(lambda name=name: self._is_ready(name), name, 120)

    def _is_ready(self, worker):
        assert self.processes[worker].poll() is None, self.log(worker)
        return " ready." in self.log(worker)

    def start_worker(self, name):
        self.spawn(name, START, "worker", "--skip-serve-logs")

    def spawn(self, name, *command, home=None, **options):
        """Start a process that logs to NAME.log, in its own folder or in that of `home`."""
        folder = self.folder / (home or name)
        options.setdefault("cwd", folder)
        if not folder.exists():
            shutil.copytree(self.folder / "config", folder / "config")
        settings = {
            "AIRFLOW_HOME": folder / "airflow",
            "XDG_CACHE_HOME": folder / "cache",
            "TAGVEC_CONFIG": folder / "config/tagvec.toml",
            "TAGVEC_WORKER_NAME": home or name,
        }
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                list(map(str, command)),
                env=self.environment | {key: str(value) for key, value in settings.items()},
                stdout=log,
                stderr=log,
                **options,
            )
        return self.processes[name]

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def task_logs(self, worker, task="*"):
        return sorted(
            (self.folder / worker / "airflow/logs").glob(f"dag_id=*/*/task_id={task}/**/*.log")
        )

    def kill(self, name):
        """Kill a process with its children, as when its machine dies."""
        process = self.processes.pop(name)
        if process.poll() is None:
            parent = psutil.Process(process.pid)
            for each in [parent, *parent.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.wait()

    def stop(self):
        postgres = self.processes.get("postgres")
        if postgres:
            postgres.send_signal(signal.SIGQUIT)  # which also frees its shared memory
            postgres.wait()
            shutil.rmtree(self.database)
        for name in list(self.processes):
            self.kill(name)

    def call(self, method, path, **options):
        """Send a request to Airflow's REST API."""
        headers = {"Authorization": f"Bearer {self.token}"}
        return requests.request(
            method, f"http://127.0.0.1:{self.api_port}/api/v2/{path}", headers=headers, **options
        )

    def get(self, path):
        reply = self.call("GET", path)
        assert reply.ok, reply.text
        return reply.json()

    def trigger(self, dag, **conf):
        return self.call(
            "POST", f"dags/tagvec_{dag}/dagRuns", json={"logical_date": None, "conf": conf}
        )

    def runs(self, dag=None):
        """List the runs of one DAG, or of all."""
        dag_id = f"tagvec_{dag}" if dag else "~"
        return self.get(f"dags/{dag_id}/dagRuns")["dag_runs"]

    def wait_for(self, dag, successes):
        """Wait until `dag` has succeeded so many times. A failed run of any DAG fails the test."""

        def check():
            runs = self.runs()
            failed = [run for run in runs if run["state"] == "failed"]
            assert not failed, self.errors()
            done = [run["dag_id"] for run in runs if run["state"] == "success"]
            return done.count(f"tagvec_{dag}") >= successes

        eventually(check, f"{successes} runs of {dag}")

    def errors(self):
        """Return the errors in the workers' task logs."""
        lines = []
        for worker in WORKERS:
            for log in self.task_logs(worker):
                lines += log.read_text().splitlines()
        return "\n".join(line[:3000] for line in lines if '"level":"error"' in line)

    def _start_postgres(self):
        # It refuses to run as root, and another user cannot enter pytest's folders.
        self.database = Path(mkdtemp())
        options = {"cwd": "/"}
        if os.geteuid() == 0:
            options["user"] = "postgres"
            shutil.chown(self.database, "postgres")
        flags = ["-D", self.database, "-U", "airflow", "-A", "trust", "-E", "UTF8", "-N"]
        initdb = self.spawn("initdb", program("initdb"), *flags, **options)
        assert initdb.wait() == 0, self.log("initdb")
        flags = ["-D", self.database, "-h", "127.0.0.1", "-p", self.postgres_port, "-k", "", "-F"]
        self.spawn("postgres", program("postgres"), *flags, **options)

    def _start_redis(self):
        flags = ["--bind", "127.0.0.1", "--port", self.redis_port, "--save", ""]
        self.spawn("redis", program("redis-server"), *flags)

    def _start_s3(self):
        flags = ["-volume.minFreeSpace=50MiB", "-volume.max=30", f"-s3.port={self.s3_port}"]
        for server in ("master", "volume", "filer"):
            flags.append(f"-{server}.port={next(self.ports)}")
        for server in ("master", "volume", "filer", "s3"):
            flags.append(f"-{server}.port.grpc={next(self.ports)}")
        service = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["s3"]
        self.spawn("s3", *service["entrypoint"].split(), f"-dir={self.folder / 's3'}", *flags)
        eventually(lambda: requests.get(f"{self.aws['AWS_ENDPOINT_URL']}/healthz").ok, "S3")

    def _log_in(self):
        login = {"username": "admin", "password": self.secrets["TAGVEC_ADMIN_PASSWORD"]}
        url = f"http://127.0.0.1:{self.api_port}/auth/token"
        reply = eventually(lambda: requests.post(url, json=login), "the API")
        self.token = reply.json()["access_token"]
