"""Importing the texts of images from WARC and WAT files, sound or damaged."""

import gzip
import random
import zipfile
import zlib
from html.parser import HTMLParser
from itertools import accumulate
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from resiliparse.parse.html import HTMLTree
from warcio import ArchiveIterator

from pipeline.files import locations
from pipeline.sources.web.pages import image_texts
from pipeline.sources.web.warc import WarcReader
from pipeline.store import open_store
from tests.archives import page, response, warc_record, wat_record
from tests.support import read_corpus, read_counts, read_manifest


def texts():
    """Every title and tag in the imported corpus, sorted."""
    found = []
    for record in read_corpus():
        found.append(record["title"])
        found.extend(record["tags"])
    return sorted(found)


def chunked(body):
    """The body in HTTP's chunked transfer encoding, as two chunks."""
    head, tail = body[:-3], body[-3:]
    return b"%x\r\n%s\r\n3\r\n%s\r\n0\r\n\r\n" % (len(head), head, tail)


@pytest.fixture
def imported(tagvec):
    """A function that imports WARC records as one archive, and returns its texts."""

    def run(*records, name="a.warc.gz", flags=""):
        Path(name).write_bytes(b"".join(map(gzip.compress, records)))
        tagvec("import", name, "--out corpus", flags)
        return texts()

    return run


def test_the_real_archive_equals_an_independent_count(tagvec, shared):
    expected = set()
    images = []

    class Parser(HTMLParser):
        def handle_starttag(self, tag, attributes):
            if tag == "img":
                images.append(attributes)
                expected.update(text for name, text in attributes if name in ("alt", "title"))

    path = shared / "formats/commoncrawl.warc.gz"
    with path.open("rb") as file:
        for record in ArchiveIterator(file):
            if record.rec_type == "response":
                Parser().feed(record.content_stream().read().decode())
    tagvec("import", path, "--out corpus")
    assert texts() == sorted(expected - {"", None})
    assert read_manifest()["facts"]["images"] == len(images) > len(texts()) > 3


def test_alt_and_title_of_images_only(imported):
    html = """<IMG ALT='a &quot;red&quot;\n fox' title=Vulpes><img alt=same title=same><img alt="">
        <img title="only a title"><a title=link></a><!-- <img alt=comment> -->
        <script>"<img alt=script>"</script><noscript><img alt=lazy></noscript><img alt=same>"""
    others = [warc_record(b"GET / HTTP/1.1", "request"), warc_record(b"a: b", "warcinfo")]
    picture = warc_record(response(b"<img alt=png>", "Content-Type: image/png"))
    found = imported(*others, picture, warc_record(response(html)))
    assert found == ["Vulpes", 'a "red" fox', "lazy", "only a title", "same"]
    assert read_manifest()["dropped"] == {
        "responses that are not HTML": 1,
        "images without text": 1,
        "repeated texts": 1,
    }


TAGS = ["<img", "<IMG ", "<image ", "<imgs ", "<a ", "<p>", "</p>", "<span ", "<b>", "< "]
COMMENTS = ["<!--", "-->"]
RAW_TEXT_TAGS = ["<script>", "</script>", "<style ", "</STYLE>", "<textarea>", "</textarea>"]
ATTRIBUTES = [" alt=", " ALT = ", " title=", " src=", " alt", "'", '"', ">", "/>", " ", "\n"]
TEXTS = ["cat", "é", "&amp;", "&#233;"]
WHOLE_IMAGES = ["<img alt=fox>", '<img title="a>b" alt=\'c"d\'>']
PIECES = TAGS + COMMENTS + RAW_TEXT_TAGS + ATTRIBUTES + TEXTS + WHOLE_IMAGES


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_images_are_those_that_an_html5_parser_finds(markup):
    images = HTMLTree.parse(markup).document.get_elements_by_tag_name("img")
    expected = [(image.getattr("alt", ""), image.getattr("title", "")) for image in images]
    assert list(image_texts(markup)) == expected


