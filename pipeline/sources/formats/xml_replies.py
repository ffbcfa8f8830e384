"""Saved replies of Flickr's API in its default format, XML."""

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa

from pipeline.errors import InputError
from pipeline.sources.base import Reading
from pipeline.sources.formats.json_files import reply_rows, whole_file
from pipeline.sources.formats.tables import tables_of


def read_xml_reply(reading: Reading) -> Iterator[pa.Table]:
    try:
        root = ElementTree.fromstring(whole_file(reading).strip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{reading.path} is not readable XML: {error}") from None
    reply: dict[str, Any] = {"stat": root.get("stat")}
    if (failure := root.find("err")) is not None:
        reply |= {"code": failure.get("code"), "message": failure.get("msg")}
    if (photos := root.find("photos")) is not None:
        reply["photos"] = {"photo": [photo.attrib for photo in photos]}
    return tables_of(reply_rows(reply, "line 1", reading), reading)
