"""The server over real HTTP, without the networks that read photos."""

import http.client
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
import schemathesis
from hypothesis import given, settings
from schemathesis import GenerationMode

from pipeline.server import limits
from tests.served import serving
from tests.service.stack import eventually

PUBLISH = "publish vectors --classes classes.tsv --features features.npz --to releases --margin 100"
PROTOTYPES = "/v1/classes/prototypes"
TOKEN = "a-long-enough-secret"
# The photo routes then fail as they do without the extra `vision`.
WITHOUT_TORCH = (
    "-c",
    "import sys; sys.modules['torch'] = None; from pipeline.cli import main; main()",
)


@pytest.fixture
def publish(tagvec, world):
    tagvec("import photos.jsonl --out corpus")
    tagvec("pairs corpus --min-users 2 --out pairs")

    def publish(seed=0, flags=""):
        tagvec(f"train pairs --model word2vec --dim 16 --threads 1 --seed {seed} --out vectors")
        tagvec(PUBLISH, flags)

    return publish


@pytest.fixture
def client(publish):
    publish()
    with serving("releases", "--poll", 0.05, python=WITHOUT_TORCH) as client:
        yield client


def ask(client, query=""):
    return client.post(PROTOTYPES + query, json={"classes": ["red tiger"]})


def wait_for_version(client, version):
    eventually(lambda: ask(client).json().get("version") == version, f"v{version}", 20)


def test_answers_equal_the_commands(client, tagvec):
    names = ["blue whale", "Tiger, horse", "unicorn"]
    Path("names.json").write_text(json.dumps(names))
    tagvec("prototypes names.json --vectors releases/classes --out expected.npz")
    expected = np.load("expected.npz")
    answer = client.post(PROTOTYPES, json={"classes": names}).json()
    assert answer["version"] == 1
    for key, array in {
        "id": "ids",
        "name": "names",
        "vector": "vectors",
        "coverage": "coverage",
    }.items():
        assert [each[key] for each in answer["prototypes"]] == expected[array].tolist()

    printed = tagvec("neighbours releases/classes tiger --top 3").out
    nearest = client.get("/v1/classes/neighbours?word=tiger&top=3").json()["neighbours"]
    assert [each["word"] for each in nearest] == printed.split()[1::3]
    assert client.get("/v1/releases").json()["lists"]["classes"]["latest"] == 1
    metrics = client.get("/metrics").text
    assert 'tagvec_latest_version{series="classes"} 1' in metrics
    assert 'count{route="/v1/{name}/prototypes",status="200"} 1' in metrics
    missing = client.post("/v1/labels", data={"classes": "a"}, files={"photos": b"x"})
    assert (missing.status_code, "vision" in missing.text) == (503, True)


@pytest.mark.parametrize("recipe", ["name+definition", "name+attention+parent", "best"])
def test_a_release_is_served_by_its_fitted_recipe(publish, recipe, wordnet_folder):
    classes = []
    for line in Path("classes.tsv").read_text().splitlines()[1:]:
        id, name, split = line.split("\t")
        definition = f"{name.split()[0]}a {name.split()[1]}b tigerc"
        classes.append(
            {"id": id, "name": name, "split": split, "definition": definition, "parent": "horse"}
        )
    rows = [classes[0].keys(), *(each.values() for each in classes)]
    Path("classes.tsv").write_text("\n".join(map("\t".join, rows)))
    publish(flags=f"--recipe {recipe}")
    with serving("releases/classes") as client:
        served = client.post(PROTOTYPES, json={"classes": classes}).json()["prototypes"]
    assert served == pq.read_table("releases/classes/v1/prototypes.parquet").to_pylist()


def test_it_follows_its_target_without_dropping_a_request(client, publish, tagvec):
    answers = []
    done = threading.Event()

    def keep_asking():
        while not done.wait(0.02):
            answers.append(ask(client))

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(keep_asking)
        try:
            publish(seed=1)
            wait_for_version(client, 2)
            assert ask(client, "?version=1").json()["version"] == 1
            tagvec("rollback releases/classes")
            wait_for_version(client, 1)
            tagvec("promote releases/classes/v2")
            wait_for_version(client, 2)
            tagvec("withdraw releases/classes/v2 --reason bad")
            wait_for_version(client, 1)
            assert ask(client, "?version=2").status_code == 410
            Path("releases").rename("gone")
            eventually(lambda: "unreachable" in client.get("/health").text, "the loss", 20)
            assert ask(client).json()["version"] == 1
            Path("gone").rename("releases")
        finally:
            done.set()
        asking.result()
    assert {answer.status_code for answer in answers} == {200}
    assert len({answer.text for answer in answers}) == 2

    tagvec("forget user3")
    eventually(lambda: ask(client).status_code == 404, "the forgetting", 20)
    assert ask(client, "?version=1").status_code == 410


