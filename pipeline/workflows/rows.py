"""`rows:TIMM_NAME`, which stands for a classifier's rows wherever features are asked for."""

from collections.abc import Sequence
from pathlib import Path

from pipeline.classes.class_list import ClassEntry
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.stages.classifier_rows import DEFAULT_BACKBONE, ClassifierRowsStage
from pipeline.stages.features import FEATURES
from pipeline.store.artifact import Input
from pipeline.zeroshot.rows import RowsBenchmark, synsets_by_class

ROWS_PREFIX = "rows:"
MAX_NAMED = 50  # of the classes that are left out


def rows_backbone(sources: Sequence[Path]) -> str | None:
    """The timm name, if these features or images are `rows:TIMM_NAME`."""
    named = [str(source) for source in sources if str(source).startswith(ROWS_PREFIX)]
    if not named:
        return None
    if len(sources) > 1:
        raise InputError(f"{named[0]} cannot be mixed with other features or images")
    backbone = named[0].removeprefix(ROWS_PREFIX).strip()
    if not backbone:
        raise InputError(f"name a timm model, as in {ROWS_PREFIX}{DEFAULT_BACKBONE}")
    return backbone


def classifier_rows(runner: Runner, backbone: str) -> Input:
    """The features file of all a classifier's rows."""
    return runner.run(ClassifierRowsStage(backbone), backbone).file(FEATURES)


def rows_benchmark(
    runner: Runner, backbone: str, classes: Sequence[ClassEntry], wordnet: Path | None
) -> RowsBenchmark:
    """The rows of the listed classes. Classes without one are named in a warning."""
    synsets = synsets_by_class(classes, wordnet)
    benchmark = RowsBenchmark(classifier_rows(runner, backbone), classes, synsets)
    for reason, labels in benchmark.left_out.items():
        names = ", ".join(labels[:MAX_NAMED])
        if len(labels) > MAX_NAMED:
            names += f" and {len(labels) - MAX_NAMED:,} more"
        runner.reporter.warn(f"{reason} ({len(labels):,}): {names}")
    return benchmark
