"""The keywords that people gave a photo, in its file or in its sidecars."""

from pathlib import Path
from typing import NamedTuple

from pipeline.files.xmp import own_keywords, parse_xmp, read_sidecar, sidecars_of

IPTC_KEYWORDS = (2, 25)
IPTC_IS_UTF8 = (1, 90)


class Described(NamedTuple):
    """A photo's keywords, and the day when it was taken if it says so."""

    keywords: list[str]
    day: str


def describe_photo(path: Path) -> Described:
    """Read XMP, IPTC and Windows' keywords. XMP that is not understood is an InputError."""
    from PIL import ExifTags, Image, IptcImagePlugin

    from zsl.features.decoding import FORMATS

    keywords = []
    for sidecar in sidecars_of(path, short=False):
        if sidecar.exists():
            keywords += own_keywords(read_sidecar(sidecar))
    try:
        with Image.open(path, formats=FORMATS) as image:
            exif = image.getexif()
            taken = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal, "")
            windows = bytes(exif.get(ExifTags.Base.XPKeywords, b""))
            iptc = IptcImagePlugin.getiptcinfo(image) or {}
            xmp = image.info.get("xmp", b"").rstrip(b"\0")
    except Exception:  # a raw file or a damaged photo may still have a sidecar
        return Described(_distinct(keywords), "")
    embedded = own_keywords(parse_xmp(xmp, path)) if xmp else []
    if not embedded:  # the older fields repeat XMP's keywords, and may cut them short
        found = iptc.get(IPTC_KEYWORDS) or []
        for each in found if isinstance(found, list) else [found]:
            embedded.append(each.decode("utf-8" if IPTC_IS_UTF8 in iptc else "cp1252", "replace"))
        embedded += windows.decode("utf-16-le", "replace").rstrip("\0").split(";")
    return Described(_distinct(keywords + embedded), str(taken)[:10])


def _distinct(keywords: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, keywords))))
