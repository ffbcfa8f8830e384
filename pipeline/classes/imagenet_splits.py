"""The ImageNet splits of Xian et al.: ILSVRC's classes are seen, and some of the others unseen."""

import os
import re
import tarfile
from collections.abc import Mapping
from pathlib import Path

from pipeline.classes import imagenet
from pipeline.classes.hierarchy import Hierarchy
from pipeline.classes.wordnet import open_wordnet
from pipeline.errors import InputError
from pipeline.files.columns import Columns
from pipeline.files.delimited import find_header, overflow, read_rows
from pipeline.files.text import read_lines
from zsl.features.listing import NOT_IMAGES

# The published "2 hops" are the seen classes' parents and children, which is one link.
LINKS = {"2-hops": 1, "3-hops": 2}
SIZES = {"500": 500, "1k": 1000, "5k": 5000}
SPLITS = (*LINKS, *(f"{end}-{size}" for end in ("most", "least") for size in SIZES), "all")
COLUMNS = Columns(
    {
        "id": ("id", "wnid", "synset", "class", "class id", "wordnet id"),
        "count": ("count", "images", "image count", "num images", "number of images", "size"),
    }
)
BARE_LINE = re.compile(r'[\s,;|"]*(?:(n\d{8})[\s,;:|"]+(\d+)|(\d+)[\s,;:|"]+(n\d{8}))[\s,;|"]*')
NUMBER = re.compile(r"\d{1,9}(?:\.0)?|\d{1,3}(?:[,. '\xa0]\d{3}){1,2}")


def unseen_ids(split: str, counts: Mapping[str, int] | None, wordnet: Path | None) -> list[str]:
    """With `counts`, only classes that have images."""
    seen = imagenet.ilsvrc_ids()
    others = sorted(set(imagenet.imagenet_ids()) - set(seen))
    hierarchy = split in LINKS and Hierarchy(open_wordnet(wordnet, "to count hops"), seen + others)
    others = [each for each in others if counts is None or counts.get(each)]
    if hierarchy:
        steps = hierarchy.steps_from(seen)[hierarchy.places(others)]
        return [each for each, far in zip(others, steps, strict=True) if far <= LINKS[split]]
    if split == "all":
        return others
    if counts is None:
        raise InputError(
            f"{split} needs --counts: your images' folder, or a table of their numbers"
        )
    end, size = split.split("-")
    if len(others) < SIZES[size]:
        raise InputError(f"only {len(others):,} classes outside ILSVRC have images")
    others.sort(key=counts.__getitem__, reverse=end == "most")
    return sorted(others[: SIZES[size]])


def read_counts(path: Path) -> dict[str, int]:
    """From a folder with a folder or a tar file per class, or a table of ids and numbers."""
    if path.is_dir():
        entries = (each for each in path.iterdir() if imagenet.WORDNET_ID.fullmatch(each.stem))
        return {each.stem: _images_in(each) for each in entries}
    if not path.exists():
        raise InputError(f"{path} does not exist")
    counts: dict[str, int] = {}
    for line, synset, number in _rows(path):
        if not (
            imagenet.WORDNET_ID.fullmatch(synset := synset.lower()) and NUMBER.fullmatch(number)
        ):
            raise InputError(f"{path}, line {line}: expected a WordNet id and a whole number")
        count = int(re.sub(r"\.0$|\D", "", number))
        if counts.setdefault(synset, count) != count:
            raise InputError(f"{path}, line {line}: {synset} already has another count")
    return counts


def _rows(path: Path) -> list[tuple[int, str, str]]:
    header = find_header(path, COLUMNS)
    if header and len(places := COLUMNS.locate(header.cells)) == 2:
        rows = []
        for line, cells in read_rows(path, header.separator, header.line):
            if problem := overflow(header, cells):
                raise InputError(f"{path}, line {line}: {problem}")
            cells += [""] * len(header.cells)
            rows.append((line, cells[places["id"]], cells[places["count"]]))
        return rows
    lines = ((n, text) for n, text in enumerate(read_lines(path), 1) if text.strip(",;| \t\r\n"))
    found = ((n, BARE_LINE.fullmatch(text.lower())) for n, text in lines)
    return [(n, m[1] or m[4], m[2] or m[3]) if m else (n, "", "") for n, m in found]


def _images_in(path: Path) -> int:
    if path.is_dir():
        names = [entry.name for entry in os.scandir(path)]
    elif path.suffix.lower() == ".tar":
        try:
            with tarfile.open(path, "r:") as archive:
                names = [Path(member.name).name for member in archive if member.isfile()]
        except tarfile.TarError as error:
            raise InputError(f"{path} is damaged: {error}") from None
    else:
        return 0
    return sum(name[0] != "." and Path(name).suffix.lower() not in NOT_IMAGES for name in names)
