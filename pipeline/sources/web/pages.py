"""From an archived HTTP response to the text of its page, and to the images on that page."""

import codecs
import html
import re
import zlib
from collections.abc import Iterator

from pipeline.sources.base import MAX_PAGE_BYTES, PAGE_TOO_LARGE
from pipeline.sources.web.warc import BLANK_LINE, MAX_HEADER_BYTES, WarcRecord, header_fields

META_WITHIN_BYTES = 1 << 15
GZIP_MAGIC = b"\x1f\x8b"
# The values of `wbits` that tell zlib which header to expect.
GZIP_OR_ZLIB_HEADER = 32 + zlib.MAX_WBITS
NO_HEADER = -zlib.MAX_WBITS

CHUNK_SIZE = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,8})[ \t]*(?:;[^\r\n]{0,200})?\r?\n")
HTML_TAG = re.compile(rb"<(?i:html|body|img)\b")
CHARSET = re.compile(rb"""charset\s*=\s*["']?\s*([\w:.-]{1,40})""", re.IGNORECASE)
META_CHARSET = re.compile(rb"<meta[^<>]{1,200}?" + CHARSET.pattern, re.IGNORECASE)
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Browsers read these charsets as larger ones.
SUPERSETS = {"shift_jis": "cp932", "euc_kr": "cp949", "gbk": "gb18030", "big5": "big5hkscs"}

# A `>` within a quoted value does not end a tag.
TAG_REST = r"""[^>=]*+(?:=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+)[^>=]*+)*+"""
IMAGE = r"(?i:im(?:g|age))(?=[\s/>])"  # browsers read <image> as <img>
# Elements whose content is text, even if it looks like an image tag.
NOT_MARKUP = "|".join(
    rf"(?i:{name})(?=[\s/>]){TAG_REST}(?:[^<]*+<(?!/(?i:{name})[\s/>]))*+"
    for name in ("script", "style", "textarea")
)
# Skips to the next image, and captures its attributes. Without one, it skips to the end.
NEXT_IMAGE = re.compile(
    rf"""[^<]*+(?:<(?:
        [a-hj-ru-zA-HJ-RU-Z/]{TAG_REST}  # most tags show by one letter that they are ordinary
      | !(?=--).*?(?:--!?>|\Z)
      | {NOT_MARKUP}
      | (?!{IMAGE})(?:[a-zA-Z]{TAG_REST})?
    )[^<]*+)*+(?:<{IMAGE}({TAG_REST})>|.*)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
VALUE = r"""(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|\S*+))?"""
# Captures the next `alt` or `title`: its name, and its value in double, single or no quotes.
# Skipping other attributes within the pattern is much quicker than listing them.
NEXT_TEXT = re.compile(
    rf"""(?:[\s/]++|(?!(?i:alt|title)(?![^\s/=])).[^\s/=]*+{VALUE})*+
    (?:((?i:alt|title))(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?|\Z)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)


class NoPageError(Exception):
    """A record holds no usable page. The message is the reason that it is counted under."""


def page_text(record: WarcRecord) -> str:
    """Return the decoded HTML of a response or resource, or raise `NoPageError`."""
    headers, body = _headers_and_body(record)
    content_type = headers.get(b"content-type", b"").lower()
    if content_type and b"html" not in content_type:
        raise NoPageError("responses that are not HTML")
    if record.oversized:
        raise NoPageError(PAGE_TOO_LARGE)
    if b"chunked" in headers.get(b"transfer-encoding", b"").lower():
        body = _join_chunks(body)
    content_encoding = headers.get(b"content-encoding", b"").lower()
    if content_encoding or body.startswith(GZIP_MAGIC):
        body = _decompress(body, content_encoding)
    if b"clueweb22-id" in record.fields:
        # ClueWeb22 was converted to UTF-8, whatever its pages still declare.
        return body.decode("utf-8", "replace")
    return body.decode(_charset(body, content_type), "replace")


def _headers_and_body(record: WarcRecord) -> tuple[dict[bytes, bytes], bytes]:
    if record.content[:16].lstrip().startswith(b"HTTP/"):
        response = record.content.lstrip()
        blank = BLANK_LINE.search(response, 0, MAX_HEADER_BYTES)
        end = blank.end() if blank else MAX_HEADER_BYTES
        return header_fields(response[:end]), response[end:]
    if record.fields.get(b"warc-type") == b"resource":
        return record.fields, record.content
    return {}, record.content


def _join_chunks(body: bytes) -> bytes:
    """Undo chunked transfer encoding, unless the crawler did so and kept the header."""
    joined = bytearray()
    end = 0
    while size_line := CHUNK_SIZE.match(body, end):
        start = size_line.end()
        end = start + int(size_line[1], 16)
        joined += body[start:end]
    return bytes(joined) + body[end:]


def _decompress(body: bytes, content_encoding: bytes) -> bytes:
    """Undo gzip or deflate, unless the crawler did so and kept the header."""
    is_plain = body[:1000].lstrip(codecs.BOM_UTF8 + b" \t\r\n").startswith(b"<")
    wbits_to_try = [GZIP_OR_ZLIB_HEADER]
    if b"deflate" in content_encoding and not is_plain:
        wbits_to_try.append(NO_HEADER)
    for wbits in wbits_to_try:
        try:
            plain = zlib.decompressobj(wbits).decompress(body, MAX_PAGE_BYTES + 1)
        except zlib.error:
            continue
        if len(plain) > MAX_PAGE_BYTES:
            raise NoPageError(PAGE_TOO_LARGE)
        return plain
    if not body.startswith(GZIP_MAGIC) and (is_plain or HTML_TAG.search(body)):
        return body
    raise NoPageError("pages whose compression is damaged or unknown")


def _charset(body: bytes, content_type: bytes) -> str:
    """Choose a charset as browsers do: by byte order mark, header, <meta>, and then content."""
    from resiliparse.parse.encoding import detect_encoding, map_encoding_to_html5

    for mark, marked_charset in BYTE_ORDER_MARKS.items():
        if body.startswith(mark):
            return marked_charset
    in_header = CHARSET.search(content_type)
    in_meta = META_CHARSET.search(body, 0, META_WITHIN_BYTES)
    for label in (in_header, in_meta):
        if label is None:
            continue
        charset = map_encoding_to_html5(label[1].decode(), fallback_utf8=False)
        if not charset:
            continue
        if charset.startswith("utf-16") and b"\0" not in body:
            return "utf-8"  # a page that is really UTF-16 has zero bytes
        return SUPERSETS.get(charset, charset)
    return detect_encoding(body) or "utf-8"


def image_texts(page: str) -> Iterator[tuple[str, str]]:
    """Yield each image's `alt` and `title`, which are empty if it has none."""
    for image in NEXT_IMAGE.finditer(page):
        attributes = image[1]
        if attributes is None:  # the rest of the page, after its last image
            continue
        values: dict[str, str] = {}
        for name, double_quoted, single_quoted, unquoted in NEXT_TEXT.findall(attributes):
            # Of two attributes with one name, browsers take the first.
            values.setdefault(name.lower(), double_quoted or single_quoted or unquoted)
        yield html.unescape(values.get("alt", "")), html.unescape(values.get("title", ""))
