"""A pytest plugin: a test reaches only loopback, unless it is marked `downloads_model`.

startup/sitecustomize.py guards Python's sockets, here and in subprocesses. HTTP clients with
sockets of their own (in Rust, C++ or Go) are sent to a proxy that refuses everything. Both note
each attempt in a file, so the test fails even if the code under test swallows the error.

This catches mistakes, and is no sandbox: it cannot see a native client that ignores the proxy
variables, such as a database driver.
"""

import os
import subprocess
import sys
import threading
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer
from tempfile import TemporaryDirectory

import pytest

from tests.network.startup import sitecustomize as sockets

MARK = "downloads_model"
PROXIES = ["http_proxy", "https_proxy", "all_proxy"]
STARTUP = Path(sockets.__file__).parent


class Refusal(StreamRequestHandler):
    def handle(self):
        request = self.rfile.readline(1000).decode("latin-1").strip()
        sockets.note(self.server.folder, f"through the proxy: {request}")
        self.wfile.write(b"HTTP/1.1 403 Tests reach only loopback\r\nContent-Length: 0\r\n\r\n")


class Guard:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.proxy = ThreadingTCPServer(("127.0.0.1", 0), Refusal)
        self.proxy.folder = folder
        self.proxy.daemon_threads = True
        threading.Thread(target=self.proxy.serve_forever, daemon=True).start()
        self.proxy_variables = pytest.MonkeyPatch()

    def close_network(self):
        """The user's own proxy is replaced too, since one on loopback would be a way out."""
        (self.folder / sockets.OPEN).unlink(missing_ok=True)
        url = f"http://127.0.0.1:{self.proxy.server_address[1]}"
        variables = dict.fromkeys(PROXIES, url)
        variables["no_proxy"] = "localhost,127.0.0.1,::1,0.0.0.0"
        for name, value in variables.items():
            self.proxy_variables.setenv(name, value)
            self.proxy_variables.setenv(name.upper(), value)
        drop_hub_client()

    def open_network(self):
        (self.folder / sockets.OPEN).touch()
        self.proxy_variables.undo()
        drop_hub_client()

    def fail_if_refused(self):
        attempts = self.folder / sockets.ATTEMPTS
        if attempts.exists():
            lines = sorted(set(attempts.read_text("utf-8").splitlines()))
            attempts.unlink()
            advice = f"Complete the mock or, if the test fetches a model, mark it {MARK}."
            pytest.fail("\n".join(["The test tried to leave loopback:", *lines, advice]), False)


def drop_hub_client():
    """The Hub's shared client keeps its connections, and the proxy that it started with."""
    if "huggingface_hub" in sys.modules:
        sys.modules["huggingface_hub"].close_session()


def guard_own_environments(patch):
    """A subprocess that is given an environment of its own gets the guard's variables too."""
    start = subprocess.Popen.__init__

    def guarded(process, *arguments, env=None, **keywords):
        if env is not None:
            inherited = [sockets.FOLDER, *PROXIES, "no_proxy"]
            env = {name: os.environ[name] for name in inherited if name in os.environ} | dict(env)
            paths = [str(STARTUP), env.get("PYTHONPATH")]
            env["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, paths)))
        start(process, *arguments, env=env, **keywords)

    patch.setattr(subprocess.Popen, "__init__", guarded)


GUARD = pytest.StashKey[Guard]()


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session):
    """Start before any test module is imported, but after xdist has started its workers."""
    config, folder, variables = session.config, TemporaryDirectory(), pytest.MonkeyPatch()
    guard = config.stash[GUARD] = Guard(folder.name)
    variables.setenv(sockets.FOLDER, folder.name)
    variables.setenv("PYTHONPATH", str(STARTUP), prepend=os.pathsep)
    guard_own_environments(variables)
    guard.close_network()
    for cleanup in (folder.cleanup, variables.undo, guard.proxy_variables.undo):
        config.add_cleanup(cleanup)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A hook opens the network, since fixtures of wider scope start before `only_loopback`."""
    if not item.get_closest_marker(MARK):
        return (yield)
    guard = item.config.stash[GUARD]
    guard.open_network()
    try:
        return (yield)
    finally:
        guard.close_network()


@pytest.fixture(autouse=True)
def only_loopback(request):
    """Fail the test if it, a fixture or a subprocess tried to reach anything but loopback."""
    yield
    request.config.stash[GUARD].fail_if_refused()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    """Fixtures of wider scope also end after `only_loopback`."""
    result = yield
    item.config.stash[GUARD].fail_if_refused()
    return result
