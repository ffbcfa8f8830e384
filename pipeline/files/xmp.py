"""The keywords in XMP, and adding some to a photo's sidecar while keeping all that it holds."""

import re
import shutil
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from pipeline.errors import InputError
from pipeline.store.copies import replacing

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
DUBLIN_CORE = "http://purl.org/dc/elements/1.1/"
SUBJECT = DUBLIN_CORE, "subject"
# The subjects that tagvec added, which it must not take for a person's own.
SUGGESTED = "urn:tagvec:xmp:1/", "suggested"
PREFIXES = {SUBJECT: "dc", SUGGESTED: "tagvec"}
# A program that finds one of these lists reads it in the place of the subjects.
OTHER_LISTS = [
    ("http://ns.adobe.com/lightroom/1.0/", "hierarchicalSubject"),
    ("http://www.digikam.org/ns/1.0/", "TagsList"),
]
EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}"/></x:xmpmeta>'
MAX_BYTES = 64 << 20
NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def sidecars_of(photo: Path, short: bool) -> list[Path]:
    """The sidecars that a photo has, or else a.jpg.xmp. With `short`, a.xmp is always one."""
    found = {}
    for name, suffix in product((photo.name, photo.stem), (".XMP", ".xmp")):
        if photo.with_name(name + suffix).exists():
            found[name] = photo.with_name(name + suffix)
    if short or not found:
        name = photo.stem if short else photo.name
        found.setdefault(name, photo.with_name(f"{name}.xmp"))
    return list(found.values())


def own_keywords(document: minidom.Document) -> list[str]:
    """The subjects that tagvec did not suggest."""
    keywords = []
    for root in document.getElementsByTagNameNS(RDF, "RDF")[:1]:
        suggested = {each.casefold() for each in _items(root, SUGGESTED)}
        keywords += [each for each in _items(root, SUBJECT) if each.casefold() not in suggested]
    return keywords


def add_keywords(sidecar: Path, keywords: Sequence[str], embedded: Sequence[str] = ()) -> None:
    """Add those that it lacks. A sidecar that is not understood is refused, and left as it is.

    Programs read a sidecar's subjects in the place of those `embedded` in the photo, so a new list
    of subjects starts with these.
    """
    document = read_sidecar(sidecar) if sidecar.exists() else minidom.parseString(EMPTY)
    roots = document.getElementsByTagNameNS(RDF, "RDF")
    if not roots:
        raise InputError(f"{sidecar} is not an XMP file")
    root = roots[0]
    own = [] if _property(root, *SUBJECT) else _cleaned(embedded)
    # A suggestion that someone has since removed from the subjects does not come back.
    present = {each.casefold() for each in own + _items(root, SUBJECT) + _items(root, SUGGESTED)}
    new = [keyword for keyword in _cleaned(keywords) if keyword.casefold() not in present]
    if not new:
        return
    for name in (SUBJECT, SUGGESTED, *OTHER_LISTS):
        holder = _property(root, *name)
        if not holder and name in OTHER_LISTS:
            continue
        holder = holder or _new_list(document, root, name)
        lists = [child for child in _children(holder) if child.localName in ("Bag", "Seq")]
        if not lists:
            raise InputError(f"{sidecar} holds keywords that are not a list")
        for keyword in own + new if name == SUBJECT else new:
            _append(document, lists[0], "li").appendChild(document.createTextNode(keyword))
    target = sidecar.resolve()
    with replacing(target) as draft:
        draft.write_bytes(document.toxml("utf-8"))
        if target.exists():
            shutil.copymode(target, draft)


def read_sidecar(sidecar: Path) -> minidom.Document:
    """Parse a sidecar, or refuse it."""
    if not sidecar.is_file() or sidecar.stat().st_size > MAX_BYTES:
        raise InputError(f"{sidecar} is not a file of at most {MAX_BYTES >> 20} MiB")
    return parse_xmp(sidecar.read_bytes(), sidecar)


def parse_xmp(content: bytes, source: Path) -> minidom.Document:
    """Parse the XMP that is in a sidecar or in a photo."""
    try:
        return minidom.parseString(content)
    except (ExpatError, LookupError, ValueError) as error:  # the last two are about its encoding
        raise InputError(f"{source} is not valid XML: {error}") from None


def _cleaned(keywords: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(NOT_IN_XML.sub(" ", keyword) for keyword in keywords))


def _items(root: minidom.Element, name: tuple[str, str]) -> list[str]:
    holder = _property(root, *name)
    return [_text(item) for item in holder.getElementsByTagNameNS(RDF, "li")] if holder else []


def _children(element: minidom.Element) -> list[minidom.Element]:
    return [child for child in element.childNodes if isinstance(child, minidom.Element)]


def _text(element: minidom.Element) -> str:
    return "".join(child.data for child in element.childNodes if isinstance(child, minidom.Text))


def _property(root: minidom.Element, namespace: str, name: str) -> minidom.Element | None:
    """A property of the photo itself, and not of something that it mentions."""
    for description in _children(root):
        if description.hasAttributeNS(namespace, name):
            return description  # a single value, which the caller refuses
        for child in _children(description):
            if (child.namespaceURI, child.localName) == (namespace, name):
                return child
    return None


def _new_list(
    document: minidom.Document, root: minidom.Element, name: tuple[str, str]
) -> minidom.Element:
    # XMP wants all descriptions to be about the same thing.
    about = [each.getAttributeNS(RDF, "about") for each in _children(root)]
    description = _append(document, root, "Description")
    description.setAttributeNS(RDF, f"{root.prefix}:about", about[0] if about else "")
    namespace, local_name = name
    description.setAttribute(f"xmlns:{PREFIXES[name]}", namespace)
    holder = document.createElementNS(namespace, f"{PREFIXES[name]}:{local_name}")
    description.appendChild(holder)
    holder.appendChild(document.createElementNS(RDF, f"{root.prefix}:Bag"))
    return holder


def _append(document: minidom.Document, parent: minidom.Element, name: str) -> minidom.Element:
    """Add an RDF element to another, with the prefix that this file has for RDF."""
    child = document.createElementNS(RDF, f"{parent.prefix}:{name}")
    parent.appendChild(child)
    return child
