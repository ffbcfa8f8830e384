"""Scoring how visual words are, from a user's photos, a classifier's rows, or Flickr."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import Field

from embeddings.recipes.word_weights import Visualness, visualness_of
from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry
from pipeline.classes.descriptions import ClassDescriber
from pipeline.classes.formats.detection import document_format
from pipeline.classes.reading import read_classes
from pipeline.corpus.schema import read_tables
from pipeline.corpus.words import joined, split_words, tag_words, title_words
from pipeline.engine.options import Options
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.files.delimited import find_header, read_rows
from pipeline.files.photo_keywords import describe_photo
from pipeline.labelling.photos import ImageNetwork, load_backbone
from pipeline.sources.flickr.plan import VisualnessOptions, duration
from pipeline.sources.flickr.visualness.table import COLUMNS, Score, ScoreCache, trusted
from pipeline.stages.benchmarks import ROWS_PREFIX, classifier_rows
from pipeline.stages.corpus import ImportOptions
from pipeline.stages.features import FeatureOptions
from pipeline.store.local import Store
from pipeline.workflows.corpora import import_corpus
from pipeline.workflows.scoring import features_of
from pipeline.zeroshot.benchmarks import read_features, synsets_by_class
from zsl.arrays import normalise_rows
from zsl.datasets.dataset import FeatureFile, stack_features
from zsl.errors import quote_first_few

NO_WORDS = "name a list of classes or words to search Flickr for, or give `images` or `rows`"
SAME_PICTURE = 0.99999  # cosine
ROW_LENGTH = 25  # about that of a photo's features, so that the same temperatures suit both
MAX_WORDS = 200_000


@dataclass(frozen=True)
class Measured:
    """The scores so far. `shortfall` says why some words have none."""

    scores: dict[str, Score]
    visualness: Visualness
    shortfall: InputError | None = None


class VisualnessSources(Options):
    """Where words' pictures come from, in the place of Flickr."""

    images: Path | None = Field(
        default=None, description="A folder of images per word, or photos that have keywords."
    )
    tags: Path | None = Field(
        default=None, description="A table with the columns image and tags, for those photos."
    )
    rows: str | None = Field(
        default=None, description="A timm classifier, whose rows stand in for pictures."
    )

    @property
    def is_given(self) -> bool:
        """Whether Flickr is not needed."""
        return bool(self.images or self.rows)


