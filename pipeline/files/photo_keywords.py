"""The keywords that people gave a photo, in its file or in its sidecars."""

from pathlib import Path
from typing import BinaryIO, NamedTuple

from pipeline.files.xmp import own_keywords, parse_xmp, read_sidecar, sidecars_of

IPTC_KEYWORDS = (2, 25)


class Described(NamedTuple):
    """A photo's keywords, and the day when it was taken if it says so."""

    keywords: list[str]
    day: str


def describe_photo(path: Path) -> Described:
    """Read a photo and its sidecars. XMP that is not understood is an InputError."""
    keywords = []
    for sidecar in sidecars_of(path, short=False):
        if sidecar.exists():
            keywords += own_keywords(read_sidecar(sidecar))
    embedded, day = describe_file(path, path)
    return Described(_distinct(keywords + embedded), day)


def describe_file(file: Path | BinaryIO, name: Path) -> Described:
    """Read XMP, IPTC and Windows' keywords from within a photo."""
    from PIL import ExifTags, Image, IptcImagePlugin

    from zsl.features.decoding import FORMATS

    try:
        with Image.open(file, formats=FORMATS) as image:
            exif = image.getexif()
            taken = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal, "")
            windows = bytes(exif.get(ExifTags.Base.XPKeywords, b""))
            iptc = IptcImagePlugin.getiptcinfo(image) or {}
            xmp = image.info.get("xmp", b"").rstrip(b"\0")
    except Exception:  # a raw file or a damaged photo may still have a sidecar
        return Described([], "")
    embedded = own_keywords(parse_xmp(xmp, name)) if xmp else []
    found = iptc.get(IPTC_KEYWORDS) or []
    for each in found if isinstance(found, list) else [found]:
        # Writers seldom mark IPTC's encoding, so the standard for readers says to try UTF-8 first.
        text = each.decode(errors="replace")
        embedded.append(each.decode("cp1252", "replace") if "\ufffd" in text else text)
    embedded += windows.decode("utf-16-le", "replace").rstrip("\0").split(";")
    return Described(_distinct(embedded), str(taken)[:10])


def _distinct(keywords: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, keywords))))
