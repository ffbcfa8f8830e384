"""`tagvec import` of WARC files against warcio with BeautifulSoup, on the same cores.

    python -m benchmarks.warc_speed [--pages 1000]

The archives are constructed: one real Common Crawl page, repeated with other real alt texts.
The peer uses lxml, builds only the <img> elements, runs a process per file and writes nothing.
tagvec is timed as the whole command, and again on ten times the pages for its memory.
"""

import io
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
from warcio import ArchiveIterator, StatusAndHeaders, WARCWriter

from benchmarks.measure import DATA, parser_for, tagvec, timed, verdict

TARGET = 5


def write_archives(folder: Path, files: int, pages: int) -> list[Path]:
    with (DATA / "formats/commoncrawl.warc.gz").open("rb") as sample:
        responses = (each for each in ArchiveIterator(sample) if each.rec_type == "response")
        page = next(responses).content_stream().read().decode()
    first, *pieces = re.sub(r' (alt|title)="[^"]*"', "", page).split("<img")
    captions = cycle((DATA / "formats/alt-text.txt").read_text("utf-8").splitlines())
    texts = (escape(f"{text} {number}") for text, number in zip(captions, count()))
    headers = [("Content-Type", "text/html; charset=utf-8")]
    folder.mkdir()
    paths = [folder / f"{number}.warc.gz" for number in range(files)]
    for path in paths:
        with path.open("wb") as file:
            writer = WARCWriter(file)
            for number in range(pages):
                body = first + "".join(f'<img alt="{next(texts)}"{piece}' for piece in pieces)
                record = writer.create_warc_record(
                    f"https://example.org/{number}",
                    "response",
                    io.BytesIO(body.encode()),
                    http_headers=StatusAndHeaders("200 OK", headers, "HTTP/1.1"),
                )
                writer.write_record(record)
    return paths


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
    parser.add_argument("--pages", type=int, default=1000, help="per file; two files per thread")
    arguments = parser.parse_args()
    threads, files = arguments.threads, 2 * arguments.threads
    with TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        paths = write_archives(small, files, arguments.pages)
        with Pool(threads) as pool:
            found, peer = timed(lambda: set().union(*pool.map(peer_texts, paths)))
        command = "import", "*.warc.gz", "--out=corpus", f"--threads={threads}"
        own = tagvec(small, *command)
        titles = pq.read_table(list(small.glob("corpus/*.parquet")))["title"].to_pylist()
        assert set(titles) == found, "the two sides found different texts"
        write_archives(large, files, 10 * arguments.pages)
        tenfold = tagvec(large, *command)

    print(f"{files * arguments.pages:,} pages, {len(found):,} texts, {threads} processes")
    print(f"warcio + BeautifulSoup: {peer:.1f} s\ntagvec: {own}\ntenfold: {tenfold}")
    sys.exit(not verdict(peer, own.seconds, TARGET))


if __name__ == "__main__":
    main()
