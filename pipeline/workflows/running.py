"""Running a config, and writing its report, vectors and prototypes into a folder."""

import json
import os
import zipfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.engine.options import MachineOptions
from pipeline.engine.stage import Reporter
from pipeline.errors import InputError
from pipeline.plugins.runs import start_run
from pipeline.prototypes.builder import PROTOTYPES
from pipeline.report.files import (
    BY_CLASS,
    PAGE,
    PAPER_FORMATS,
    RESULTS,
    SUMMARY,
    paper_files,
    report_files,
    report_from_json,
)
from pipeline.report.results import RunResults
from pipeline.report.tables import PLACE
from pipeline.store import open_store
from pipeline.store.artifact import Artifact
from pipeline.store.copies import copy_file, write_text
from pipeline.store.output import OutputFile, check_names, writing_folder
from pipeline.store.ownership import read_record
from pipeline.workflows.config import Config, is_config, load_config
from pipeline.workflows.grid import Grid, runner_for

UNNAMED_CONFIG = "python"  # names the stored report of a config that has no file
# What the start of each of these files holds, whatever the run.
SIGNATURES = {
    PAGE: "<title>tagvec report</title>",
    SUMMARY: ",".join([*PLACE, "splits"]),
    BY_CLASS: ",".join([*PLACE, "split"]),
}


def run(
    config: str | PathLike[str] | Config,
    *,
    store: str | PathLike[str] | None = None,
    threads: int | None = None,
    reporter: Reporter | None = None,
    out: Path | None = None,
) -> dict[str, Any]:
    """Run a config, reusing finished stages, and return what `tagvec run --json` prints."""
    start_run()
    machine = MachineOptions.from_flags(store=store and os.fspath(store), threads=threads)
    source = config if isinstance(config, Config) else Path(config)
    return run_config(source, machine, reporter or Reporter(), out).to_json()


def run_config(
    source: Path | Config, machine: MachineOptions, reporter: Reporter, out: Path | None = None
) -> RunResults:
    """Run a config. The report goes to `out`, with the vectors and prototypes, or to the store."""
    config = load_config(source) if isinstance(source, Path) else source
    runner = runner_for(config, machine.store, machine.threads, reporter)
    if out:
        check_results_folder(out)
    results = Grid(config, runner).run()
    reused = sum(step.reused for step in results.steps)
    reporter.info(f"stages: {len(results.steps) - reused} run, {reused} reused")
    if out:
        save_results(results, out)
        reporter.info(f"report: {out / PAGE}")
    else:
        name = source.stem if isinstance(source, Path) else UNNAMED_CONFIG
        page = results.store_report(runner.store, name)
        reporter.info(f"report: {runner.store.locate(page)}")
    return results


class WrittenReport(NamedTuple):
    """The file to open, and what failed if a config was run for it."""

    path: Path
    failures: list[str]


def write_report(
    source: Path | Config | dict[str, Any], machine: MachineOptions, reporter: Reporter, out: Path
) -> WrittenReport:
    """Write all of a report's files into a folder, or the one that `out`'s suffix asks for.

    `source` is a config, or the results of an earlier run.
    """
    is_for_paper = out.suffix.lower() in PAPER_FORMATS and not out.is_dir()
    render = paper_files if is_for_paper else report_files
    if isinstance(source, Config) or (isinstance(source, Path) and is_config(source)):
        config = load_config(source) if isinstance(source, Path) else source
        runner = runner_for(config, machine.store, machine.threads, reporter)
        store = runner.store
        inputs = _paths_in([source, config.model_dump(warnings=False)])
        results = Grid(config, runner).run()
        failures = results.failures
        files = render(results.to_json())
    else:
        store = open_store(machine.store)
        if isinstance(source, Path) and source.is_dir():
            source = source / RESULTS
        inputs = [source] if isinstance(source, Path) else []
        failures = []
        files = report_from_json(source, render)
    for name, text in files.items():
        if Path(name).suffix == out.suffix.lower():
            OutputFile(out, store, *inputs).write_text(text)
            return WrittenReport(out, failures)
    if out.suffix[1:].isalpha() and not out.is_dir():
        raise InputError(f"name a folder, or an .html, .json, .csv, .tex or .md file, not {out}")
    save_report(files, out)
    return WrittenReport(out / PAGE, failures)


def _paths_in(value: object) -> list[Path]:
    """Every path in a config's values, however deep."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [path for item in value for path in _paths_in(item)]
    return [value] if isinstance(value, Path) else []


def check_results_folder(out: Path) -> None:
    """Before any work, refuse a folder where the report would replace a user's file."""
    check_names(out, [RESULTS, *SIGNATURES], _unrecorded_results(out))


def save_results(results: RunResults, out: Path, inputs: Artifact | None = None) -> None:
    """Write a run's vectors, prototypes and report, with the files of `inputs` beside them."""
    with writing_folder(out, _unrecorded_results(out)) as folder:
        for name, artifact in results.vectors.items():
            folder.add_artifact(artifact, f"vectors/{name}")
        for name, artifact in results.prototypes.items():
            copy_file(artifact.path / PROTOTYPES, folder.draft / "prototypes" / f"{name}.npz")
        for name, text in report_files(results.to_json()).items():
            write_text(folder.draft / name, text)
        if inputs:
            for name in inputs.manifest.files:
                copy_file(inputs.path / name, folder.draft / name)


def save_report(files: Mapping[str, str], out: Path) -> None:
    """Write only the report's files."""
    with writing_folder(out, _unrecorded_results(out)) as folder:
        for name, text in files.items():
            write_text(folder.draft / name, text)


def _unrecorded_results(out: Path) -> list[str]:
    """Results that were written without a record are recognised by their content."""
    try:
        results = json.loads((out / RESULTS).read_bytes())
    except (OSError, ValueError):
        return []
    if not isinstance(results, dict) or not {"format_version", "scores"} <= results.keys():
        return []
    names = [RESULTS]
    for name, signature in SIGNATURES.items():
        if (out / name).is_file() and signature.encode() in (out / name).read_bytes()[:1000]:
            names.append(name)
    for path in out.glob("prototypes/**/*.npz"):
        if _is_prototypes_file(path):
            names.append(path.relative_to(out).as_posix())
    recorded = read_record(out)
    return [name for name in names if name not in recorded]


def _is_prototypes_file(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {"format_version.npy", "coverage.npy", "recipe.npy"} <= set(archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return False
