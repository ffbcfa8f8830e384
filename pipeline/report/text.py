"""Results as plain text, which reads the same on a terminal and in a log."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from pipeline.report.results import Results, Source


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
        body = [[model, *(column[model] for column in columns.values())] for model in models]
        splits, runs = rows[0]["splits"], max(row["runs"] for row in rows)
        spread = f"{splits} splits" if splits > 1 else f"{runs} seeds" if runs > 1 else ""
        title = f"{dataset}: per-class top-1 % on unseen classes (top-5 in brackets)"
        title += f", ± over {spread}" * bool(spread)
        tables.append(f"{title}\n{aligned([['model', *columns], *body])}")
    return "\n\n".join(tables)


def score_summary(scores: dict[str, Any]) -> str:
    runs = len(scores["top1_runs"])
    chosen = ", ".join(f"{name} {value:g}" for name, value in scores["chosen"].items())
    tested = f"{scores['unseen_classes']:,} unseen classes, {scores['test_images']:,} images"
    return aligned(
        [
            ["model", scores["model"] + f" (mean ± deviation over {runs} seeds)" * (runs > 1)],
            ["top-1", f"{_figure(scores, 'top1', runs > 1)} % per class"],
            ["top-5", f"{_figure(scores, 'top5', runs > 1)} % per class"],
            ["tested", tested],
            ["chosen", f"{chosen} ({scores['validation_top1']:.1f} % on held-out seen classes)"],
        ]
    )


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(lines)


def _figure(scores: dict[str, Any], key: str, varies: bool) -> str:
    return f"{scores[key]:4.1f}" + f" ±{scores[f'{key}_std']:.1f}" * varies
