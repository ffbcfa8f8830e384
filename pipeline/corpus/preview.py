"""Showing how a corpus's files were understood."""

from pipeline.corpus.sample import first_records
from pipeline.corpus.schema import Record
from pipeline.store.artifact import Artifact

RECORDS_SHOWN = 3
CHARACTERS_SHOWN = 60  # of a title, and of a record's tags


def preview_corpus(corpus: Artifact) -> list[str]:
    """Lines that name the format taken and show the first records, without owners or ids."""
    facts = corpus.manifest.facts
    heading = f"read as {', '.join(facts.get('sources', [])) or 'a corpus'}"
    if facts.get("rows of tags"):
        heading += f", {facts['rows of tags']:,} rows of tags joined by photo"
    # A generator, so that a remote store fetches only the files that are read.
    names = [name for name in corpus.manifest.files if name.endswith(".parquet")]
    files = (corpus.files(name)[0] for name in names)
    return [heading, *map(_describe, first_records(files, RECORDS_SHOWN))]


def _describe(record: Record) -> str:
    fields = []
    if record.title:
        fields.append(f"title: {_shortened(record.title)}")
    if record.tags:
        fields.append(f"tags: {_shortened(', '.join(record.tags))}")
    return "  " + "   ".join(fields)


def _shortened(text: str) -> str:
    """The start of a text on one line, without characters that would control a terminal."""
    start = "".join(each if each.isprintable() else " " for each in text[:CHARACTERS_SHOWN])
    return f"{start}..." if len(text) > CHARACTERS_SHOWN else start
