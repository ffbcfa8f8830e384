import gzip
import hashlib
import io
import random
import re
import time
import zipfile
from pathlib import Path

import pytest

from pipeline.files.downloads.catalogue import CATALOGUE

CONTENT = random.Random(0).randbytes(300_000)
SHA256 = f"--checksum sha256:{hashlib.sha256(CONTENT).hexdigest()}"


@pytest.fixture
def download(web, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    web.files["/dump.bz2"] = CONTENT
    return f"download wikipedia --out data --url {web.url}/dump.bz2"


def downloaded_files():
    return {path.name: path.read_bytes() for path in Path("data").glob("[!.]*")}


def test_the_catalogue_is_listed(tagvec):
    assert [line.split()[0] for line in tagvec("download").out.splitlines()] == list(CATALOGUE)
    assert "did you mean 'glove'" in tagvec.error("download gloves")


def test_the_size_comes_first_and_the_file_once(tagvec, web, download):
    assert "300.0 kB" in tagvec(download, "--dry-run").out
    assert not Path("data").exists()
    finished = tagvec(download, SHA256)
    assert finished.err.startswith("wikipedia: 300.0 kB")
    assert finished.out == "data/dump.bz2\n"
    assert downloaded_files() == {"dump.bz2": CONTENT}
    assert "already there" in tagvec(download, SHA256).err


def test_a_connection_that_keeps_breaking(tagvec, web, download):
    web.cut_after = 40_000
    web.statuses = [503, 429]
    tagvec(download, SHA256)
    assert downloaded_files() == {"dump.bz2": CONTENT}
    assert web.starts[1:] == list(range(0, 300_000, 40_000))


@pytest.mark.parametrize("since", ["nothing", "the file changed", "ranges are gone"])
def test_a_later_run_resumes_if_it_can(tagvec, web, download, since):
    web.cut_after = 100_000
    web.refuses_ranges = True
    assert "HTTP 403" in tagvec.error(download)
    assert "dump.bz2" not in downloaded_files()
    web.cut_after = None
    web.refuses_ranges = False
    web.has_ranges = since != "ranges are gone"
    if since == "the file changed":
        web.files["/dump.bz2"] = CONTENT[::-1]
    tagvec(download)
    assert downloaded_files() == {"dump.bz2": web.files["/dump.bz2"]}
    assert web.starts[-1] == (100_000 if since == "nothing" else 0)
    assert not list(Path("data").glob("*.part"))


def test_a_server_that_never_gets_further(tagvec, web, download):
    web.cut_after = 100_000
    web.has_ranges = False
    assert "cannot fetch" in tagvec.error(download)


def test_a_mirror_is_held_to_the_catalogues_checksum(tagvec, download):
    mirror = download.replace("wikipedia", "yfcc100m")
    assert "does not match its checksum (md5:b8e3" in tagvec.error(mirror)
    assert downloaded_files() == {}
    tagvec(mirror, "--checksum none")
    assert "--checksum takes" in tagvec.error(mirror, "--checksum abc")


def test_another_file_of_that_name_is_kept(tagvec, download):
    Path("data").mkdir()
    Path("data/dump.bz2").write_text("mine")
    assert "exists" in tagvec.error(download)
    assert downloaded_files() == {"dump.bz2": b"mine"}


def test_zipped_vectors_are_ready_to_use(tagvec, web):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("../glove.txt", "cat 1 0\ndog 1 1\n")
    web.files["/glove.zip"] = buffer.getvalue()
    assert tagvec(f"download glove --out data --url {web.url}/glove.zip").out == "data/glove.txt\n"
    assert "dog" in tagvec("neighbours data/glove.txt cat").out


def test_common_crawl_files_come_from_its_index(tagvec, web):
    paths = [f"crawl-data/CC-1/segments/{n}/wat/{n}.warc.wat.gz" for n in range(3)]
    web.files = {f"/{path}": path.encode() for path in paths}
    web.files["/crawl-data/CC-1/wat.paths.gz"] = gzip.compress("\n".join(paths).encode())
    command = f"download commoncrawl-wat --out data --url {web.url} --files 2"
    tagvec(command, "--crawl CC-1")
    assert downloaded_files() == {f"{n}.warc.wat.gz": paths[n].encode() for n in range(2)}
    assert "HTTP 404" in tagvec.error(command, "--crawl CC-2")


def test_a_busy_server_is_waited_for_as_long_as_it_asks(tagvec, web, download, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    web.statuses = [503] * 30
    tagvec(download, "--dry-run")
    assert waits[:3] == [1, 2, 4] and max(waits) == 60 and sum(waits) > 20 * 60
    waits.clear()
    web.statuses = [429, 503]
    web.retry_after = "300"
    tagvec(download, "--dry-run")
    assert waits == [300, 300]
    web.statuses = [503] * 100
    assert "HTTP 503" in tagvec.error(download)
    assert len(web.statuses) == 100 - 36


def test_requests_say_who_asks(tagvec, web, download, monkeypatch):
    web.statuses = [403]
    assert "TAGVEC_CONTACT" in tagvec.error(download)
    web.agents.clear()
    monkeypatch.setenv("TAGVEC_CONTACT", "ops@example.org")
    tagvec(download)
    [agent] = web.agents
    assert re.fullmatch(r"tagvec/[\d.]+ \(ops@example.org\) python-requests/[\d.]+", agent)
