"""The articles and redirects of a Wikipedia dump, and their running text."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from xml.parsers import expat

import pyarrow as pa

from pipeline.corpus.schema import MAX_RECORD_BYTES, Record, to_tables
from pipeline.errors import InputError
from pipeline.files.archives import DamagedError, read_chunks
from pipeline.sources.base import Reading
from pipeline.sources.web.pages import TOO_LARGE
from pipeline.sources.web.warc import MAX_PAGE_BYTES
from pipeline.sources.wikipedia import wikitext

FIELDS = frozenset(["title", "ns", "id", "text", "namespace"])
FILE_AND_CATEGORY = ("-2", "6", "14")  # the numbers of the namespaces whose links are not prose
MAX_PARAGRAPH = MAX_RECORD_BYTES // 4  # in characters, of up to four bytes each


@dataclass(frozen=True)
class Page:
    id: str
    title: str
    text: str
    redirect: str | None


class Dump:
    """Iterates over the pages of the main namespace, at their last revision."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.hidden_prefixes = {"file", "image", "media", "category"}
        self._ready: list[Page] = []
        self._fields: dict[str, str] = {}
        self._pieces: list[str] | None = None
        self._size = 0
        self._namespace_key = ""
        self._is_dump = False

    def __iter__(self) -> Iterator[Page]:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._characters
        parser.StartDoctypeDeclHandler = lambda *declaration: self._refuse("it has a DOCTYPE")
        fed = 0
        try:
            for chunk in read_chunks(self.reading.path, self.reading.progress):
                parser.Parse(chunk)
                fed += len(chunk)
                if fed - parser.CurrentByteIndex > MAX_PAGE_BYTES:
                    raise DamagedError(f"a tag of over {MAX_PAGE_BYTES >> 20} MiB")
                yield from self._ready
                self._ready.clear()
            parser.Parse(b"", True)
        except (DamagedError, expat.ExpatError) as error:
            if not self._is_dump:
                self._refuse(str(error))
            self.reading.damaged(f"after line {parser.CurrentLineNumber:,}: {error}")
        yield from self._ready

    def _refuse(self, cause: str) -> None:
        raise InputError(f"{self.reading.path} is not a Wikipedia dump: {cause}")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if not self._is_dump and name != "mediawiki":
            self._refuse("it does not start with <mediawiki>")
        self._is_dump = True
        if name == "page":
            self._fields = {}
        elif name == "redirect":
            self._fields[name] = attributes.get("title", "")
        elif name in FIELDS:
            self._pieces, self._size, self._namespace_key = [], 0, attributes.get("key", "")

    def _characters(self, text: str) -> None:
        if self._pieces is not None and self._size <= MAX_PAGE_BYTES:
            self._pieces.append(text)
            self._size += len(text)

    def _end(self, name: str) -> None:
        if self._pieces is not None:
            value, self._pieces = "".join(self._pieces), None
            if self._namespace_key in FILE_AND_CATEGORY:
                self.hidden_prefixes.add(value.lower())
            if name == "text" or name not in self._fields:  # revisions and users have ids too
                self._fields[name] = value
        elif name == "page":
            self._finish_page(self._fields)

    def _finish_page(self, fields: dict[str, str]) -> None:
        title, text = fields.get("title", ""), fields.get("text", "")
        if fields.get("ns", "0") != "0":
            self.reading.drop("pages that are not articles")
        elif len(text) > MAX_PAGE_BYTES:
            self.reading.drop(TOO_LARGE)
        else:
            redirect = fields.get("redirect") or wikitext.redirect_target(text)
            self._ready.append(Page(fields.get("id", title), title, text, redirect))


def read_wikipedia(reading: Reading) -> Iterator[pa.Table]:
    return to_tables(_paragraphs(reading))


def _paragraphs(reading: Reading) -> Iterator[Record]:
    dump = Dump(reading)
    for page in dump:
        if page.redirect:
            reading.drop("redirects")
            continue
        reading.outcome.counted["articles"] += 1
        paragraphs = (
            piece
            for text in wikitext.paragraphs(page.text, dump.hidden_prefixes)
            for piece in (
                textwrap.wrap(text, MAX_PARAGRAPH) if len(text) > MAX_PARAGRAPH else [text]
            )
        )
        for number, text in enumerate(paragraphs, start=1):
            yield Record(f"{page.id}#{number}", None, text, [], None, "wikipedia")
