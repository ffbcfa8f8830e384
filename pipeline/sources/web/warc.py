"""Cutting a WARC file into records, without trusting it.

A record's length is believed only if another record, or the end of the file, follows. Otherwise
the record runs up to the next one, so a wrong length in ClueWeb costs no page.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pipeline.files.archives import DamagedError
from pipeline.sources.base import MAX_PAGE_BYTES

MAX_HEADER_BYTES = 1 << 16
LOOKAHEAD = 64  # enough bytes to recognise the start of a record
PADDING = b"\0\r\n\t "
PADDING_OR_BOM = PADDING + codecs.BOM_UTF8

RECORD_START = re.compile(rb"WARC/\d\.\d\d?\r?\n(?=[A-Za-z][\w-]{1,40}:)")
VERSION = re.compile(rb"WARC/\d\.\d")
BLANK_LINE = re.compile(rb"\n\r?\n")
FIELD = re.compile(rb"^([\w-]+):[ \t]*([^\r\n]*)", re.MULTILINE)
# ClueWeb09 has blank lines within headers, so the length may come after one.
LENGTH_OR_CONTENT = re.compile(rb"\n(?:(?i:content-length):[ \t]*(\d{1,15})|HTTP/\d|WARC/\d|[<{])")


@dataclass(frozen=True)
class WarcRecord:
    """One record of an archive: its header's fields by lower-case name, and its content."""

    fields: dict[bytes, bytes]
    content: bytes  # only its start, if it is oversized
    oversized: bool = False
    repaired: bool = False  # its length was wrong or missing


def header_fields(header: bytes) -> dict[bytes, bytes]:
    """Parse a WARC or HTTP header into fields by lower-case name."""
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
            if skipped.strip(PADDING_OR_BOM):
                self.unreadable_stretches += 1
            record = self._take_record()
            if record is not None:
                yield record
        if self._damage:
            raise self._damage
        if skipped.strip(PADDING):
            raise DamagedError("it ends in bytes that are no WARC record")

    def _take_record(self) -> WarcRecord | None:
        """Take the record at the start of the buffer, or None if its header has no end."""
        self._fill(MAX_HEADER_BYTES)
        length = None
        search_from = 0
        declared = LENGTH_OR_CONTENT.search(self._buffer, 0, MAX_HEADER_BYTES)
        if declared and declared[1]:
            length = int(declared[1])
            search_from = declared.end()
        blank = BLANK_LINE.search(self._buffer, search_from, MAX_HEADER_BYTES)
        if not blank or RECORD_START.search(self._buffer, 1, blank.end()):
            del self._buffer[:1]  # the rest of this header is then reported as unreadable
            return None
        fields = header_fields(bytes(self._buffer[: blank.end()]))
        del self._buffer[: blank.end()]

        if length is None or length > MAX_PAGE_BYTES or not self._record_ends_at(length):
            return self._take_ignoring_length(fields, length or 0)
        content = bytes(memoryview(self._buffer)[:length])
        del self._buffer[:length]
        return WarcRecord(fields, content)

    def _record_ends_at(self, length: int) -> bool:
        """Whether another record, or the end of the file, comes after `length` bytes."""
        self._fill(length + LOOKAHEAD)
        if len(self._buffer) < length:
            return False
        following = bytes(self._buffer[length : length + LOOKAHEAD]).lstrip()
        if VERSION.match(following):
            return True
        return b"WARC/1.".startswith(following)  # nothing, or a record that is cut off at once

    def _take_ignoring_length(self, fields: dict[bytes, bytes], declared_length: int) -> WarcRecord:
        """Take all up to the next record as this one's content."""
        content, found = self._take_to_next_record()
        if not found and self._damage:
            raise self._damage
        if len(content) > MAX_PAGE_BYTES:
            return WarcRecord(fields, content, oversized=True)
        ends_in_blank_line = content.endswith((b"\n\n", b"\n\r\n"))
        if not found and len(content) < declared_length and not ends_in_blank_line:
            raise DamagedError("it ends within a record")
        return WarcRecord(fields, content, repaired=True)

    def _take_to_next_record(self) -> tuple[bytes, bool]:
        """Take the bytes before the next record, and say whether there is such a record.

        Bytes that come well after the size limit of a page are discarded.
        """
        taken = bytearray()
        while True:
            self._fill(2 * LOOKAHEAD)
            start = RECORD_START.search(self._buffer)
            at_end_of_file = len(self._buffer) < 2 * LOOKAHEAD
            if start:
                end = start.start()
            elif at_end_of_file:
                end = len(self._buffer)
            else:
                end = len(self._buffer) - LOOKAHEAD  # a record may start in the last bytes
            if len(taken) <= MAX_PAGE_BYTES:
                taken += self._buffer[:end]
            del self._buffer[:end]
            if start or at_end_of_file:
                return bytes(taken), start is not None

    def _fill(self, size: int) -> None:
        """Read until the buffer holds `size` bytes, or the file ends."""
        try:
            while len(self._buffer) < size:
                self._buffer += next(self._chunks)
        except StopIteration:
            pass
        except DamagedError as error:
            self._damage = error  # raised once the records before it have been read
