"""From an archived HTTP response to the text of its page. Its headers may be wrong."""

import codecs
import re
import zlib

from pipeline.sources.web.warc import (
    BLANK_LINE,
    MAX_HEADER_BYTES,
    MAX_PAGE_BYTES,
    WarcRecord,
    header_fields,
)

META_WITHIN_BYTES = 1 << 15
TOO_LARGE = f"pages over {MAX_PAGE_BYTES >> 20} MiB"

CHUNK_SIZE = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,8})[ \t]*(?:;[^\r\n]{0,200})?\r?\n")
CHARSET = re.compile(rb"""charset\s*=\s*["']?\s*([\w:.-]{1,40})""", re.IGNORECASE)
META_CHARSET = re.compile(rb"<meta[^<>]{1,200}?" + CHARSET.pattern, re.IGNORECASE)
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
SUPERSETS = {"shift_jis": "cp932", "euc_kr": "cp949", "gbk": "gb18030", "big5": "big5hkscs"}


class NoPageError(Exception):
    """The message is the reason under which the record is counted."""


def page_text(record: WarcRecord) -> str:
    body, headers = record.content, {}
    if body[:16].lstrip().startswith(b"HTTP/"):
        body = body.lstrip()
        blank = BLANK_LINE.search(body, 0, MAX_HEADER_BYTES)
        end = blank.end() if blank else MAX_HEADER_BYTES
        headers, body = header_fields(body[:end]), body[end:]
    elif record.fields.get(b"warc-type") == b"resource":
        headers = record.fields

    kind = headers.get(b"content-type", b"").lower()
    if kind and b"html" not in kind:
        raise NoPageError("responses that are not HTML")
    if record.oversized:
        raise NoPageError(TOO_LARGE)
    if b"chunked" in headers.get(b"transfer-encoding", b"").lower():
        body = _unchunked(body)
    if headers.get(b"content-encoding") or body.startswith(b"\x1f\x8b"):
        body = _decompressed(body, headers.get(b"content-encoding", b"").lower())
    # ClueWeb22 was converted to UTF-8, whatever its pages still declare.
    return body.decode(
        "utf-8" if b"clueweb22-id" in record.fields else _charset(body, kind), "replace"
    )


def _unchunked(body: bytes) -> bytes:
    """Crawlers often join the chunks and keep the header."""
    joined, end = bytearray(), 0
    while size := CHUNK_SIZE.match(body, end):
        end = size.end() + int(size[1], 16)
        joined += body[size.end() : end]
    return bytes(joined) + body[end:]


def _decompressed(body: bytes, encoding: bytes) -> bytes:
    """The label often stands over a body that is already plain."""
    gzip_or_zlib, bare_deflate = 47, -15
    is_plain = body[:1000].lstrip(codecs.BOM_UTF8 + b" \t\r\n").startswith(b"<")
    for form in [gzip_or_zlib] + [bare_deflate] * (b"deflate" in encoding and not is_plain):
        try:
            plain = zlib.decompressobj(form).decompress(body, MAX_PAGE_BYTES + 1)
        except zlib.error:
            continue
        if len(plain) > MAX_PAGE_BYTES:
            raise NoPageError(TOO_LARGE)
        return plain
    if body.startswith(b"\x1f\x8b") or not (is_plain or re.search(rb"<(?i:html|body|img)\b", body)):
        raise NoPageError("pages whose compression is damaged or unknown")
    return body


def _charset(body: bytes, content_type: bytes) -> str:
    """In the order that browsers follow, and with their reading of each name."""
    from resiliparse.parse.encoding import detect_encoding, map_encoding_to_html5

    for mark, marked in BYTE_ORDER_MARKS.items():
        if body.startswith(mark):
            return marked
    for label in (CHARSET.search(content_type), META_CHARSET.search(body, 0, META_WITHIN_BYTES)):
        if label and (charset := map_encoding_to_html5(label[1].decode(), fallback_utf8=False)):
            # A page that is really UTF-16 has zero bytes, and no readable <meta>.
            is_false = charset.startswith("utf-16") and b"\0" not in body
            return "utf-8" if is_false else SUPERSETS.get(charset, charset)
    return detect_encoding(body) or "utf-8"