@pytest.mark.parametrize("declared", ["http", "meta", "http-equiv"])
@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [
        ("EUC-JP", "euc_jp", "東京の猫"),
        ("windows-1256", "cp1256", "قطة"),
        ("Shift_JIS", "cp932", "猫①"),
        ("gb2312", "gb18030", "熊猫€"),
        ("EUC-KR", "cp949", "똠 고양이"),
        ("KOI8-R", "koi8_r", "кошка"),
        ("ISO-8859-1", "cp1252", "œuf café"),
        ("utf-16", "utf-16", "chat noir"),
    ],
)
def test_declared_charsets(imported, declared, charset, codec, text):
    head = ""
    header = "Content-Type: text/html"
    if declared == "http":
        header += f'; charset="{charset}"'
    elif declared == "meta":
        head = f"<meta charset={charset}>"
    else:
        head = f'<META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset={charset}">'
    body = (head + page(text)).encode(codec)
    assert imported(warc_record(response(body, header))) == [text]


@pytest.mark.parametrize(
    ("header", "encode"),
    [
        ("Content-Encoding: gzip", gzip.compress),
        ("Content-Encoding: gzip", bytes),
        ("Content-Encoding: deflate", zlib.compress),
        ("Content-Encoding: deflate", lambda body: zlib.compress(body)[2:]),
        ("Transfer-Encoding: chunked", bytes),
        ("Transfer-Encoding: chunked", chunked),
        ("Content-Type: text/html; charset=no-such-charset", bytes),
    ],
)
def test_true_and_false_labels(imported, header, encode):
    assert imported(warc_record(response(encode(page("cat").encode()), header))) == ["cat"]


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_clueweb09_defects_lose_no_page(tagvec, end):
    addresses = [
        b"http://a/\x01\xff\xfe",
        b"http://a/line\nbreak",
        b"http://a/" + end,
        b"http://a/",
    ]
    records = [
        warc_record(
            response(page(f"cat {n}"), "Content-Encoding: gzip", end=b"\n"),
            version="0.18",
            end=end,
            error=[0, 10, -10, 100_000, 1][n % 5],
            fields=[
                b"WARC-Date: 2009-03-65T08:43:19-0800",
                b"WARC-TREC-ID: clueweb09-en0000-00-%05d" % n,
                b"WARC-Target-URI: " + addresses[n % 4],
            ],
        )
        for n in range(20)
    ]
    Path("00.warc.gz").write_bytes(gzip.compress(b"".join(records)))
    assert "lengths were repaired" in tagvec("import 00.warc.gz --out corpus").err
    assert {record["id"]: record["title"] for record in read_corpus()} == {
        f"clueweb09-en0000-00-{n:05}#1": f"cat {n}" for n in range(20)
    }


def test_clueweb22_defects_lose_no_page(imported):
    pages = [
        warc_record(
            f"<meta charset=EUC-JP>{page(text)}".encode(),
            version="1.1",
            fields=[f"ClueWeb22-ID: clueweb22-en0000-00-{n}".encode()],
        )
        for n, text in enumerate(["猫", "café"])
    ]
    assert imported(warc_record(b"a: b", "warcinfo", "1.1", error=None), *pages) == ["café", "猫"]


def test_wat_files(imported):
    links = [
        {"path": "IMG@/src", "url": "a.jpg", "alt": "a &quot;red&quot; fox", "title": "Vulpes"},
        {"path": "IMG@/src", "url": "b.jpg"},
        {"path": "A@/href", "title": "a link"},
    ]
    others = [warc_record(text, "metadata") for text in (b'{"Envelope": {}}', b'{"Envelope": ')]
    found = imported(*others, wat_record(None), wat_record(links), name="a.warc.wat.gz")
    assert found == ["Vulpes", 'a "red" fox']
    assert read_manifest()["dropped"]["WAT records that are not JSON"] == 1


