"""Cutting a WARC file into records, without trusting it.

A record's length is believed only if another record, or the end of the file, follows. Otherwise
the record runs up to the next one, so a wrong length in ClueWeb costs no page.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from pipeline.files.archives import DamagedError

MAX_PAGE_BYTES = 8 << 20  # Common Crawl cuts pages at 5 MiB
MAX_HEADER_BYTES = 1 << 16
LOOKAHEAD = 64

RECORD_START = re.compile(rb"WARC/\d\.\d\d?\r?\n(?=[A-Za-z][\w-]{1,40}:)")
BLANK_LINE = re.compile(rb"\n\r?\n")
FIELD = re.compile(rb"^([\w-]+):[ \t]*([^\r\n]*)", re.MULTILINE)
# ClueWeb09 has blank lines within headers, so the length may come after one.
LENGTH_OR_CONTENT = re.compile(rb"\n(?:(?i:content-length):[ \t]*(\d{1,15})|HTTP/\d|WARC/\d|[<{])")


@dataclass(frozen=True)
class WarcRecord:
    fields: dict[bytes, bytes]
    content: bytes  # only its start, if it is oversized
    oversized: bool = False
    repaired: bool = False


def header_fields(header: bytes) -> dict[bytes, bytes]:
    """WARC's or HTTP's fields, by lower-case name."""
    return {name.lower(): value.strip() for name, value in FIELD.findall(header)}


class WarcReader:
    """Iterates over records, then raises `DamagedError` if the file ended badly."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.found_any = False
        self.unreadable_stretches = 0
        self._chunks = chunks
        self._buffer = bytearray()
        self._damage: DamagedError | None = None

    def __iter__(self) -> Iterator[WarcRecord]:
        while True:
            skipped, found = self._take_to_next_record()
            if not found:
                break
            self.found_any = True
            self.unreadable_stretches += bool(skipped.strip(b"\0\r\n\t \xef\xbb\xbf"))
            if record := self._take_record():
                yield record
        if self._damage or skipped.strip(b"\0\r\n\t "):
            raise self._damage or DamagedError("it ends in bytes that are no WARC record")

    def _take_record(self) -> WarcRecord | None:
        self._fill(MAX_HEADER_BYTES)
        hint = LENGTH_OR_CONTENT.search(self._buffer, 0, MAX_HEADER_BYTES)
        length = int(hint[1]) if hint and hint[1] else None
        after = hint.end() if hint and hint[1] else 0
        blank = BLANK_LINE.search(self._buffer, after, MAX_HEADER_BYTES)
        if not blank or RECORD_START.search(self._buffer, 1, blank.end()):
            del self._buffer[:1]  # the rest of this header is then reported as unreadable
            return None
        fields = header_fields(bytes(self._buffer[: blank.end()]))
        del self._buffer[: blank.end()]

        if length is not None and length <= MAX_PAGE_BYTES:
            self._fill(length + LOOKAHEAD)
            following = bytes(self._buffer[length : length + LOOKAHEAD]).lstrip()
            is_cut = b"WARC/1.".startswith(following)
            if len(self._buffer) >= length and (is_cut or re.match(rb"WARC/\d\.\d", following)):
                content = bytes(memoryview(self._buffer)[:length])
                del self._buffer[:length]
                return WarcRecord(fields, content)

        content, found = self._take_to_next_record()
        oversized = len(content) > MAX_PAGE_BYTES
        is_short = (
            not oversized
            and len(content) < (length or 0)
            and not content.endswith((b"\n\n", b"\n\r\n"))
        )
        if not found and (self._damage or is_short):
            raise self._damage or DamagedError("it ends within a record")
        return WarcRecord(fields, content, oversized, repaired=not oversized)

    def _take_to_next_record(self) -> tuple[bytes, bool]:
        """What comes before the next record, cut soon after the size limit; and if there is one."""
        taken = bytearray()
        while True:
            self._fill(2 * LOOKAHEAD)
            start = RECORD_START.search(self._buffer)
            is_last = not start and len(self._buffer) < 2 * LOOKAHEAD
            end = start.start() if start else len(self._buffer) - LOOKAHEAD * (not is_last)
            if len(taken) <= MAX_PAGE_BYTES:
                taken += self._buffer[:end]
            del self._buffer[:end]
            if start or is_last:
                return bytes(taken), bool(start)

    def _fill(self, size: int) -> None:
        try:
            with suppress(StopIteration):
                while len(self._buffer) < size:
                    self._buffer += next(self._chunks)
        except DamagedError as error:
            self._damage = error
