"""The result of `tagvec diff` in words and tables, for the terminal and for the report's page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

WORDS_SHOWN = 20

Diff = dict[str, Any]


@dataclass(frozen=True)
class Table:
    """Rows of text under a title. If there is a header, it names the columns."""

    title: str
    header: list[str]
    rows: list[list[str]]


def diff_notes(diff: Diff) -> list[str]:
    """Say what a reader must know before trusting the figures."""
    a = diff["a"]
    b = diff["b"]
    notes = []
    if a["dimensions"] != b["dimensions"]:
        notes.append(
            f"the two lie in different spaces, of {a['dimensions']} and {b['dimensions']} "
            "dimensions, so there is no cosine between them"
        )
    elif diff["compared"] and diff["mean_cosine"] is None:
        notes.append("the prototypes differ in dimensions, so there is no cosine between them")
    elif diff["same_space"] is False:
        notes.append(
            "the two lie in different spaces, so cosines between them say little, and a "
            "classifier that was fitted on one will not work on the other"
        )
    if not diff["compared"]:
        notes.append("the two have no class or word in common")
    elif diff["classes"] and diff["compared"] == "words":
        notes.append("no class has a prototype on both sides, so words are compared")
    if a["recipe"] != b["recipe"]:
        notes.append(f"the prototypes have different recipes: {a['recipe']} and {b['recipe']}")
    if not any(row["difference"] for row in diff["scores"]):
        notes.append("to score both on the same classes, with intervals, give diff `features`")
    return notes


def diff_tables(diff: Diff) -> list[Table]:
    """The overview, the scores and what moved most. A table without rows is left out."""
    tables = [_overview(diff), _scores(diff), _moved(diff)]
    return [table for table in tables if table.rows]


def _overview(diff: Diff) -> Table:
    rows = [["before", diff["a"]["location"]], ["after", diff["b"]["location"]]]
    if diff["compared"]:
        over = f"over {diff[diff['compared']]['shared']:,} {diff['compared']}"
        if diff["mean_cosine"] is not None:
            rows.append(["mean cosine", f"{diff['mean_cosine']:.3f} {over}"])
        rows.append(["mean correlation", f"{diff['mean_correlation']:.3f} {over}"])
    for kind in ("words", "classes"):
        counts = diff[kind]
        if not counts:
            continue
        rows.append([kind, f"{counts['a']:,} before, {counts['b']:,} after"])
        for change, side in (("gained", "b"), ("lost", "a")):
            total = counts[side] - counts["shared"]
            if total:
                rows.append([f"{kind} {change}", _first_few(counts[change], total)])
    return Table("", [], rows)


def _first_few(words: Sequence[str], total: int) -> str:
    more = ", ..." if total > WORDS_SHOWN else ""
    return f"{total:,}: {', '.join(words[:WORDS_SHOWN])}{more}"


def _scores(diff: Diff) -> Table:
    rows = []
    for row in diff["scores"]:
        dataset = row["dataset"] + (" (rows, a proxy)" if row["proxy"] else "")
        change = _figure(row["difference"], "+.1f") if row["difference"] else ""
        figures = [_figure(row["a"], ".1f"), _figure(row["b"], ".1f"), change]
        rows.append([dataset, row["model"], *figures])
    header = ["data set", "model", "before", "after", "change"]
    return Table("Per-class top-1 %, with 95% intervals", header, rows)


def _figure(figure: dict[str, Any], style: str) -> str:
    text = format(figure["mean"], style)
    if figure["low"] is None:
        return text
    return f"{text} ({figure['low']:{style}} to {figure['high']:{style}})"


def _moved(diff: Diff) -> Table:
    measure = diff["ranked_by"]
    rows = []
    for row in diff["moved"]:
        lead = [row["name"], f"{row[measure]:.3f}"]
        for kind in ("classes", "words"):
            for time in ("before", "after"):
                neighbours = row[f"neighbours_{time}"][kind]
                if neighbours:
                    rows.append([*lead, f"{kind} {time}", "; ".join(neighbours)])
                    lead = ["", ""]
        if lead[0]:
            rows.append([*lead, "", ""])
    return Table(f"The {diff['compared']} that moved most", ["name", measure, "nearest", ""], rows)
