"""Write the reference and the types of Python's keywords from the code: python docs/generate.py."""

import json
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer import Context
from typer.main import get_command

from pipeline.cli import make_app
from pipeline.workflows.config import Config
from tagvec import keywords

REFERENCE = Path(__file__).parent / "reference"
KEY_TABLE = re.compile(r"(<!-- keys: (?P<table>.+?) -->\n).*?(<!-- end of keys -->)", re.DOTALL)
# The types of the keywords that take more in Python than their flags do.
PYTHON_TYPES = {
    "columns": "Mapping[str, str]",
    "crops": "int",
    "glove_python": "Location | None",
    "memory": "int | str",
    "model": "ModelLike | None",
    "plugin": "Sequence[ModelLike | RecipeLike]",
    "recipe": "RecipeLike | None",
    "start_from": "VectorsLike | None",
    "store": "Location | None",
    "to": "Location | None",
}
STUB_START = """\
# Written by docs/generate.py from the options of the commands.

from collections.abc import Mapping, Sequence
from typing import TypedDict

from tagvec.kinds import Location, ModelLike, RecipeLike, VectorsLike
"""
MIN_COMMANDS_TO_SHARE = 3
INTRODUCTION = """\
# Commands

<!-- Written by docs/generate.py. To change this page, change the help in the code. -->

`tagvec COMMAND --help` prints the same help as this page, and `tagvec --version` the version.
Results go to stdout, and progress and warnings to stderr. Exit code 0 means that the work is
complete."""


def commands_page() -> str:
    """A section for each command. What several commands take is explained once, before them."""
    group: Any = get_command(make_app())
    uses = Counter(row for command in group.commands.values() for row in flags_of(command))
    shared = [row for row, count in uses.items() if count >= MIN_COMMANDS_TO_SHARE]
    table = markdown_table(["Flag", "Meaning"], [list(row) for row in shared])
    sections = [INTRODUCTION, f"## Shared flags\n\n{table}"]
    explained: dict[tuple[str, str], str] = {}
    for name, command in group.commands.items():
        sections.append(command_section(name, command, shared, explained))
    return "\n\n".join(sections) + "\n"


def flags_of(command: Any) -> list[tuple[str, str]]:
    """How each argument or flag is spelled, and what it means."""
    records = (parameter.get_help_record(Context(command)) for parameter in command.params)
    return [(f"`{record[0]}`", record[1]) for record in records if record]


def command_section(
    name: str, command: Any, shared: list[tuple[str, str]], explained: dict[tuple[str, str], str]
) -> str:
    """One command's arguments and flags. `explained` notes the command that explains each."""
    own = []
    elsewhere = defaultdict(list)
    for row in flags_of(command):
        flag = row[0].strip("`").split(" <")[0].split()[0].rstrip(",")
        if row in shared:
            elsewhere["[shared flags](#shared-flags)"].append(f"`{flag}`")
        elif explained.setdefault(row, name) != name:
            elsewhere[f"as for [{explained[row]}](#{explained[row]})"].append(f"`{flag}`")
        else:
            own.append(list(row))
    parts = [f"## {name}", command.help]
    if own:
        parts.append(markdown_table(["Argument or flag", "Meaning"], own))
    if elsewhere:
        others = (f"{', '.join(flags)} ({place})" for place, flags in elsewhere.items())
        parts.append(f"Also: {'; '.join(others)}.")
    return "\n\n".join(parts)


def keywords_stub() -> str:
    """The keywords of each Python function, as classes that a type checker reads."""
    classes = []
    for name, accepted in vars(keywords).items():
        if name.endswith("Keywords"):
            lines = [f"class {name}(TypedDict, total=False):"]
            for keyword, annotation in accepted.__annotations__.items():
                lines.append(f"    {keyword}: {PYTHON_TYPES.get(keyword) or type_name(annotation)}")
            classes.append("\n".join(lines) + "\n")
    return "\n".join([STUB_START, *classes])


def type_name(annotation: Any) -> str:
    """How a plain or an optional type is written."""
    if get_origin(annotation) is Annotated:
        return type_name(get_args(annotation)[0])
    if get_args(annotation):
        return " | ".join(map(type_name, get_args(annotation)))
    return {Path: "Location", type(None): "None"}.get(annotation, annotation.__name__)


def config_tables() -> dict[str, dict[str, FieldInfo]]:
    """The keys of the top level and of each table of a config."""
    tables: dict[str, dict[str, FieldInfo]] = {"top level": {}}
    for name, field in Config.model_fields.items():
        kind = field.annotation
        if get_origin(kind) is dict:  # tables that the user names, such as [corpora.NAME]
            kind = get_args(kind)[1]
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            tables[name] = kind.model_fields
        else:
            tables["top level"][name] = field
    return tables


def key_table(fields: dict[str, FieldInfo]) -> str:
    """A row for each key, with its default as it would be written in TOML."""
    rows = []
    for name, field in fields.items():
        default = field.get_default(call_default_factory=True)
        shown = "" if default is None else f"`{json.dumps(default)}`"
        rows.append([f"`{name}`", shown, field.description or ""])
    return markdown_table(["Key", "Default", "Meaning"], rows)


def config_page() -> str:
    """The config page as it stands, with fresh tables between its markers."""
    tables = config_tables()

    def refill(match: re.Match[str]) -> str:
        return f"{match[1]}\n{key_table(tables[match['table']])}\n\n{match[3]}"

    return KEY_TABLE.sub(refill, (REFERENCE / "config.md").read_text("utf-8"))


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    """A table whose cells may hold line breaks and vertical bars."""
    lines = []
    for row in [header, ["---"] * len(header), *rows]:
        cells = [" ".join(cell.split()).replace("|", r"\|") for cell in row]
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


def pages() -> dict[Path, str]:
    """What each generated page should hold."""
    return {
        REFERENCE / "commands.md": commands_page(),
        REFERENCE / "config.md": config_page(),
        REFERENCE.parent.parent / "tagvec/keywords.pyi": keywords_stub(),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
