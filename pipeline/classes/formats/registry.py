"""Every format of class list, by the name that `--class-format` takes."""

from collections.abc import Callable
from pathlib import Path

from pipeline.classes.formats.documents import read_json, read_python, read_yaml
from pipeline.classes.formats.lines import read_oxford_pets, read_plain, read_scenes
from pipeline.classes.formats.numbered import read_id_name, read_name_id
from pipeline.classes.formats.pbtxt import read_pbtxt
from pipeline.classes.formats.rows import Row
from pipeline.classes.formats.table import read_table

LINE_READERS: dict[str, Callable[[Path], list[Row]]] = {
    "plain": read_plain,
    "id-name": read_id_name,
    "name-id": read_name_id,
    "scenes": read_scenes,
    "oxford-pets": read_oxford_pets,
    "pbtxt": read_pbtxt,
}
# These also take the user's choice among several lists or columns.
KEY_READERS: dict[str, Callable[[Path, str | None], list[Row]]] = {
    "table": read_table,
    "json": read_json,
    "yaml": read_yaml,
    "python": read_python,
}
FORMATS = (*LINE_READERS, *KEY_READERS)
# These leave the format to be guessed. The last two settle whether CamelCase is split.
AUTO = "auto"
CAMEL_CASE = "camel-case"
AS_WRITTEN = "as-written"
CHOICES = (AUTO, *FORMATS, CAMEL_CASE, AS_WRITTEN)
