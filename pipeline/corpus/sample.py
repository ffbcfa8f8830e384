"""The first records of a corpus: showing them, and the signs that their files were misread."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pyarrow.parquet as pq

from pipeline.corpus.schema import Record
from pipeline.corpus.words import tag_words, title_words
from pipeline.store.artifact import Artifact

RECORDS_CHECKED = 500
MAX_USES_OF_AN_ID = 10  # a picture's name stands beside each of its captions
# Five digits, or letters between digits. Words such as `nikond700` have neither.
LIKE_AN_ID = re.compile(r"(?:\D*\d){5}|(?=.{8}).*\d\D+\d")

NO_PAIRS = (
    "none of the first records has two words, so they give no pairs; for one tag per row give "
    "`columns` id=NAME `columns` tag=NAME, and for a file per photo `format` tag-files"
)
IDS_AS_WORDS = (
    "most of the first records hold a rare word that looks like a file name or an id; name the "
    "text's column with `columns` title=NAME, or give `format` id-tags if each line starts with one"
)
RECORDS_SHOWN = 3
CHARACTERS_SHOWN = 60  # of a title, and of a record's tags


def first_records(files: Iterable[Path], count: int) -> list[Record]:
    """The first `count` records that have a title or tags."""
    records = []
    for path in files:
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(RECORDS_CHECKED):
                for row in batch.to_pylist():
                    if row["title"] or row["tags"]:
                        records.append(Record(**row))
                    if len(records) == count:
                        return records
    return records


def misreading_signs(files: Iterable[Path]) -> list[str]:
    """A warning for each way in which a corpus's first records are implausible."""
    photos = [_words(record) for record in first_records(files, RECORDS_CHECKED)]
    uses: Counter[str] = Counter()
    for words in photos:
        uses.update(words)
    ids = {word for word in uses if uses[word] <= MAX_USES_OF_AN_ID and LIKE_AN_ID.match(word)}

    signs = []
    if photos and all(len(words) < 2 for words in photos):
        signs.append(NO_PAIRS)
    if sum(1 for words in photos if words & ids) * 2 > len(photos):
        signs.append(IDS_AS_WORDS)
    return signs


def _words(record: Record) -> set[str]:
    words = set(title_words(record.title or ""))
    for tag in record.tags:
        words.update(tag_words(tag))
    return words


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