def measure_visualness(
    runner: Runner,
    words: list[str] | None,
    sources: VisualnessSources,
    options: VisualnessOptions,
    features: FeatureOptions,
    classes: Sequence[ClassEntry] = (),
    wordnet: Path | None = None,
) -> Measured:
    """Score words by the source that is given, or else by their photos on Flickr.

    The rows of those `classes` that are held out for testing or validation are never read.
    """
    if (sources.images and sources.rows) or (sources.tags and not sources.images):
        raise InputError("give `images`, with `tags` if they have a table, or else `rows`")
    if sources.images:
        file, rows = _photos_by_word(runner, sources.images, sources.tags, features)
    elif sources.rows:
        file, rows = _rows_by_word(runner, sources.rows, classes, wordnet)
    elif words is None:
        raise InputError(NO_WORDS)
    else:
        return from_flickr(runner, words, options, features)

    matrix = stack_features({Path(): file})
    scores = {}
    for word in filter(None, list(rows) if words is None else words):
        numbers = np.array(rows.get(word, []), np.int64)
        if sources.rows and len(numbers) > options.limit:  # neighbouring rows are related
            numbers = numbers[np.arange(options.limit) * len(numbers) // options.limit]
        listed = matrix[numbers[: options.limit]].astype(np.float32)
        # Copies of one picture would agree perfectly, so they count once.
        units = normalise_rows(listed)
        is_copy = np.tril(units @ units.T > SAME_PICTURE, -1).any(axis=1)
        distinct = listed[~is_copy]
        if sources.rows and len(distinct) > 1:
            # Most words have few rows, which lie closer to their own centre than to the true one.
            distinct = units[~is_copy] * ROW_LENGTH * np.sqrt(len(distinct) / (len(distinct) - 1))
        scores[word] = Score(visualness_of(distinct) if len(distinct) else None, len(distinct))
    return _measured(runner, scores, options)


def _photos_by_word(
    runner: Runner, images: Path, table: Path | None, features: FeatureOptions
) -> tuple[FeatureFile, dict[str, list[int]]]:
    """A photo's words are its tags in the table, or else its keywords, or else its folder."""
    file = read_features(features_of(runner, images, features, "of words"))
    tags: dict[str, list[str]] = {}
    if table:
        reading = ImportOptions(columns={"id": "image"}, no_owners=True)
        for part in import_corpus(runner, [str(table)], reading).files("*.parquet"):
            for records in read_tables(part):
                tags.update(
                    zip(records["id"].to_pylist(), records["tags"].to_pylist(), strict=True)
                )
    elif images.is_dir():
        tags = {name: describe_photo(images / name).keywords for name in file.names}
    has_tags = bool(table) or 2 * sum(map(bool, tags.values())) > len(file.names)
    rows = defaultdict(list)
    for row, (name, label) in enumerate(zip(file.names, file.labels.tolist(), strict=True)):
        own = tags.get(name) or tags.get(Path(name).name, [])
        words = {word for tag in own for word in tag_words(tag)} if has_tags else {joined(label)}
        for word in sorted(words):
            rows[word].append(row)
    if not any(rows):
        raise InputError(f"{images} should hold a folder of images for each word, or tagged photos")
    return file, rows


def _rows_by_word(
    runner: Runner, backbone: str, classes: Sequence[ClassEntry], wordnet: Path | None
) -> tuple[FeatureFile, dict[str, list[int]]]:
    """A word's pictures are the centred rows of the classes whose name or definition has it."""
    held_out = [entry for entry in classes if entry.split != "seen"]
    left_out = set(synsets_by_class(held_out, wordnet).values())
    file = read_features(classifier_rows(runner, backbone.removeprefix(ROWS_PREFIX)))
    synsets = file.labels.tolist()
    kept = [row for row, synset in enumerate(synsets) if synset not in left_out]
    if not kept:
        raise InputError(f"every row of {backbone} may be a test class's; mark the seen classes")
    weights = stack_features({Path(): file})[np.array(kept)]
    rows = defaultdict(list)
    for number, row in enumerate(kept):
        texts = [each.get(synsets[row], "") for each in (imagenet.lemmas(), imagenet.definitions())]
        for word in dict.fromkeys(title_words(" ".join(texts))):
            rows[word].append(number)
    return FeatureFile([weights - weights.mean(axis=0)], file.labels[kept]), rows


def plan_survey(
    store: Store, words: list[str], options: VisualnessOptions, features: FeatureOptions
) -> str:
    """Say how many downloads are left, and how long they take."""
    stored = len(ScoreCache(store, options, features.backbone, features.crops).scores(words))
    downloads = (len(words) - stored) * options.limit
    return (
        f"words: {len(words):,} ({stored:,} stored); up to {downloads:,} downloads left, "
        f"{duration(downloads * 3600 / options.pace)} left at {options.pace:,} an hour"
    )


def survey_words(
    runner: Runner, words: list[str], options: VisualnessOptions, features: FeatureOptions
) -> tuple[dict[str, Score], dict[str, str]]:
    """The scores so far, and why each word that failed did."""
    cache = ScoreCache(runner.store, options, features.backbone, features.crops)
    scores = cache.scores(words)
    missing = [word for word in words if word not in scores]
    if not missing or options.max_downloads == 0:
        return scores, {}
    from pipeline.sources.flickr.visualness.survey import Survey

    reporter = runner.reporter
    reporter.info(plan_survey(runner.store, words, options, features))
    network = ImageNetwork(features.backbone, features.device, features.crops)
    survey = Survey(cache, options, partial(load_backbone, network), reporter)
    with reporter.running("visualness") as progress:
        survey.run(missing, progress)
    reporter.info(f"downloads made: {survey.downloads.spent:,}")
    reasons = [f"{count:,} {reason}" for reason, count in survey.dropped.items() if count]
    if reasons:
        reporter.warn(f"dropped: {', '.join(reasons)}")
    return scores | cache.scores(missing), survey.failures


def from_flickr(
    runner: Runner, words: list[str], options: VisualnessOptions, features: FeatureOptions
) -> Measured:
    """Score words by their most relevant photos, as far as the download budget goes."""
    scores, failures = survey_words(runner, words, options, features)
    unscored = len(words) - len(scores)
    if unscored:
        causes = "".join(f"; {cause}" for cause in sorted(set(failures.values())))
        shortfall = f"words without a score yet: {unscored:,}{causes}; run it again to go on"
        return Measured(scores, trusted(scores, options.min_images), InputError(shortfall))
    return _measured(runner, scores, options)


def _measured(runner: Runner, scores: dict[str, Score], options: VisualnessOptions) -> Measured:
    visualness = trusted(scores, options.min_images)
    if not visualness.measured:
        raise InputError(f"no word has {options.min_images} images, the least for a score")
    few = [word for word in scores if word not in visualness.measured]
    if few:
        runner.reporter.warn(
            f"words with under {options.min_images} images, given the neutral score "
            f"{visualness.neutral:.2f} ({len(few):,}): {quote_first_few(few)}"
        )
    return Measured(scores, visualness)


def lists_words(path: Path, is_plain: bool) -> bool:
    """Whether a file lists words, and not classes."""
    if is_plain or not path.is_file() or document_format(path):
        return is_plain
    header = find_header(path, COLUMNS)
    return header is not None and "word" in COLUMNS.locate(header.cells)


def words_to_score(
    runner: Runner, path: Path, is_plain: bool, parents: bool, wordnet: Path | None
) -> list[str]:
    """The words of a column `word`, of a plain list, or else of a class list's definitions."""
    if not lists_words(path, is_plain):
        return _defining_words(runner, path, parents, wordnet)
    header = find_header(path, COLUMNS)
    column = COLUMNS.locate(header.cells).get("word") if header else None
    if header and column is not None:
        rows = read_rows(path, header.separator, header.line)
        texts = [cells[column] for _, cells in rows if column < len(cells)]
    else:
        rows = read_rows(path, "\t")
        texts = [" ".join(cells) for _, cells in rows if not cells[0].startswith("#")]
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
            f"no class of {classes} has a definition; for a list of words, add `words`"
        )
    runner.reporter.info(
        f"the definitions of {len(texts):,} classes hold {len(words):,} words; see also `words`"
    )
    return words
