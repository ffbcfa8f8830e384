"""`tagvec import` of WARC files against warcio with BeautifulSoup, on the same cores.

    python -m benchmarks.warc_speed [--pages 2000]

The archives are constructed: one real Common Crawl page, repeated with other real alt texts.
The peer uses lxml, builds only the <img> elements, runs a process per file and writes nothing.
tagvec is timed as the whole command, and again on ten times the pages for its memory.
Each side counts its best of three runs.
"""

import gzip
import re
import sys
from html import escape
from itertools import count, cycle
from multiprocessing import Pool
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq
from bs4 import BeautifulSoup
from bs4.filter import SoupStrainer
from warcio import ArchiveIterator

from benchmarks.measure import DATA, REPEATS, fastest, parser_for, tagvec, timed, verdict

TARGET = 5
HTTP_HEADER = "HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n"
WARC_HEADER = (
    b"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: https://example.org/\r\n"
    b"Content-Length: %d\r\n\r\n"
)


def write_archive(path: Path, pages: int) -> None:
    with (DATA / "formats/commoncrawl.warc.gz").open("rb") as sample:
        responses = (each for each in ArchiveIterator(sample) if each.rec_type == "response")
        page = next(responses).content_stream().read().decode()
    first, *pieces = re.sub(r' (alt|title)="[^"]*"', "", page).split("<img")
    captions = cycle((DATA / "formats/alt-text.txt").read_text("utf-8").splitlines())
    texts = (escape(f"{text} {path.name} {number}") for text, number in zip(captions, count()))
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        for _ in range(pages):
            body = first + "".join(f'<img alt="{next(texts)}"{piece}' for piece in pieces)
            content = (HTTP_HEADER + body).encode()
            file.write(gzip.compress(WARC_HEADER % len(content) + content + b"\r\n\r\n", 6))


def peer_texts(path: Path) -> set[str]:
    texts: set[str] = set()
    with path.open("rb") as file:
        for record in ArchiveIterator(file):
            if record.rec_type == "response":
                page = record.content_stream().read()
                for image in BeautifulSoup(page, "lxml", parse_only=SoupStrainer("img"))("img"):
                    found = (str(image.get(name, "")) for name in ("alt", "title"))
                    texts.update(" ".join(text.split()) for text in found)
    return texts - {""}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--pages", type=int, default=2000, help="per file; two files per thread")
    arguments = parser.parse_args()
    threads, files, pages = arguments.threads, 2 * arguments.threads, arguments.pages
    with TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        paths = [small / f"{number}.warc.gz" for number in range(files)]
        with Pool(threads) as pool:
            pool.starmap(write_archive, [(path, pages) for path in paths])
            pool.starmap(write_archive, [(large / path.name, 10 * pages) for path in paths])
            runs = [timed(lambda: pool.map(peer_texts, paths)) for _ in range(REPEATS)]
        found, peer = set().union(*runs[0][0]), min(seconds for _, seconds in runs)
        command = "import", "*.warc.gz", "--out=corpus", f"--threads={threads}"
        own = fastest(small, *command)
        titles = pq.read_table(list(small.glob("corpus/*.parquet")))["title"].to_pylist()
        assert set(titles) == found, "the two sides found different texts"
        tenfold = tagvec(large, *command)

    print(f"{files * pages:,} pages, {len(found):,} texts, {threads} processes")
    print(f"warcio + BeautifulSoup: {peer:.1f} s\ntagvec: {own}\ntenfold: {tenfold}")
    sys.exit(not verdict(peer, own.seconds, TARGET))


if __name__ == "__main__":
    main()
