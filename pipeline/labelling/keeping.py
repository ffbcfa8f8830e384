"""Putting labels where people keep them: in sidecars, and in a folder of links for each class."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pipeline.engine.stage import Reporter
from pipeline.errors import InputError
from pipeline.files.photo_keywords import describe_file
from pipeline.files.xmp import add_keywords, sidecars_of
from pipeline.labelling.labeller import OTHER
from pipeline.labelling.labels import Labels
from pipeline.labelling.options import KeepOptions
from pipeline.labelling.photos import shown_name
from pipeline.store.copies import write_text
from pipeline.store.ownership import refuse_protected
from zsl.errors import quote_first_few
from zsl.features.listing import ImageFile

LINKS = ".tagvec-links.json"
NOT_IN_NAMES = re.compile(r"[/\\\x00-\x1f]|^\.")
MAX_NAME_BYTES = 200

Keywords = Mapping[Path, Sequence[str]]  # by photo


def check_keeping(options: KeepOptions, photos: Path | None, listed: Sequence[ImageFile]) -> None:
    """Refuse sidecars and links that could not be made, before any photo is read."""
    if options.keeps_any and (not photos or any(each.size for each in listed)):
        raise InputError("`sidecars` and `links` need photos that are files of their own")
    if options.links and photos:
        _check_links_folder(options.links, photos)


def keep(keywords: Keywords, options: KeepOptions, reporter: Reporter) -> None:
    """Make the links and sidecars that were asked for."""
    if options.links:
        write_links(keywords, options.links)
        reporter.info(f"photos linked in {options.links}: {len(keywords):,}")
    if options.sidecars or options.lightroom:
        named = {photo: words for photo, words in keywords.items() if words[0].casefold() != OTHER}
        write_sidecars(named, options.lightroom)
        reporter.info(f"photos with keywords in their sidecars: {len(named):,}")


def write_sidecars(keywords: Keywords, short: bool) -> None:
    """Add each photo's keywords to its sidecar. Those that fail are named after the rest."""
    failures = []
    for photo, words in keywords.items():
        for sidecar in sidecars_of(photo, short):
            try:
                add_keywords(sidecar, words, describe_file(photo, photo).keywords)
            except InputError as error:
                failures.append(str(error))
            except OSError as error:
                failures.append(f"{sidecar}: {error.strerror}")
    if failures:
        raise InputError(
            f"sidecars that were left as they are ({len(failures):,}): {quote_first_few(failures)}"
        )


def _check_links_folder(folder: Path, photos: Path) -> None:
    """Refuse a folder among the photos, where the next run would take the links for more."""
    refuse_protected(folder)
    if folder.resolve().is_relative_to(photos.resolve()):
        raise InputError(f"`links` lies in {photos}; name a folder outside it")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder")


def write_links(keywords: Keywords, folder: Path) -> None:
    """Link each photo into its keywords' folders. Only the links of the last run are removed."""
    folder.mkdir(parents=True, exist_ok=True)
    record = folder / LINKS
    earlier = json.loads(record.read_bytes())["links"] if record.exists() else []
    for name in earlier:
        link = folder / name
        if link.is_symlink() and link.parent.resolve().parent == folder.resolve():
            link.unlink()
            with suppress(OSError):  # the folder still holds something
                link.parent.rmdir()

    planned: dict[Path, Path] = {}
    for photo, words in keywords.items():
        for word in words:
            safe = NOT_IN_NAMES.sub("_", word).encode()[:MAX_NAME_BYTES].decode(errors="ignore")
            link = folder / safe / photo.name
            number = 1
            while link in planned or link.is_symlink() or link.exists():
                number += 1
                link = link.with_name(f"{photo.stem}-{number}{photo.suffix}")
            planned[link] = photo.resolve()
    names = [str(link.relative_to(folder)) for link in planned]
    write_text(record, json.dumps({"format_version": 1, "links": names}))
    for link, photo in planned.items():
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(photo)


def keywords_of(labels: Labels, photos: Sequence[ImageFile]) -> dict[Path, list[str]]:
    """The names of each photo's labels, for the photos that have a label that is sure enough."""
    path_of = {shown_name(photo.name): photo.path for photo in photos}
    keywords = {}
    for image, ranked in zip(labels.images, labels.ranked, strict=True):
        if kept := labels.kept(ranked):
            keywords[path_of[image]] = [label.name for label in kept]
    return keywords