def test_only_its_own_page_and_name_may_call_it(client, tagvec, monkeypatch):
    for headers in ({"Host": "example.org"}, {"Origin": "http://example.org"}, {"Origin": "null"}):
        assert client.get("/v1/releases", headers=headers).status_code == 403
    assert client.get("/v1/releases", headers={"Origin": str(client.base_url)}).is_success
    assert "TAGVEC_SERVER_TOKEN" in tagvec.error("serve --host 0.0.0.0")
    assert "not a folder" in tagvec.error("serve nowhere")

    monkeypatch.setenv("TAGVEC_SERVER_TOKEN", TOKEN)
    with serving() as guarded:
        assert guarded.get("/health").is_success
        for path in ("/v1/releases", "/metrics"):
            for header, status in [("", 401), (f"Bearer {TOKEN}x", 401), (f"Bearer {TOKEN}", 200)]:
                assert guarded.get(path, headers={"Authorization": header}).status_code == status


def test_bad_requests_get_a_4xx_in_little_memory(client):
    server = psutil.Process(client.process.pid)
    ask(client)
    before = server.memory_info().rss
    bodies = [
        b"",
        b"[" * 100_000,
        b"\xff",
        b'{"classes": [NaN]}',
        b'{"classes": ["\\ud800"]}',
        b'{"classes": [{"name": "a", "\\ud800": 1}]}',
        b'{"classes": [{"name": "tiger", "file": "/etc/hostname"}]}',
        b'{"classes": [{}]}',
        json.dumps({"classes": ["x" * 501]}).encode(),
        json.dumps({"classes": [f"tiger {n}" for n in range(5001)]}).encode(),
        (b" " * 2**20 for _ in range(5)),
    ]
    for body in bodies:
        headers = {"Content-Type": "application/json"}
        assert client.post(PROTOTYPES, content=body, headers=headers).is_client_error
    for path in (
        "/v1/..%2F..%2Fx/neighbours?word=a",
        "/page/..%2Fapp.py",
        "/v1/%00/neighbours?word=a",
    ):
        assert client.get(path).status_code == 404
    assert ask(client, "?verison=9").status_code == 422
    assert "nam:" in client.post(PROTOTYPES, json={"classes": [{"nam": "a"}]}).text
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    assert client.post("/v1/labels", content=b"nonsense", headers=headers).is_client_error

    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=9)
    connection.request("POST", "/v1/labels", headers={"Content-Length": str(10**10)})
    assert connection.getresponse().status == 413
    assert server.memory_info().rss - before < 100e6


def test_past_its_limit_it_refuses_and_then_recovers(publish):
    publish()
    slow = (
        "import time, pipeline.server.routes as routes; from pipeline.cli import main\n"
        "from pathlib import Path\n"
        "def wait(*_):\n"
        "    while not Path('go').exists(): time.sleep(0.05)\n"
        "    return [], ()\n"
        "routes.nearest_words = wait; main()"
    )
    with serving("releases", python=("-c", slow)) as client:
        address = client.base_url.host, client.base_url.port
        waiting = [socket.create_connection(address) for _ in range(limits.MAX_WAITING)]
        for each in waiting:
            each.sendall(b"GET /v1/classes/neighbours?word=a HTTP/1.1\r\nHost: localhost\r\n\r\n")
        eventually(lambda: client.get("/v1/releases").status_code == 503, "a refusal", 20)
        assert client.get("/health").is_success
        Path("go").touch()
        assert all(each.recv(100).startswith(b"HTTP/1.1 200") for each in waiting)
        assert ask(client).is_success
        for each in waiting:
            each.close()


@pytest.mark.parametrize("mode", list(GenerationMode))
def test_nothing_that_the_schema_suggests_gives_a_500(client, mode):
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    statuses = set()
    for result in schema.get_all_operations():

        @settings(max_examples=25)
        @given(result.ok().as_strategy(generation_mode=mode))
        def check(case):
            if "{name}" in case.path:
                case.path_parameters = {"name": "classes"}
            status = case.call(base_url=str(client.base_url)).status_code
            statuses.add(status)
            assert status < 500 or (status == 503 and case.path == "/v1/labels")

        if result.ok().path.startswith("/v1/") and "releases" not in result.ok().path:
            check()
    assert 422 in statuses
