"""The tables for a paper, as plain text that `latex` and `markdown` then escape and lay out."""

import math
from dataclasses import dataclass

from pipeline.report.statistics import paired_p_value
from pipeline.report.tables import Entry, Section
from pipeline.results import printable
from pipeline.zeroshot.benchmarks import PROXY_NOTE

SIGNIFICANCE = 0.05
CLASSES_AT_EACH_END = 5
MISSING = "–"
TEST = "two-sided paired permutation test over classes"
GENERALISED_COLUMNS = {"Seen": "seen", "Unseen": "unseen", "H": "harmonic"}


@dataclass(frozen=True)
class Table:
    """A table's text. Its first `text_columns` columns hold names, and the others figures."""

    title: str  # for a list of tables
    caption: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int
    bold: tuple[int, int] | None = None  # a row and a column


def paper_tables(sections: list[Section], notes: list[str]) -> list[Table]:
    """For each data set, a table of its scores, and one of its easiest and hardest classes."""
    tables = []
    for section in sections:
        if section.entries:
            highest = max(section.entries, key=lambda entry: entry.top1.mean)
            warnings = _warnings(section) + notes
            tables.append(_scores_table(section, highest, warnings))
            tables.append(_classes_table(section, highest, warnings))
    return tables


def one_line(text: str) -> str:
    """The text with single spaces for any white space, and other control characters spelled out."""
    return printable(" ".join(text.split()))


def _scores_table(section: Section, highest: Entry, warnings: list[str]) -> Table:
    entries = section.entries
    names, shared = _name_columns(entries)
    figures = _figure_columns(entries)
    is_bold, verdict = _verdict(entries, highest)
    caption = [
        f"Zero-shot accuracy on {section.name}, in percent, averaged over {_tested(entries)}.",
        *shared,
        "The 95% interval is that of top-1, from a bootstrap over the classes.",
        *verdict,
    ]
    if "H" in figures:
        caption.append(
            "Seen and Unseen are top-1 among all classes, after calibration, and H is their "
            "harmonic mean."
        )
    columns = names | figures
    return Table(
        title=f"Zero-shot accuracy on {section.name}",
        caption=" ".join([*caption, *warnings]),
        header=list(columns),
        rows=[list(row) for row in zip(*columns.values(), strict=True)],
        text_columns=len(names),
        bold=(entries.index(highest), list(columns).index("Top-1")) if is_bold else None,
    )


def _name_columns(entries: list[Entry]) -> tuple[dict[str, list[str]], list[str]]:
    """The columns that tell the rows apart, and a sentence for each name that all rows share."""
    candidates = {
        "Embedding": [entry.vectors for entry in entries],
        "Recipe": [_shown(entry.recipe or MISSING) for entry in entries],
    }
    columns = {}
    shared = []
    for heading, names in candidates.items():
        if len(set(names)) > 1:
            columns[heading] = names
        elif names[0] != MISSING:
            shared.append(f"{heading}: {names[0]}.")
    columns["Model"] = [_shown(entry.model) for entry in entries]
    return columns, shared


def _figure_columns(entries: list[Entry]) -> dict[str, list[str]]:
    columns = {}
    if len({len(entry.splits) for entry in entries}) > 1:  # a model failed on some splits
        columns["Splits"] = [str(len(entry.splits)) for entry in entries]
    columns["Top-1"] = [_figure(entry.top1.mean) for entry in entries]
    columns["95% interval"] = [f"{entry.top1.low:.1f}–{entry.top1.high:.1f}" for entry in entries]
    columns["Top-5"] = [_figure(entry.mean("top5")) for entry in entries]
    if any(entry.mean("generalised", "harmonic") is not None for entry in entries):
        for heading, key in GENERALISED_COLUMNS.items():
            columns[heading] = [_figure(entry.mean("generalised", key)) for entry in entries]
    return columns


def _tested(entries: list[Entry]) -> str:
    """What the figures are means of, such as `50 unseen classes`."""
    by_class = max((entry.by_class for entry in entries), key=len)
    classes = len({class_id for split in by_class for class_id in split})
    if len(by_class) > 1:
        return f"unseen classes and then over {len(by_class)} splits ({classes:,} classes in all)"
    return f"{classes:,} unseen classes"


def _verdict(entries: list[Entry], highest: Entry) -> tuple[bool, list[str]]:
    """Whether the highest top-1 is bold, and the caption's sentence on that, if it needs one.

    The one claim is that it beats every other row, so every test must agree. More rows make that
    harder and not easier, so the level needs no correction for their number.
    """
    others = [entry for entry in entries if entry is not highest]
    if not others:
        return False, []
    if any(_test_set(entry) != _test_set(highest) for entry in others):
        return False, ["Nothing is bold, since the rows differ in their splits or classes."]
    p_values = [paired_p_value(highest.by_class, entry.by_class) for entry in others]
    largest = max(p_values)
    if largest < SIGNIFICANCE:
        return True, [
            f"Bold marks the top-1 that is higher than every other at the {SIGNIFICANCE:.0%} "
            f"level ({TEST}, largest p = {_p_value(largest)})."
        ]
    return False, [
        f"Nothing is bold, since the highest top-1 cannot be told from "
        f"{sum(p >= SIGNIFICANCE for p in p_values)} of the other rows at the {SIGNIFICANCE:.0%} "
        f"level ({TEST}, largest p = {_p_value(largest)})."
    ]


def _test_set(entry: Entry) -> list[tuple[str, set[str]]]:
    return [(split["split"], set(split["per_class_top1"])) for split in entry.splits]


def _warnings(section: Section) -> list[str]:
    """What a reader must know before quoting any figure of this data set."""
    entries = section.entries
    warnings = list(dict.fromkeys(entry.off_protocol for entry in entries if entry.off_protocol))
    known = max(split["unseen_known_to_backbone"] or 0 for each in entries for split in each.splits)
    if any(entry.is_proxy for entry in entries):
        warnings.append(PROXY_NOTE)
    elif known:
        warnings.append(f"The backbone was probably trained on {known} of the unseen classes.")
    return warnings


def _classes_table(section: Section, entry: Entry, warnings: list[str]) -> Table:
    classes = entry.classes()[::-1]
    which = "each unseen class"
    if len(classes) > 2 * CLASSES_AT_EACH_END:
        classes = classes[:CLASSES_AT_EACH_END] + classes[-CLASSES_AT_EACH_END:]
        which = f"the {CLASSES_AT_EACH_END} easiest and {CLASSES_AT_EACH_END} hardest classes"
    rows = []
    for each in classes:
        taken_for = each.taken_for[0][0] if each.taken_for else MISSING
        rows.append([each.name, taken_for, _figure(each.top1)])
    label = ", ".join(_shown(part) for part in (entry.vectors, entry.recipe, entry.model) if part)
    caption = f"Top-1 in percent of {which} of {section.name}, for the highest row ({label})."
    return Table(
        title=f"Classes of {section.name}",
        caption=" ".join([caption, *warnings]),
        header=["Class", "Most taken for", "Top-1"],
        rows=rows,
        text_columns=2,
    )


def _shown(name: str) -> str:
    """A class that a script or a notebook defines goes by its bare name."""
    return name.removeprefix("__main__:")


def _figure(value: float | None) -> str:
    return MISSING if value is None else f"{value:.1f}"


def _p_value(p: float) -> str:
    """Rounded up, so that it never looks smaller than it is, or zero."""
    return f"{math.ceil(p * 10_000) / 10_000:g}"
