"""The `alt` and `title` of images in ClueWeb and Common Crawl: one record per image."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from pipeline.corpus.schema import Record, to_tables
from pipeline.errors import InputError
from pipeline.files.archives import DamagedError, read_chunks
from pipeline.sources.base import PAGE_TOO_LARGE, Reading
from pipeline.sources.web.pages import NoPageError, image_texts, page_text
from pipeline.sources.web.warc import WarcReader, WarcRecord

ID_FIELDS = (b"warc-trec-id", b"clueweb22-id", b"warc-record-id")
MAX_ID_LENGTH = 200
# The keys that lead from a WAT record to the description of its page.
WAT_PAGE_PATH = ("Envelope", "Payload-Metadata", "HTTP-Response-Metadata", "HTML-Metadata")
HOST = re.compile(rb"<?\w+://(?:[^/@]*@)?(?:www\.)?([^/:?#>\s]+)")
UNKNOWN_HOST = "unknown host"  # all pages without an address count as one site

Images = list[tuple[str, str]]  # each one's alt and title


def read_web_archive(reading: Reading) -> Iterator[pa.Table]:
    """Read the texts of the images in a WARC or WAT file."""
    return to_tables(_records(reading))


def _records(reading: Reading) -> Iterator[Record]:
    archive = WarcReader(read_chunks(reading.path, reading.progress))
    number = 0
    repaired = 0
    try:
        for number, record in enumerate(archive, start=1):
            try:
                images = _images(record)
            except NoPageError as reason:
                reading.drop(str(reason))
                continue
            if images is None:
                continue
            if record.repaired:
                repaired += 1
            reading.outcome.counted.update(pages=1, images=len(images))
            yield from _image_records(images, record, f"{reading.id_prefix}-{number}", reading)
    except DamagedError as error:
        if not archive.found_any:
            raise InputError(f"{reading.path} is not a readable WARC file: {error}") from None
        reading.damaged(f"after record {number:,}: {error}")
    if repaired:
        reading.notice(
            "archives whose wrong or missing lengths were repaired", f"{repaired:,} pages"
        )
    stretches = archive.unreadable_stretches
    if stretches:
        reading.drop("unreadable stretches between records", stretches)
        reading.notice("archives with unreadable stretches", f"{stretches:,}")


def _images(record: WarcRecord) -> Images | None:
    """The images of a page, or None for a record that is no page, such as a request."""
    kind = record.fields.get(b"warc-type", b"response").lower()
    if kind in (b"response", b"resource"):
        return list(image_texts(page_text(record)))
    if kind == b"metadata" and record.content[:100].lstrip().startswith(b"{"):
        return _images_in_wat(record)
    if kind == b"conversion":
        raise NoPageError("WET records, which hold no images")
    if kind not in (b"warcinfo", b"request", b"metadata"):
        raise NoPageError("revisits and other records without a page")
    return None


def _images_in_wat(record: WarcRecord) -> Images | None:
    """The images that a WAT record lists, or None if it describes no HTML page."""
    if record.oversized:
        raise NoPageError(PAGE_TOO_LARGE)
    try:
        page = json.loads(record.content.decode(errors="replace"), strict=False)
    except (ValueError, RecursionError):
        raise NoPageError("WAT records that are not JSON") from None
    for key in WAT_PAGE_PATH:
        page = page.get(key) if isinstance(page, dict) else None
    if not isinstance(page, dict):
        return None
    links = page.get("Links")
    if not isinstance(links, list):
        return []
    return [
        (_wat_text(link.get("alt")), _wat_text(link.get("title")))
        for link in links
        if isinstance(link, dict) and link.get("path") == "IMG@/src"
    ]


def _wat_text(value: Any) -> str:
    if not isinstance(value, str):
        return ""
    text = html.unescape(value)  # older WAT files leave entities escaped
    return text.encode(errors="replace").decode()  # JSON can hold half of an emoji


def _image_records(
    images: Images, page: WarcRecord, default_id: str, reading: Reading
) -> Iterator[Record]:
    """A record for each image with text. Its first text is the title, and a second one a tag."""
    page_id = _page_id(page, default_id).strip("<>")[:MAX_ID_LENGTH]
    owner = _host(page) if reading.host_as_owner else None
    for number, alt_and_title in enumerate(images, start=1):
        alt, title = (" ".join(text.split()) for text in alt_and_title)
        texts = [text for text in dict.fromkeys([alt, title]) if text]
        if texts:
            yield Record(
                id=f"{page_id}#{number}",
                owner=owner,
                title=texts[0],
                tags=texts[1:],
                query=None,
                source="web",
            )
        else:
            reading.drop("images without text")


def _page_id(page: WarcRecord, default_id: str) -> str:
    for name in ID_FIELDS:
        if name in page.fields:
            return page.fields[name].decode(errors="replace")
    return default_id


def _host(page: WarcRecord) -> str:
    match = HOST.match(page.fields.get(b"warc-target-uri", b"").lower())
    return match[1].decode(errors="replace") if match else UNKNOWN_HOST
