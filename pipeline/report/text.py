"""Results as plain text, which reads the same on a terminal and in a log."""

from itertools import groupby
from typing import Any

from pipeline.report.diff import diff_tables
from pipeline.report.files import GENERALISED
from pipeline.report.results import Source
from pipeline.results import format_table, printable
from pipeline.zeroshot.benchmarks import PROXY_NOTE

MAX_COLUMNS = 4  # more go down the page


def score_tables(summary: list[dict[str, Any]]) -> str:
    """Format a run's scores: a table per data set, and another if it has generalised scores."""
    tables = []
    for dataset, group in groupby(summary, key=lambda row: row["dataset"]):
        rows = list(group)
        marks = dict.fromkeys(row["off_protocol"] for row in rows if "off_protocol" in row)
        if rows[0].get("proxy"):
            marks[PROXY_NOTE] = None
        tables.append("\n".join([_title(dataset, rows), _top1_table(rows), *marks]))
        generalised = [row for row in rows if "generalised" in row]
        if generalised:
            tables.append(f"{dataset}: among all classes\n{_generalised_table(generalised)}")
    return "\n\n".join(tables)


def score_summary(scores: dict[str, Any]) -> str:
    """Format the scores of one model on one split, as `evaluate` prints them."""
    return format_table(score_rows(scores))


def score_rows(scores: dict[str, Any]) -> list[list[str]]:
    """The lines of `score_summary`, each as a name and a value."""
    runs = len(scores["top1_runs"])
    model = scores["model"]
    if runs > 1:
        model += f" (mean ± deviation over {runs} seeds)"
    settings = []
    for name, value in scores["chosen"].items():
        settings.append(
            f"{name} {value:g}" if isinstance(value, int | float) else f"{name} {value}"
        )
    chosen = ", ".join(settings) or "nothing"
    samples = "classifier rows" if scores.get("proxy") else "images"
    tested = f"{scores['unseen_classes']:,} unseen classes, {scores['test_images']:,} {samples}"
    rows = [
        ["model", model],
        ["top-1", f"{_figure(scores, 'top1', with_deviation=runs > 1)} % per class"],
        ["top-5", f"{_figure(scores, 'top5', with_deviation=runs > 1)} % per class"],
        ["tested", tested],
        ["chosen", f"{chosen} ({scores['validation_top1']:.1f} % on held-out seen classes)"],
    ]
    if "fitted_on" in scores:
        rows.append(["fitted on", f"the seen classes' {scores['fitted_on']}"])
    generalised = scores["generalised"]
    if generalised:
        figures = ", ".join(f"{key} {generalised[key]:.1f}" for key in GENERALISED)
        uncalibrated = generalised["uncalibrated"]["harmonic"]
        rows.append(["among all", f"{figures} (harmonic {uncalibrated:.1f} without calibration)"])
    if scores["errors"]:
        rows += _error_rows(scores["errors"])
    if scores.get("proxy"):
        rows.append(["note", PROXY_NOTE])
    if "off_protocol" in scores:
        rows.append(["note", scores["off_protocol"]])
    return rows


def diff_text(diff: dict[str, Any]) -> str:
    """Format a comparison, as `diff` prints it."""
    parts = []
    for table in diff_tables(diff):
        rows = [table.header, *table.rows] if table.header else table.rows
        text = format_table([[printable(cell) for cell in row] for row in rows])
        parts.append(f"{table.title}\n{text}" if table.title else text)
    return "\n\n".join(parts)


def _title(dataset: str, rows: list[dict[str, Any]]) -> str:
    title = f"{dataset}: per-class top-1 % on unseen classes (top-5 in brackets)"
    splits = rows[0]["splits"]
    runs = max(row["runs"] for row in rows)
    if splits > 1:
        return f"{title}, ± over {splits} splits"
    if runs > 1:
        return f"{title}, ± over {runs} seeds"
    return title


def _top1_table(rows: list[dict[str, Any]]) -> str:
    """A row per model and a column per set of prototypes, or the reverse if that is too wide."""
    several_recipes = len({row["recipe"] for row in rows} - {None}) > 1
    columns: dict[str, dict[str, str]] = {}
    for row in rows:
        heading = str(Source(row["corpus"], row["embedding"]))
        if several_recipes and row["recipe"]:
            heading += f" {row['recipe']}"
        top1 = _figure(row, "top1", with_deviation=row["splits"] > 1 or row["runs"] > 1)
        column = columns.setdefault(heading, {})
        column[row["model"]] = f"{top1} ({row['top5']:.1f})"
    models = dict.fromkeys(row["model"] for row in rows)
    table = [["model", *columns]]
    for model in models:
        cells = [column.get(model, "") for column in columns.values()]
        table.append([model, *cells])
    if len(columns) > max(MAX_COLUMNS, len(models)):
        return format_table(list(zip(*table, strict=True)))
    return format_table(table)


def _generalised_table(rows: list[dict[str, Any]]) -> str:
    table = [["", *GENERALISED]]
    for row in rows:
        parts = [str(Source(row["corpus"], row["embedding"])), row["recipe"], row["model"]]
        label = " ".join(part for part in parts if part)
        figures = [f"{row['generalised'][key]:.1f}" for key in GENERALISED]
        table.append([label, *figures])
    return format_table(table)


def _error_rows(errors: dict[str, Any]) -> list[list[str]]:
    shares = [
        f"{share:.0f} % at {distance}"
        for distance, share in errors["by_distance"].items()
        if share >= 1
    ]
    correlations = [
        f"{factor} {value:+.2f}"
        for factor, value in errors["correlations"].items()
        if value is not None
    ]
    return [["WordNet links", ", ".join(shares)], ["correlations", ", ".join(correlations)]]


def _figure(scores: dict[str, Any], key: str, with_deviation: bool) -> str:
    text = f"{scores[key]:4.1f}"
    if with_deviation:
        deviation = scores[f"{key}_std"]
        text += f" ±{deviation:.1f}"
    return text
