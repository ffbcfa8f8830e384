"""The lines of a text file, which may be compressed."""

import io
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from pipeline.errors import InputError

MAX_LINE_LENGTH = 1 << 20


def read_lines(path: Path) -> Iterator[str]:
    """UTF-8 lines with their endings; compression is known by the file's suffix."""
    # Bad bytes are let through as surrogates so that the error can name their line.
    stream = pa.input_stream(path)
    with io.TextIOWrapper(stream, "utf-8-sig", errors="surrogateescape", newline="") as text:
        number = 0
        try:
            while line := text.readline(MAX_LINE_LENGTH + 1):
                number += 1
                line.encode()  # raises if the line holds a surrogate
                if len(line) > MAX_LINE_LENGTH:
                    raise InputError(
                        f"{path}, line {number}: longer than {MAX_LINE_LENGTH:,} characters"
                    )
                yield line
        except UnicodeEncodeError:
            raise InputError(
                f"{path}, line {number}: not UTF-8 text; save the file as UTF-8 "
                "(from a spreadsheet, as 'CSV UTF-8')"
            ) from None
        except OSError as error:
            raise InputError(
                f"{path} is cut short or damaged after line {number}: {error}"
            ) from None
