"""A trainer's arrays after its last whole epoch: a line of JSON, their bytes, and a checksum."""

import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from embeddings.arrays import Floats

FORMAT_VERSION = 1
CHUNK_BYTES = 1 << 22
CRC_RESIDUE = 0x2144DF1C  # the CRC-32 of any bytes that are followed by their own CRC-32


@dataclass(frozen=True)
class Checkpoint:
    """A file to resume training from. Use one path per set of counts and settings."""

    path: Path
    saved: Callable[[], None] = lambda: None  # called after each save

    def save(self, arrays: Sequence[Floats], losses: list[float]) -> None:
        """Replace the file atomically with these arrays and the losses so far."""
        header = json.dumps(_layout(arrays) | {"losses": losses}).encode() + b"\n"
        checksum = zlib.crc32(header)
        draft = self.path.with_suffix(".draft")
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
        if not self._is_intact():
            return []
        with self.path.open("rb") as file:
            header = json.loads(file.readline())
            for key, expected in _layout(arrays).items():
                if header.get(key) != expected:
                    return []
            for array in arrays:
                file.readinto(array.data)
        return header["losses"]

    def _is_intact(self) -> bool:
        if not self.path.exists():
            return False
        checksum = 0
        with self.path.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                checksum = zlib.crc32(chunk, checksum)
        return checksum == CRC_RESIDUE


def _layout(arrays: Sequence[Floats]) -> dict[str, object]:
    shapes = [[*array.shape, array.itemsize] for array in arrays]
    return {"format_version": FORMAT_VERSION, "shapes": shapes}
