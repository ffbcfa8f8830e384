"""Scoring how visual words are, from folders of images or from Flickr."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from embeddings.recipes.word_weights import Visualness, visualness_of
from pipeline.classes.descriptions import ClassDescriber
from pipeline.classes.formats.detection import document_format
from pipeline.classes.reading import read_classes
from pipeline.corpus.words import joined, split_words
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.files.delimited import find_header, read_rows
from pipeline.labelling.photos import ImageNetwork, load_backbone
from pipeline.sources.flickr.plan import VisualnessOptions, duration
from pipeline.sources.flickr.visualness.table import COLUMNS, Score, ScoreCache, trusted
from pipeline.stages.features import FeatureOptions
from pipeline.store.local import Store
from pipeline.workflows.scoring import features_of
from zsl.arrays import normalise_rows
from zsl.datasets.dataset import open_features, stack_features
from zsl.errors import quote_first_few

NO_WORDS = "name a list of classes or words to search Flickr for, or give `images`"
SAME_PICTURE = 0.99999  # cosine
MAX_WORDS = 200_000


@dataclass(frozen=True)
class Measured:
    """The scores so far. `shortfall` says why some words have none."""

    scores: dict[str, Score]
    visualness: Visualness
    shortfall: InputError | None = None


def measure_visualness(
    runner: Runner,
    words: list[str] | None,
    images: Path | None,
    options: VisualnessOptions,
    features: FeatureOptions,
) -> Measured:
    """Score words by folders of `images`, or else by their photos on Flickr."""
    if images:
        return from_folders(runner, images, words, options, features)
    if words is None:
        raise InputError(NO_WORDS)
    return from_flickr(runner, words, options, features)


def from_folders(
    runner: Runner,
    images: Path,
    words: Sequence[str] | None,
    options: VisualnessOptions,
    features: FeatureOptions,
) -> Measured:
    """Each folder is named after its word. Without `words`, all of them are scored."""
    path = features_of(runner, images, features, "of words").path
    file = open_features(path)
    rows = defaultdict(list)
    for row, label in enumerate(file.labels.tolist()):
        rows[joined(label)].append(row)
    if not any(rows):
        raise InputError(f"{images} should hold a folder of images for each word")
    matrix = stack_features({path: file})
    scores = {}
    for word in filter(None, list(rows) if words is None else words):
        listed = matrix[np.array(rows[word][: options.limit], np.int64)].astype(np.float32)
        # Copies of one picture would agree perfectly, so they count once.
        units = normalise_rows(listed)
        is_copy = np.tril(units @ units.T > SAME_PICTURE, -1).any(axis=1)
        distinct = listed[~is_copy]
        scores[word] = Score(visualness_of(distinct) if len(distinct) else None, len(distinct))
    return _measured(runner, scores, options)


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
            f"no class of {classes} has a definition; for a list of words, add `words`"
        )
    runner.reporter.info(
        f"the definitions of {len(texts):,} classes hold {len(words):,} words; see also `words`"
    )
    return words
