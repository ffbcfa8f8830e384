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
from pipeline.sources.base import Reading
from pipeline.sources.web.markup import image_texts
from pipeline.sources.web.pages import TOO_LARGE, NoPageError, page_text
from pipeline.sources.web.warc import WarcReader, WarcRecord

ID_FIELDS = (b"warc-trec-id", b"clueweb22-id", b"warc-record-id")
WAT_PAGE = ("Envelope", "Payload-Metadata", "HTTP-Response-Metadata", "HTML-Metadata")
HOST = re.compile(rb"<?\w+://(?:[^/@]*@)?(?:www\.)?([^/:?#>\s]+)")

Images = list[tuple[str, str]]  # each one's alt and title


def read_web_archive(reading: Reading) -> Iterator[pa.Table]:
    return to_tables(_records(reading))


def _records(reading: Reading) -> Iterator[Record]:
    archive = WarcReader(read_chunks(reading.path, reading.progress))
    number = repaired = 0
    try:
        for number, record in enumerate(archive, start=1):
            try:
                images = _images(record)
            except NoPageError as reason:
                reading.drop(str(reason))
                continue
            if images is not None:
                repaired += record.repaired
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
    if stretches := archive.unreadable_stretches:
        reading.drop("unreadable stretches between records", stretches)
        reading.notice("archives with unreadable stretches", f"{stretches:,}")


def _images(record: WarcRecord) -> Images | None:
    """None for a record that does not stand for a page, such as a request."""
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
    if record.oversized:
        raise NoPageError(TOO_LARGE)
    try:
        page = json.loads(record.content.decode(errors="replace"), strict=False)
    except (ValueError, RecursionError):
        raise NoPageError("WAT records that are not JSON") from None
    for level in WAT_PAGE:
        page = page.get(level) if isinstance(page, dict) else None
    if not isinstance(page, dict):
        return None
    links = page.get("Links")
    return [
        (_wat_text(link.get("alt")), _wat_text(link.get("title")))
        for link in (links if isinstance(links, list) else [])
        if isinstance(link, dict) and link.get("path") == "IMG@/src"
    ]


def _wat_text(value: Any) -> str:
    """Older WAT files leave entities escaped."""
    return html.unescape(value).encode(errors="replace").decode() if isinstance(value, str) else ""


def _image_records(
    images: Images, page: WarcRecord, default_id: str, reading: Reading
) -> Iterator[Record]:
    names = (
        page.fields[name].decode(errors="replace") for name in ID_FIELDS if name in page.fields
    )
    page_id = next(names, default_id).strip("<>")[:200]
    host = reading.host_as_owner and HOST.match(page.fields.get(b"warc-target-uri", b"").lower())
    owner = host[1].decode(errors="replace") if host else None
    for number, texts in enumerate(images, start=1):
        distinct = list(dict.fromkeys(filter(None, (" ".join(text.split()) for text in texts))))
        if distinct:
            yield Record(f"{page_id}#{number}", owner, distinct[0], distinct[1:], None, "web")
        else:
            reading.drop("images without text")
