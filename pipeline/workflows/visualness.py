"""Which words to score, and their scores from either source."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from embeddings.recipes.visualness import Visualness, visualness_of
from pipeline.corpus.words import joined, split_words
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.files.delimited import find_header, read_rows
from pipeline.sources.flickr.options import VisualnessOptions
from pipeline.sources.flickr.plan import duration
from pipeline.sources.flickr.visualness.cache import ScoreCache
from pipeline.sources.flickr.visualness.table import COLUMNS, Score, trusted
from pipeline.stages.features import FeatureOptions, backbone_for
from pipeline.store.local import Store
from pipeline.workflows.images import features_of
from zsl.arrays import unit_rows
from zsl.datasets.dataset import stacked
from zsl.datasets.feature_files import open_features
from zsl.errors import some_of

MAX_WORDS = 200_000
SAME_PICTURE = 0.99999  # cosine


@dataclass(frozen=True)
class Measured:
    scores: dict[str, Score]
    visualness: Visualness
    shortfall: InputError | None = None


def listed_words(path: Path, is_plain: bool) -> list[str] | None:
    """The words of a column `word`, or of a plain list; None if the file is a class list."""
    header = find_header(path, COLUMNS) if path.is_file() or is_plain else None
    at = COLUMNS.locate(header.cells).get("word") if header else None
    if header and at is not None:
        rows = (cells[at : at + 1] for _, cells in read_rows(path, header.separator, header.line))
    elif is_plain:
        rows = (cells for _, cells in read_rows(path, "\t") if not cells[0].startswith("#"))
    else:
        return None
    words = list(dict.fromkeys(word for cells in rows for word in split_words(" ".join(cells))))
    if not 0 < len(words) <= MAX_WORDS:
        raise InputError(f"{path} should list from 1 to {MAX_WORDS:,} words")
    return words


def from_folders(
    runner: Runner,
    images: Path,
    words: Sequence[str] | None,
    options: VisualnessOptions,
    features: FeatureOptions,
) -> Measured:
    """Each folder is named after its word. Without `words`, all of them are scored."""
    path = features_of(runner, images, features, "of words").path
    file, rows = open_features(path), defaultdict(list)
    for row, label in enumerate(file.labels.tolist()):
        rows[joined(label)].append(row)
    if not any(rows):
        raise InputError(f"{images} should hold a folder of images for each word")
    matrix, scores = stacked({path: file}), {}
    for word in filter(None, list(rows) if words is None else words):
        listed = matrix[np.array(rows[word][: options.limit], np.int64)].astype(np.float32)
        # Copies of one picture would agree perfectly, so they count once.
        units = unit_rows(listed)
        own = listed[~np.tril(units @ units.T > SAME_PICTURE, -1).any(axis=1)]
        scores[word] = Score(visualness_of(own) if len(own) else None, len(own))
    return _measured(runner, scores, options)


def plan_survey(
    store: Store, words: list[str], options: VisualnessOptions, features: FeatureOptions
) -> str:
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
    cache, reporter = (
        ScoreCache(runner.store, options, features.backbone, features.crops),
        runner.reporter,
    )
    scores, failures = cache.scores(words), {}
    if (missing := [word for word in words if word not in scores]) and options.max_downloads != 0:
        from pipeline.sources.flickr.visualness.survey import Survey

        reporter.tell(plan_survey(runner.store, words, options, features))
        load_backbone = partial(backbone_for, features.backbone, features.crops, features.device)
        survey = Survey(cache, options, load_backbone, reporter)
        with reporter.running("visualness") as progress:
            survey.run(missing, progress)
        reporter.tell(f"downloads made: {survey.downloads.spent:,}")
        if dropped := +survey.dropped:
            reporter.warn(f"dropped: {', '.join(f'{n:,} {why}' for why, n in dropped.items())}")
        scores, failures = scores | cache.scores(missing), survey.failures
    return scores, failures


def from_flickr(
    runner: Runner, words: list[str], options: VisualnessOptions, features: FeatureOptions
) -> Measured:
    scores, failures = survey_words(runner, words, options, features)
    if unscored := len(words) - len(scores):
        causes = "".join(f"; {cause}" for cause in sorted(set(failures.values())))
        shortfall = f"words without a score yet: {unscored:,}{causes}; run it again to go on"
        return Measured(scores, trusted(scores, options.min_images), InputError(shortfall))
    return _measured(runner, scores, options)


def _measured(runner: Runner, scores: dict[str, Score], options: VisualnessOptions) -> Measured:
    visualness = trusted(scores, options.min_images)
    if not visualness.measured:
        raise InputError(f"no word has {options.min_images} images, the least for a score")
    if few := [word for word in scores if word not in visualness.measured]:
        runner.reporter.warn(
            f"words with under {options.min_images} images, given the neutral score "
            f"{visualness.neutral:.2f} ({len(few):,}): {some_of(few)}"
        )
    return Measured(scores, visualness)
