"""The guard is told to refuse one loopback host, so nothing here aims outside the machine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.file_server import FileServer
from tests.network.startup import sitecustomize as sockets
from tests.support import ROOT, unavailable

SUITE = """
import asyncio, os, socket, subprocess, sys
from contextlib import suppress
import pytest

PORT = int(os.environ["PORT"])
CONNECT = f"import socket; socket.socket().connect(('127.0.0.1', {PORT}))"

def swallow(action, host="127.0.0.1"):
    with pytest.MonkeyPatch.context() as patch, suppress(OSError):
        patch.setenv("TAGVEC_TEST_REFUSED_HOST", host)
        action()
        return "reached"

def connect():
    socket.create_connection(("127.0.0.1", PORT)).close()

@pytest.fixture(scope="module")
def at_setup():
    return swallow(connect)

@pytest.fixture(scope="session")
def download():
    return swallow(connect)

@pytest.fixture(scope="session")
def at_teardown():
    yield
    swallow(connect)

def test_loopback():
    connect()

def test_swallowed():
    assert not swallow(connect)

def test_after_a_refusal():
    pass

def test_lookup():
    assert not swallow(lambda: socket.gethostbyname("localhost"), "localhost")

def test_datagram():
    udp = socket.socket(type=socket.SOCK_DGRAM)
    assert not swallow(lambda: udp.sendto(b"", ("127.0.0.1", PORT)))

def test_asyncio():
    assert not swallow(lambda: asyncio.run(asyncio.open_connection("127.0.0.1", PORT)))

def test_subprocess():
    swallow(lambda: subprocess.run([sys.executable, "-c", CONNECT]))

def test_own_environment():
    environment = {"TAGVEC_TEST_REFUSED_HOST": "127.0.0.1", "PYTHONPATH": "."}
    subprocess.run([sys.executable, "-c", CONNECT], env=environment)

def test_native_client():
    command = ["git", "ls-remote", f"http://127.0.0.1:{PORT}/repository"]
    subprocess.run(command, env=os.environ | {"no_proxy": "", "NO_PROXY": ""})

def test_module_fixture(at_setup):
    assert not at_setup

@pytest.mark.downloads_model
def test_marked(download):
    assert download == swallow(connect) == "reached"
    assert swallow(lambda: subprocess.run([sys.executable, "-c", CONNECT], check=True))
    assert os.environ["https_proxy"] == f"http://127.0.0.1:{PORT}"

def test_after_a_marked_test():
    assert os.environ["https_proxy"] != f"http://127.0.0.1:{PORT}"
    assert not swallow(connect)

def test_session_teardown(at_teardown):
    pass
"""


@pytest.fixture(scope="module")
def complaints(tmp_path_factory):
    """Run SUITE under the guard, and return what pytest held against each of its tests."""
    if not shutil.which("git"):
        unavailable("git, which stands for a client with sockets of its own, is absent")
    folder = tmp_path_factory.mktemp("suite")
    (folder / "test_suite.py").write_text(SUITE)
    (folder / "pytest.ini").write_text("[pytest]\nmarkers = downloads_model\n")
    with FileServer() as server:
        variables = {
            "PORT": str(server.server_port),
            "https_proxy": f"http://127.0.0.1:{server.server_port}",
            "PYTHONPATH": str(ROOT),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        command = [sys.executable, "-m", "pytest", "-p", "tests.network.guard", "--junitxml=x.xml"]
        subprocess.run(command, cwd=folder, env=os.environ | variables, check=False)
    found = {}
    for case in ElementTree.parse(Path(folder, "x.xml")).iter("testcase"):
        found.setdefault(case.get("name"), []).extend(problem.text for problem in case)
    return found


@pytest.mark.parametrize("name", ["loopback", "after_a_refusal", "marked"])
def test_loopback_and_marked_tests_pass(complaints, name):
    assert complaints[f"test_{name}"] == []


@pytest.mark.parametrize(
    ("name", "attempt"),
    [
        ("swallowed", "getaddrinfo 127.0.0.1"),
        ("lookup", "gethostbyname localhost"),
        ("datagram", "sendto 127.0.0.1"),
        ("asyncio", "connect 127.0.0.1"),
        ("subprocess", "connect 127.0.0.1"),
        ("own_environment", "connect 127.0.0.1"),
        ("native_client", "through the proxy: GET http://127.0.0.1"),
        ("module_fixture", "getaddrinfo 127.0.0.1"),
        ("after_a_marked_test", "getaddrinfo 127.0.0.1"),
        ("session_teardown", "getaddrinfo 127.0.0.1"),
    ],
)
def test_a_refused_attempt_fails_its_test_even_when_swallowed(complaints, name, attempt):
    [complaint] = complaints[f"test_{name}"]
    assert "tried to leave loopback" in complaint
    assert attempt in complaint


@pytest.mark.parametrize("host", ["127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1", "LocalHost"])
def test_the_rule_accepts_loopback(host):
    assert sockets.is_loopback(host)


@pytest.mark.parametrize(
    "host", ["192.0.2.1", "2001:db8::1", "::ffff:192.0.2.1", "127.0.0.1.test", "localhost.test"]
)
def test_the_rule_refuses_other_hosts(host):
    assert not sockets.is_loopback(host)
    assert not sockets.has_local_name(host)


def test_the_rule_refuses_look_ups_that_need_a_name_server():
    assert not sockets.needs_no_name_server("example.test")
    assert sockets.needs_no_name_server("192.0.2.1")


def test_this_suite_is_guarded(request):
    assert "only_loopback" in request.fixturenames
