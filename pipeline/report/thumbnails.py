"""Small copies of photos, to embed in a page."""

import io
from base64 import b64encode
from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from zsl.features.listing import ImageFile, list_shards

SIDE = 144  # pixels
QUALITY = 70


def thumbnails(source: Path, names: Collection[str], threads: int) -> dict[str, str]:
    """A data URL for each named image under `source`. One that cannot be read is left out."""
    files = {}
    for shard in list_shards(source, Counter()):
        for file in shard.images(Counter()):
            name = file.name.encode(errors="backslashreplace").decode()  # as features name it
            if name in names:
                files[name] = file
    with ThreadPoolExecutor(threads) as pool:  # Pillow releases the GIL
        urls = pool.map(_data_url, files.values())
        return {name: url for name, url in zip(files, urls, strict=True) if url}


def _data_url(file: ImageFile) -> str | None:
    from zsl.features.decoding import BrokenImageError, decode

    try:
        image = decode(file.read())
    except (BrokenImageError, OSError):
        return None
    image.thumbnail((SIDE, SIDE))
    image.info.clear()  # a page may be passed on, so it carries none of the photo's metadata
    content = io.BytesIO()
    image.save(content, "JPEG", quality=QUALITY, optimize=True)
    return "data:image/jpeg;base64," + b64encode(content.getvalue()).decode()
