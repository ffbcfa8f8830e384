"""Which words `tagvec visualness` scores: those of a word list, or of classes' definitions."""

from pathlib import Path

from pipeline.classes.descriptions import ClassDescriber
from pipeline.classes.formats.detection import document_format
from pipeline.classes.reading import read_classes
from pipeline.corpus.words import split_words
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.files.delimited import find_header, read_rows
from pipeline.sources.flickr.visualness.table import COLUMNS

MAX_WORDS = 200_000


def words_to_score(
    runner: Runner, path: Path, is_plain: bool, parents: bool, wordnet: Path | None
) -> list[str]:
    """The words of a column `word`, of a plain list, or else of a class list's definitions."""
    has_lines = path.is_file() and not document_format(path)
    header = find_header(path, COLUMNS) if has_lines or is_plain else None
    column = COLUMNS.locate(header.cells).get("word") if header else None
    if header and column is not None:
        rows = read_rows(path, header.separator, header.line)
        texts = [cells[column] for _, cells in rows if column < len(cells)]
    elif is_plain:
        rows = read_rows(path, "\t")
        texts = [" ".join(cells) for _, cells in rows if not cells[0].startswith("#")]
    else:
        return _defining_words(runner, path, parents, wordnet)
    words = list(dict.fromkeys(word for text in texts for word in split_words(text)))
    if not 0 < len(words) <= MAX_WORDS:
        raise InputError(f"{path} should list from 1 to {MAX_WORDS:,} words")
    return words


def _defining_words(
    runner: Runner, classes: Path, parents: bool, wordnet: Path | None
) -> list[str]:
    entries = read_classes(classes, runner)
    texts = ClassDescriber(
        entries, definitions=True, ancestors=int(parents), folder=wordnet
    ).texts()
    words = list(dict.fromkeys(word for text in texts for word in text.defining_words))
    if not words:
        raise InputError(
            f"no class of {classes} has a definition; for a list of words, add --words"
        )
    runner.reporter.info(
        f"the definitions of {len(texts):,} classes hold {len(words):,} words; see also --words"
    )
    return words
