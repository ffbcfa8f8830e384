"""Telling the user how each listed class was understood."""

from collections.abc import Collection, Sequence

from pipeline.classes.class_list import ClassEntry
from pipeline.classes.senses import is_doubtful
from pipeline.engine.reporter import Reporter
from pipeline.zeroshot.matching import Match
from zsl.errors import quote_first_few


def report_matches(
    classes: Sequence[ClassEntry],
    matches: Sequence[Match],
    with_examples: Collection[str],
    reporter: Reporter,
) -> None:
    """Say which classes are matched and which are predicted, and warn of doubtful names."""
    matched = []
    predicted = []
    unrecognised = []
    doubtful = []
    for entry, match in zip(classes, matches, strict=True):
        if match.is_matched:
            matched.append(entry.label)
        elif entry.id not in with_examples:
            predicted.append(entry.label)
            if not match.senses and not len(match.rows.broader):
                unrecognised.append(entry.label)
        if is_doubtful(match.senses):
            doubtful.append(f"  {entry.label}: {match.senses[0].synset.definition}")
    if matched:
        reporter.info(
            f"classes matched to the backbone's own, so not zero-shot ({len(matched):,}): "
            f"{quote_first_few(matched)}"
        )
    if with_examples:
        reporter.info(f"classes with labelled examples, so not zero-shot: {len(with_examples):,}")
    if predicted:
        reporter.info(
            f"classes predicted from their names, so zero-shot ({len(predicted):,}): "
            f"{', '.join(predicted)}"
        )
    if unrecognised:
        reporter.warn(
            f"unknown names, which WordNet lacks ({len(unrecognised):,}): "
            f"{quote_first_few(unrecognised)}; their labels are only a guess, so check their "
            "spelling, or give --examples"
        )
    if doubtful:
        reporter.warn(
            "names with a doubtful sense, read as below; to choose another, run `tagvec resolve`, "
            "edit its column 'wordnet', and give that file as --classes"
        )
        for line in doubtful:
            reporter.warn(line)


def match_note(match: Match, has_examples: bool) -> str:
    """One line about a class, for JSON and the contact sheet."""
    if match.is_matched:
        synset = match.senses[0].synset
        return f"matched to {synset.id}: {synset.definition}"
    return "learned from its name and examples" if has_examples else "predicted (zero-shot)"
