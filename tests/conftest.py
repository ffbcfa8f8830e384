import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from pipeline.classes import wordnet
from pipeline.cli import main
from tests.file_server import FileServer
from tests.flickr_server import FlickrServer, generated
from tests.support import SHARED, unavailable, write_world
from zsl.models import MODELS
from zsl.models.graph_networks import GraphNetwork
from zsl.models.network_model import NetworkModel
from zsl.models.ranking import GradientDescentModel

pytest_plugins = ["tests.network.guard"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Publishing without images would download a classifier. Tests of that check name their own rows.
# It is set here so that fixtures of every scope, and their subprocesses, have it.
os.environ["TAGVEC_ROWS"] = "none"


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("takes_minutes") is None)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Every test works in an empty folder, which also holds its store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pipeline.release.loading.cache_folder", lambda: tmp_path / "cache")
    for name in ("TAGVEC_STORE", "TAGVEC_OWNER_KEY", "FLICKR_API_KEY", "FLICKR_API_SECRET"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def one_torch_thread():
    """Extracting features gives torch every core, and parallel tests would then fight for them."""
    yield
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        unavailable("the real data in ../shared/data is absent")
    return SHARED


@pytest.fixture
def wordnet_folder():
    folder = Path(os.environ.get(wordnet.VARIABLE, wordnet.INSTALLED))
    if not folder.is_dir():
        unavailable("WordNet is absent; install Debian's wordnet-base, or set TAGVEC_WORDNET")
    return folder


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param


@pytest.fixture
def world(tmp_path):
    write_world(tmp_path)
    return tmp_path


@pytest.fixture
def flickr(monkeypatch):
    """Flickr on loopback, and its key in the environment."""
    sizes = {"tiger": 1300, "horse": 700, "eagle": 60}
    with FlickrServer(generated(sizes), key="5ec7e7c0ffee0123456789abcdef0123") as server:
        monkeypatch.setenv("FLICKR_API_KEY", server.key)
        monkeypatch.setenv("FLICKR_API_SECRET", "feedface01234567")
        server.flags = f"--endpoint {server.url} --calls-per-hour 36000000"
        yield server


@pytest.fixture
def one_triplet_setting(monkeypatch):
    """Its whole grid, on three folds and in three variants, takes minutes."""
    for name in ("triplet", "triplet-theta", "triplet-theta-phi"):
        few = {"margin": [0.35], "rho": [0.8], "steps": [100, 200]}
        monkeypatch.setattr(MODELS[name], "GRID", MODELS[name].GRID | few)


@pytest.fixture
def short_grids(monkeypatch):
    """Models that are fitted by gradient descent try only 5 and 10 steps."""
    monkeypatch.setattr("zsl.models.networks.STEPS", 10)
    for model in MODELS.values():
        if issubclass(model, GradientDescentModel | GraphNetwork | NetworkModel):
            monkeypatch.setattr(model, "GRID", model.GRID | {"steps": [5, 10]})


@pytest.fixture
def web():
    with FileServer() as server:
        yield server


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    """A new bucket on an S3 server on loopback."""
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }.items():
        monkeypatch.setenv(name, value)
    fs = s3fs.S3FileSystem(skip_instance_cache=True, use_listings_cache=False)
    fs.mkdir("bucket")
    yield fs
    fs.rm("bucket", recursive=True)
    server.stop()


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
        finished = self.run(arguments)
        assert finished.code == 0, finished.err
        return finished

    def error(self, *arguments):
        """The one line that a failing command ends with."""
        finished = self.run(arguments)
        assert (finished.code, finished.out) == (1, ""), finished.err
        *progress, last = finished.err.splitlines()
        assert last.startswith("error: ")
        assert not any(line.startswith("error") for line in progress)
        return last

    def run(self, arguments):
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


@pytest.fixture
def browser(monkeypatch):
    from selenium import webdriver

    # Selenium stops its driver through urllib, which remembers an earlier test's proxy.
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        unavailable("Chromium is absent; install Debian's chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "headless",
        "no-sandbox",
        "no-proxy-server",  # or a proxy on loopback would get around the resolver's rules
        "disable-dev-shm-usage",
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver
