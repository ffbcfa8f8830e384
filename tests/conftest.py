import json
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from pipeline.cli import main
from tests.support import SHARED, unavailable, write_world

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Every test works in an empty folder, which also holds its store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TAGVEC_STORE", raising=False)
    monkeypatch.delenv("TAGVEC_OWNER_KEY", raising=False)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        unavailable("the real data in ../shared/data is absent")
    return SHARED


@pytest.fixture
def world(tmp_path):
    write_world(tmp_path)
    return tmp_path


@dataclass
class Finished:
    code: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


class Tagvec:
    """The command line, in this process; an uncaught exception fails the test."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *arguments):
        finished = self._run(arguments)
        assert finished.code == 0, finished.err
        return finished

    def error(self, *arguments):
        """The one line that a failing command ends with."""
        finished = self._run(arguments)
        assert (finished.code, finished.out) == (1, "")
        *progress, last = finished.err.splitlines()
        assert last.startswith("error: ")
        assert not any("error" in line for line in progress)
        return last

    def _run(self, arguments):
        words = [
            word
            for each in arguments
            for word in (each.split() if isinstance(each, str) else [str(each)])
        ]
        self.capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(words)
        return Finished(stop.value.code, *self.capsys.readouterr())


@pytest.fixture
def tagvec(capsys):
    return Tagvec(capsys)