@pytest.mark.parametrize("packing", ["plain", "whole", "per record"])
def test_a_truncated_archive_keeps_its_good_records(tagvec, packing):
    noise = random.Random(0)
    records = [
        warc_record(response(page(f"cat {n}") + noise.randbytes(2000).hex())) for n in range(10)
    ]
    name, content = {
        "plain": ("a.warc", b"".join(records)),
        "whole": ("a.warc.gz", gzip.compress(b"".join(records))),
        "per record": ("a.warc.gz", b"".join(map(gzip.compress, records))),
    }[packing]
    Path(name).write_bytes(content[: len(content) * 65 // 100])
    assert f"{name} (after record 6" in tagvec("import", name, "--out corpus").err
    assert texts() == [f"cat {n}" for n in range(6)]
    assert read_manifest()["dropped"] == {"damaged ends of archives": 1}


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.binary(max_size=200), st.none() | st.integers(-30, 300)), max_size=6),
    st.sampled_from([b"\n", b"\r\n"]),
    st.integers(1, 300),
)
def test_records_survive_any_lengths_and_chunks(pages, end, chunk):
    bodies = [b"<html>%-30d%s</html>" % (n, noise) for n, (noise, _) in enumerate(pages)]
    errors = [error for _, error in pages]
    records = [
        warc_record(body, end=end, error=error) for body, error in zip(bodies, errors, strict=True)
    ]
    data = b"".join(records)
    # A length that ends just where a later record does is that of a page which quotes it.
    for number, error in enumerate(errors):
        later = accumulate(map(len, records[number + 1 :]))
        assume(not any(-1 <= (error or 0) - size <= 2 * len(end) + 5 for size in later))
    chunks = (data[start : start + chunk] for start in range(0, len(data), chunk))
    assert [record.content.strip() for record in WarcReader(chunks)] == bodies


def test_a_page_about_warc_files_is_one_page(imported):
    quoted = warc_record(b"an example").decode()
    assert imported(warc_record(response(page("cat") + quoted + page("dog")))) == ["cat", "dog"]
    assert read_manifest()["facts"]["pages"] == 1


def test_what_is_no_archive_is_refused(tagvec):
    Path("a.warc.gz").write_text("<html>403</html>")
    assert "a.warc.gz" in tagvec.error("import a.warc.gz --out corpus")


def test_a_site_counts_as_one_user_except_in_the_thesis(tagvec, imported):
    records = [
        warc_record(response(page(alt)), fields=[f"WARC-Target-URI: http://{host}/x".encode()])
        for host in ("a.example", "WWW.A.example:80", "b.example")
        for alt in ("red fox", "the red fox", "fox, red")
    ]
    for flags, count in (("", 2), ("--preset thesis", 3), ("--preset thesis --host-as-owner", 2)):
        imported(*records, flags=flags)
        tagvec("pairs corpus --out pairs --min-users 1")
        assert read_counts(Path("pairs"))[0] == {("fox", "red"): count}


@pytest.mark.parametrize(("preset", "users"), [("default", 1), ("thesis", 3)])
def test_a_config_counts_sites_by_its_preset(tagvec, preset, users):
    pages = [warc_record(response(page(alt))) for alt in ("red fox", "the red fox", "fox, red")]
    Path("a.warc").write_bytes(b"".join(pages))
    Path("c.toml").write_text(
        f"preset = '{preset}'\n[corpora.web]\nfiles = 'a.warc'\nmin_users = 1\n"
    )
    tagvec("run c.toml")
    (pairs,) = open_store(None).all("pairs")
    assert pairs.manifest.facts["users"] == users


@pytest.mark.slow
def test_paths_globs_urls_and_processes_agree(tagvec, web, monkeypatch):
    Path("crawl/deep").mkdir(parents=True)
    with zipfile.ZipFile("all.zip", "w") as archive:
        for n in range(3):
            content = gzip.compress(warc_record(response(page(f"cat {n}", "logo"))) + b"WARC/1")
            Path(f"crawl/deep/{n}.warc.gz").write_bytes(content)
            archive.writestr(f"{n}.warc.gz", content)
            web.files[f"/{n}.warc.gz"] = content
    monkeypatch.setattr(locations, "PARALLEL_FROM_BYTES", 0)
    sources = [
        "crawl/**/*.gz --threads 1",
        "crawl/deep/?.warc.gz --threads 3",
        f"{Path('crawl/deep').resolve().as_uri()}/*.gz --threads 1",
        "zip://*.gz::all.zip --threads 1",
        " ".join(f"{web.url}/{n}.warc.gz" for n in range(3)),
    ]
    for number, source in enumerate(sources):
        tagvec("import", source, f"--out corpus --store store{number}")
        assert texts() == ["cat 0", "cat 1", "cat 2", "logo"]
        assert read_manifest()["dropped"] == {"damaged ends of archives": 3, "repeated texts": 2}
    assert "HTTP 404" in tagvec.error(f"import {web.url}/no.warc --out corpus")
    assert "does not exist" in tagvec.error("import crawl/*.warc --out corpus")
    Path("crawl/deep/1.warc.gz").write_text("no archive")
    assert "1.warc.gz" in tagvec.error("import crawl/deep/*.gz --out corpus --threads 2")
