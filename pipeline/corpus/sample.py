"""The first records of a corpus, and the signs in them that its files were misread."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pyarrow.parquet as pq

from pipeline.corpus.schema import Record
from pipeline.corpus.words import tag_words, title_words

RECORDS_CHECKED = 500
MAX_USES_OF_AN_ID = 10  # a picture's name stands beside each of its captions
# Five digits, or letters between digits. Words such as `nikond700` have neither.
LIKE_AN_ID = re.compile(r"(?:\D*\d){5}|(?=.{8}).*\d\D+\d")

NO_PAIRS = (
    "none of the first records has two words, so they give no pairs; for one tag per row give "
    "--column id=NAME --column tag=NAME, and for a file per photo --format tag-files"
)
IDS_AS_WORDS = (
    "most of the first records hold a rare word that looks like a file name or an id; name the "
    "text's column with --column title=NAME, or give --format id-tags if each line starts with one"
)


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
