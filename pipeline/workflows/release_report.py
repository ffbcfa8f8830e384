"""The report of a run that has published, with what changed since the release before."""

from dataclasses import replace
from typing import Any

from embeddings.errors import EmbeddingError
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.release.loading import locate
from pipeline.release.series import Series
from pipeline.store.lineage import is_stale
from pipeline.workflows.diff import DiffOptions, compare
from pipeline.workflows.grid import Grid

MAX_LISTED = 1000  # of the words or classes that were gained, and of those that were lost


def report_release(grid: Grid, series: Series, version: int) -> None:
    """Write the run's report into the store, if the release can be compared with one before it."""
    runner = grid.runner
    try:
        comparison = _comparison(runner, series, version)
    except (InputError, EmbeddingError, OSError) as error:  # the release is out, whatever fails
        runner.reporter.warn(f"v{version} is not compared with the release before it: {error}")
        return
    if comparison:
        results = replace(grid.run(), comparison=comparison)
        page = results.store_report(runner.store, series.name)
        runner.reporter.info(f"report: {runner.store.locate(page)}")


def _comparison(runner: Runner, series: Series, version: int) -> dict[str, Any] | None:
    parent = locate(f"{series}/v{version}").about().get("parent")
    previous = parent["version"] if parent else series.index().before(version)
    if not previous:
        return None
    earlier = f"{series}/v{previous}"
    vectors = runner.store.input_artifact(locate(earlier).vectors_folder(), "vectors")
    if is_stale(runner.store, vectors.manifest):  # the words that it lost would be that owner's
        raise InputError(f"{earlier} was trained on a forgotten owner's records")

    found = compare(runner, earlier, f"{series}/v{version}", DiffOptions())
    # A report is passed around, so it holds no paths of this machine.
    found["a"]["location"] = f"{series.name}/v{previous}"
    found["b"]["location"] = f"{series.name}/v{version}"
    for kind in ("words", "classes"):
        for change in ("gained", "lost"):
            found[kind][change] = found[kind][change][:MAX_LISTED]
    return found
