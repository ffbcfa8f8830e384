"""Write the reference for commands and config keys from the code: python docs/generate.py."""

import json
import re
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer import Context
from typer.main import get_command

from pipeline.cli import make_app
from pipeline.workflows.config import Config

REFERENCE = Path(__file__).parent / "reference"
KEY_TABLE = re.compile(r"(<!-- keys: (?P<table>.+?) -->\n).*?(<!-- end of keys -->)", re.DOTALL)
INTRODUCTION = """\
# Commands

<!-- Written by docs/generate.py. To change this page, change the help in the code. -->

`tagvec COMMAND --help` prints the same help as this page, and `tagvec --version` the version.
Results go to stdout, and progress and warnings to stderr. Exit code 0 means that the work is
complete."""


def commands_page() -> str:
    """A list of the commands, followed by a section for each."""
    group: Any = get_command(make_app())
    summaries = []
    sections = []
    for name, command in group.commands.items():
        summaries.append([f"[`{name}`](#{name})", command.help.split("\n\n")[0]])
        sections.append(command_section(name, command))
    overview = markdown_table(["Command", "What it does"], summaries)
    return "\n\n".join([INTRODUCTION, overview, *sections]) + "\n"


def command_section(name: str, command: Any) -> str:
    """One command's usage line, and its arguments and flags."""
    context = Context(command)
    usage = " ".join(["tagvec", name, *command.collect_usage_pieces(context)])
    rows = []
    for parameter in command.params:
        if record := parameter.get_help_record(context):
            spelling, meaning = record
            rows.append([f"`{spelling}`", meaning])
    table = markdown_table(["Argument or flag", "Meaning"], rows)
    return f"## {name}\n\n{command.help}\n\n```text\n{usage}\n```\n\n{table}"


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
    return {REFERENCE / "commands.md": commands_page(), REFERENCE / "config.md": config_page()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
