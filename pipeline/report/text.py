"""Results as plain text, which reads the same on a terminal and in a log."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from pipeline.report.files import GENERALISED
from pipeline.report.results import Results, Source

MAX_COLUMNS = 4  # more go down the page


def score_tables(results: Results) -> str:
    """One table per data set, with a row per model and a column per set of prototypes."""
    tables = []
    for dataset, group in groupby(results.summary(), key=lambda row: row["dataset"]):
        rows = list(group)
        several_recipes = len({row["recipe"] for row in rows} - {None}) > 1
        columns: dict[str, dict[str, str]] = {}
        for row in rows:
            heading = str(Source(row["corpus"], row["embedding"]))
            if several_recipes and row["recipe"]:
                heading += f" {row['recipe']}"
            varies = row["splits"] > 1 or row["runs"] > 1
            cell = f"{_figure(row, 'top1', varies)} ({row['top5']:.1f})"
            columns.setdefault(heading, {})[row["model"]] = cell
        models = dict.fromkeys(row["model"] for row in rows)
        body = [
            [model, *(column.get(model, "") for column in columns.values())] for model in models
        ]
        splits, runs = rows[0]["splits"], max(row["runs"] for row in rows)
        spread = f"{splits} splits" if splits > 1 else f"{runs} seeds" if runs > 1 else ""
        title = f"{dataset}: per-class top-1 % on unseen classes (top-5 in brackets)"
        title += f", ± over {spread}" * bool(spread)
        table = [["model", *columns], *body]
        if len(columns) > max(MAX_COLUMNS, len(models)):
            table = [list(column) for column in zip(*table, strict=True)]
        tables.append(f"{title}\n{aligned(table)}")
        if both := [row for row in rows if "generalised" in row]:
            body = [[_place(row), *_generalised(row["generalised"])] for row in both]
            tables.append(f"{dataset}: among all classes\n{aligned([['', *GENERALISED], *body])}")
    return "\n\n".join(tables)


def score_summary(scores: dict[str, Any]) -> str:
    runs = len(scores["top1_runs"])
    chosen = ", ".join(f"{name} {value:g}" for name, value in scores["chosen"].items())
    tested = f"{scores['unseen_classes']:,} unseen classes, {scores['test_images']:,} images"
    rows = [
        ["model", scores["model"] + f" (mean ± deviation over {runs} seeds)" * (runs > 1)],
        ["top-1", f"{_figure(scores, 'top1', runs > 1)} % per class"],
        ["top-5", f"{_figure(scores, 'top5', runs > 1)} % per class"],
        ["tested", tested],
        ["chosen", f"{chosen} ({scores['validation_top1']:.1f} % on held-out seen classes)"],
    ]
    if both := scores["generalised"]:
        figures = ", ".join(map(" ".join, zip(GENERALISED, _generalised(both), strict=True)))
        plain = both["uncalibrated"]["harmonic"]
        rows.append(["among all", f"{figures} (harmonic {plain:.1f} without calibration)"])
    if errors := scores["errors"]:
        shares = (
            f"{share:.0f} % at {d}" for d, share in errors["by_distance"].items() if share >= 1
        )
        factors = (f"{key} {r:+.2f}" for key, r in errors["correlations"].items() if r is not None)
        rows += [["WordNet links", ", ".join(shares)], ["correlations", ", ".join(factors)]]
    return aligned(rows)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(lines)


def _place(row: dict[str, Any]) -> str:
    words = [str(Source(row["corpus"], row["embedding"])), row["recipe"], row["model"]]
    return " ".join(filter(None, words))


def _generalised(figures: dict[str, float]) -> list[str]:
    return [f"{figures[key]:.1f}" for key in GENERALISED]


def _figure(scores: dict[str, Any], key: str, varies: bool) -> str:
    return f"{scores[key]:4.1f}" + f" ±{scores[f'{key}_std']:.1f}" * varies
