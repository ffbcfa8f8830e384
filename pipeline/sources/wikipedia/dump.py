"""The articles and redirects of a Wikipedia dump, and their running text."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from xml.parsers import expat

import pyarrow as pa

from pipeline.corpus.schema import MAX_RECORD_BYTES, Record, to_tables
from pipeline.errors import InputError
from pipeline.files.archives import DamagedError, read_chunks
from pipeline.sources.base import MAX_PAGE_BYTES, PAGE_TOO_LARGE, Reading
from pipeline.sources.wikipedia import wikitext

FIELDS = frozenset(["title", "ns", "id", "text", "namespace"])
FILE_AND_CATEGORY = ("-2", "6", "14")  # the numbers of the namespaces whose links are not prose
MAX_PARAGRAPH = MAX_RECORD_BYTES // 4  # in characters, of up to four bytes each


@dataclass(frozen=True)
class Page:
    """An article or a redirect, with its text still in wiki markup."""

    id: str
    title: str
    text: str
    redirect: str | None  # the title that it redirects to


class Dump:
    """Iterates over the pages of the main namespace, at their last revision."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        # Links with these prefixes are not prose. The dump adds their names in its language.
        self.hidden_prefixes = {"file", "image", "media", "category"}
        self._finished_pages: list[Page] = []
        self._fields: dict[str, str] = {}
        self._text_pieces: list[str] | None = None  # None outside the elements in FIELDS
        self._text_length = 0
        self._namespace_key = ""
        self._is_dump = False

    def __iter__(self) -> Iterator[Page]:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start_element
        parser.EndElementHandler = self._end_element
        parser.CharacterDataHandler = self._characters
        parser.StartDoctypeDeclHandler = lambda *declaration: self._refuse("it has a DOCTYPE")
        bytes_read = 0
        try:
            for chunk in read_chunks(self.reading.path, self.reading.progress):
                parser.Parse(chunk)
                bytes_read += len(chunk)
                if bytes_read - parser.CurrentByteIndex > MAX_PAGE_BYTES:
                    raise DamagedError(f"a tag of over {MAX_PAGE_BYTES >> 20} MiB")
                yield from self._finished_pages
                self._finished_pages.clear()
            parser.Parse(b"", True)
        except (DamagedError, expat.ExpatError) as error:
            if not self._is_dump:
                self._refuse(str(error))
            self.reading.damaged(f"after line {parser.CurrentLineNumber:,}: {error}")
        yield from self._finished_pages

    def _refuse(self, cause: str) -> None:
        raise InputError(f"{self.reading.path} is not a Wikipedia dump: {cause}")

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        if not self._is_dump and name != "mediawiki":
            self._refuse("it does not start with <mediawiki>")
        self._is_dump = True
        if name == "page":
            self._fields = {}
        elif name == "redirect":
            self._fields[name] = attributes.get("title", "")
        elif name in FIELDS:
            self._text_pieces = []
            self._text_length = 0
            self._namespace_key = attributes.get("key", "")

    def _characters(self, text: str) -> None:
        if self._text_pieces is not None and self._text_length <= MAX_PAGE_BYTES:
            self._text_pieces.append(text)
            self._text_length += len(text)

    def _end_element(self, name: str) -> None:
        if self._text_pieces is not None:
            value = "".join(self._text_pieces)
            self._text_pieces = None
            if self._namespace_key in FILE_AND_CATEGORY:
                self.hidden_prefixes.add(value.lower())
            if name == "text" or name not in self._fields:  # revisions and users have ids too
                self._fields[name] = value
        elif name == "page":
            self._finish_page(self._fields)

    def _finish_page(self, fields: dict[str, str]) -> None:
        title = fields.get("title", "")
        text = fields.get("text", "")
        if fields.get("ns", "0") != "0":
            self.reading.drop("pages that are not articles")
        elif len(text) > MAX_PAGE_BYTES:
            self.reading.drop(PAGE_TOO_LARGE)
        else:
            redirect = fields.get("redirect") or wikitext.redirect_target(text)
            self._finished_pages.append(Page(fields.get("id", title), title, text, redirect))


def read_wikipedia(reading: Reading) -> Iterator[pa.Table]:
    """Read a dump's articles, with one record for each paragraph."""
    return to_tables(_records(reading))


def _records(reading: Reading) -> Iterator[Record]:
    dump = Dump(reading)
    for page in dump:
        if page.redirect:
            reading.drop("redirects")
            continue
        reading.outcome.counted["articles"] += 1
        paragraphs = []
        for paragraph in wikitext.paragraphs(page.text, dump.hidden_prefixes):
            if len(paragraph) > MAX_PARAGRAPH:
                paragraphs.extend(textwrap.wrap(paragraph, MAX_PARAGRAPH))
            else:
                paragraphs.append(paragraph)
        for number, text in enumerate(paragraphs, start=1):
            yield Record(
                id=f"{page.id}#{number}",
                owner=None,
                title=text,
                tags=[],
                query=None,
                source="wikipedia",
            )
