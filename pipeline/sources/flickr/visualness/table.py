"""The table of visualness scores: `word, visualness, images, neutral`."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from embeddings.recipes.visualness import Visualness
from pipeline.corpus.words import joined
from pipeline.errors import InputError
from pipeline.files.columns import Columns
from pipeline.files.delimited import find_header, overflow, read_rows
from pipeline.files.spreadsheet import csv_text

COLUMNS = Columns(
    {
        "word": ("word", "words"),
        "visualness": ("visualness", "score"),
        "neutral": ("neutral",),
    }
)


class Score(NamedTuple):
    visualness: float | None  # None without any image
    images: int


def trusted(scores: Mapping[str, Score], min_images: int) -> Visualness:
    return Visualness(
        {
            word: round(score.visualness, 4)
            for word, score in sorted(scores.items())
            if score.visualness is not None and score.images >= min_images
        }
    )


def as_csv(scores: Mapping[str, Score], visualness: Visualness) -> str:
    """Most visual first."""
    rows = [
        (word, round(value, 4), score.images, "no" if word in visualness.measured else "yes")
        for (word, score), value in zip(scores.items(), visualness.of(scores).tolist(), strict=True)
    ]
    rows.sort(key=lambda row: (-row[1], row[0]))
    return csv_text([("word", "visualness", "images", "neutral"), *rows])


def read_visualness(path: Path) -> Visualness:
    header = find_header(path, COLUMNS)
    if header is None:
        raise InputError(f"{path} is empty")
    for column in ("word", "visualness"):
        COLUMNS.check(header.cells, [column], path)
    positions = COLUMNS.locate(header.cells)
    measured: dict[str, float] = {}
    for line, cells in read_rows(path, header.separator, header.line):
        if problem := overflow(header, cells):
            raise InputError(f"{path}, line {line}: {problem}")
        row = {name: cells[at] if at < len(cells) else "" for name, at in positions.items()}
        is_neutral = row.get("neutral", "").lower() in ("yes", "true", "1")
        if not is_neutral and cells[: len(header.cells)] != header.cells:
            word, place = joined(row["word"]), f"{path}, line {line}"
            score = _number(row["visualness"], place)
            if (
                word in ("total", "sum")
                and len(measured) > 1
                and math.isclose(score, sum(measured.values()), abs_tol=0.01)
            ):
                continue  # a spreadsheet's last row
            if measured.setdefault(word, score) != score:
                raise InputError(f"{place}: {word!r} already has the score {measured[word]:g}")
    if not measured:
        raise InputError(f"{path} has no word with a measured visualness")
    return Visualness(measured)


def _number(text: str, place: str) -> float:
    try:
        number = float(text.replace(",", ".").replace("−", "-"))  # scores never reach a thousand
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{place}: the visualness {text!r} is not a number")
    return number
