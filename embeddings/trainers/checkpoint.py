"""A trainer's arrays after its last whole epoch: a line of JSON, their bytes, and a checksum."""

import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from embeddings.arrays import Floats

FORMAT_VERSION = 1
CHUNK = 1 << 22


@dataclass(frozen=True)
class Checkpoint:
    """One path serves one set of counts and settings."""

    path: Path
    saved: Callable[[], None] = lambda: None

    def save(self, arrays: Sequence[Floats], losses: list[float]) -> None:
        header = json.dumps(_layout(arrays) | {"losses": losses}).encode() + b"\n"
        draft, checksum = self.path.with_suffix(".draft"), zlib.crc32(header)
        with draft.open("wb") as file:
            file.write(header)
            for array in arrays:
                file.write(array.data)
                checksum = zlib.crc32(array.data, checksum)
            file.write(checksum.to_bytes(4, "little"))
        draft.replace(self.path)
        self.saved()

    def restore(self, arrays: Sequence[Floats]) -> list[float]:
        """Fill `arrays` and return the losses so far; none if the file is absent or unusable."""
        if not self._is_whole():
            return []
        with self.path.open("rb") as file:
            header = json.loads(file.readline())
            if not header.items() >= _layout(arrays).items():
                return []
            for array in arrays:
                file.readinto(array.data)
        return header["losses"]

    def _is_whole(self) -> bool:
        if not self.path.exists():
            return False
        checksum = 0
        with self.path.open("rb") as file:
            while chunk := file.read(CHUNK):
                checksum = zlib.crc32(chunk, checksum)
        return checksum == 0x2144DF1C  # what any bytes give when their own CRC-32 follows them


def _layout(arrays: Sequence[Floats]) -> dict[str, object]:
    return {"format_version": FORMAT_VERSION, "shapes": [list(array.shape) for array in arrays]}
