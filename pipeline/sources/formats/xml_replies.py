"""Saved replies of Flickr's API in its default format, XML."""

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa

from pipeline.errors import InputError
from pipeline.sources.base import Reading
from pipeline.sources.formats.json_files import read_document, reply_rows
from pipeline.sources.formats.tables import rows_to_tables


def read_xml_reply(reading: Reading) -> Iterator[pa.Table]:
    """Read one XML reply, by giving it the shape of a JSON reply."""
    try:
        root = ElementTree.fromstring(read_document(reading).strip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{reading.path} is not readable XML: {error}") from None
    reply: dict[str, Any] = {"stat": root.get("stat")}
    failure = root.find("err")
    if failure is not None:
        reply |= {"code": failure.get("code"), "message": failure.get("msg")}
    photos = root.find("photos")
    if photos is not None:
        reply["photos"] = {"photo": [photo.attrib for photo in photos]}
    return rows_to_tables(reply_rows(reply, "line 1", reading), reading)
