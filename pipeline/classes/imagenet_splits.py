"""The ImageNet splits of Xian et al.: ILSVRC's classes are seen, and some of the others unseen."""

import re
import tarfile
from collections.abc import Mapping
from itertools import compress
from pathlib import Path

from pipeline.classes import imagenet
from pipeline.classes.hierarchy import Hierarchy
from pipeline.classes.wordnet import open_wordnet
from pipeline.errors import InputError
from pipeline.files.columns import Columns
from pipeline.files.delimited import find_header, rows_under
from pipeline.files.text import read_lines
from zsl.features.listing import NON_IMAGE_SUFFIXES

# The published "2 hops" are the seen classes' parents and children, which is one link.
LINKS = {"2-hops": 1, "3-hops": 2}
SIZES = {"500": 500, "1k": 1000, "5k": 5000}
SPLITS = (*LINKS, "most-500", "most-1k", "most-5k", "least-500", "least-1k", "least-5k", "all")
COLUMNS = Columns(
    {
        "id": ("id", "wnid", "synset", "class", "class id", "wordnet id"),
        "count": ("count", "images", "image count", "num images", "number of images", "size"),
    }
)
# A line of a file without a header: an id and then a count, or a count and then an id.
BARE_LINE = re.compile(r'[\s,;|"]*(?:(n\d{8})[\s,;:|"]+(\d+)|(\d+)[\s,;:|"]+(n\d{8}))[\s,;|"]*')
NUMBER = re.compile(r"\d{1,9}(?:\.0)?|\d{1,3}(?:[,. '\xa0]\d{3}){1,2}")


def unseen_ids(split: str, counts: Mapping[str, int] | None, wordnet: Path | None) -> list[str]:
    """Return a split's unseen classes. With `counts`, those without images are left out."""
    seen = imagenet.ilsvrc_ids()
    others = sorted(set(imagenet.imagenet_ids()) - set(seen))
    candidates = [synset for synset in others if counts is None or counts.get(synset)]
    if split == "all":
        return candidates
    if split in LINKS:
        hierarchy = Hierarchy(open_wordnet(wordnet, "to count hops"), seen + others)
        distances = hierarchy.distances_from(seen)[hierarchy.nodes(candidates)]
        return list(compress(candidates, distances <= LINKS[split]))
    if counts is None:
        raise InputError(
            f"{split} needs `counts`: your images' folder, or a table of their numbers"
        )
    end, size = split.split("-")
    if len(candidates) < SIZES[size]:
        raise InputError(f"only {len(candidates):,} classes outside ILSVRC have images")
    candidates.sort(key=lambda synset: counts[synset], reverse=end == "most")
    return sorted(candidates[: SIZES[size]])


def read_counts(path: Path) -> dict[str, int]:
    """Count each class's images, from a folder of class folders or tar files, or from a table."""
    if path.is_dir():
        entries = (each for each in path.iterdir() if imagenet.WORDNET_ID.fullmatch(each.stem))
        return {each.stem: _images_in(each) for each in entries}
    if not path.exists():
        raise InputError(f"{path} does not exist")
    counts: dict[str, int] = {}
    for line, class_id, number in _rows(path):
        synset = class_id.lower()
        if not (imagenet.WORDNET_ID.fullmatch(synset) and NUMBER.fullmatch(number)):
            raise InputError(f"{path}, line {line}: expected a WordNet id and a whole number")
        count = int(re.sub(r"\.0$|\D", "", number))
        if counts.setdefault(synset, count) != count:
            raise InputError(f"{path}, line {line}: {synset} already has another count")
    return counts


def _rows(path: Path) -> list[tuple[int, str, str]]:
    """Each row's line number, id and count, as they are written."""
    header = find_header(path, COLUMNS)
    positions = COLUMNS.locate(header.cells) if header else {}
    if header and len(positions) == 2:
        return [
            (line, cells[positions["id"]], cells[positions["count"]])
            for line, cells in rows_under(header, path)
        ]
    rows = []
    for line, text in enumerate(read_lines(path), 1):
        match = BARE_LINE.fullmatch(text.lower())
        if match:
            rows.append((line, match[1] or match[4], match[2] or match[3]))
        elif text.strip(",;| \t\r\n"):
            rows.append((line, "", ""))  # `read_counts` refuses it
    return rows


def _images_in(path: Path) -> int:
    if path.is_dir():
        names = [entry.name for entry in path.iterdir()]
    elif path.suffix.lower() == ".tar":
        try:
            with tarfile.open(path, "r:") as archive:
                names = [Path(member.name).name for member in archive if member.isfile()]
        except tarfile.TarError as error:
            raise InputError(f"{path} is damaged: {error}") from None
    else:
        return 0
    return sum(
        name[0] != "." and Path(name).suffix.lower() not in NON_IMAGE_SUFFIXES for name in names
    )
