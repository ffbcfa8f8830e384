"""The commands `export` and `neighbours`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from embeddings.vectors.formats import WRITERS
from pipeline.cli.console import console_runner, echo_json
from pipeline.cli.parameters import (
    JsonFlag,
    StoreFlag,
    VectorsArgument,
)
from pipeline.results import JSON_VERSION, format_table, printable
from pipeline.vectors.opening import export_vectors, find_neighbours


def export(
    vectors: VectorsArgument,
    *,
    format: Annotated[str, Option(help=f"{', '.join(WRITERS)}.")],
    out: Annotated[Path, Option(help="The file to write.")],
    users: Annotated[
        Path | None, Option(help="Also write each word's number of users to this CSV file.")
    ] = None,
    machine: StoreFlag,
) -> None:
    """Write vectors in a format that other tools open."""
    export_vectors(console_runner(machine), vectors, format, out, users)


def neighbours(
    vectors: VectorsArgument,
    words: Annotated[list[str], Argument(help="Words, or phrases in quotes.")],
    *,
    top: Annotated[int, Option("--top", "-k", min=1, help="Neighbours per word.")] = 10,
    as_json: JsonFlag = False,
    machine: StoreFlag,
) -> None:
    """Show the words nearest to a word, by cosine."""
    found = find_neighbours(console_runner(machine), vectors, words, top)
    if as_json:
        lists = {}
        for query, nearest in found.items():
            lists[query] = [{"word": word, "cosine": cosine} for word, cosine in nearest]
        echo_json({"format_version": JSON_VERSION, "neighbours": lists})
        return
    rows = []
    for query, nearest in found.items():
        rows += [[printable(query), printable(word), f"{cosine:.3f}"] for word, cosine in nearest]
    echo(format_table(rows))
