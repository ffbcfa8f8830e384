"""The folder that `run`, `demo` and `report` write: the report, vectors and prototypes."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path

from pipeline.report.files import BY_CLASS, PAGE, RESULTS, SUMMARY, report_files
from pipeline.report.results import Results
from pipeline.report.tables import PLACE
from pipeline.stages.prototypes import PROTOTYPES
from pipeline.store.artifact import Artifact
from pipeline.store.copies import copy_file, write_text
from pipeline.store.output_folder import check_names, writing_folder
from pipeline.store.ownership import read_record

# What the start of each of these files holds, whatever the run.
SIGNATURES = {
    PAGE: "<title>tagvec report</title>",
    SUMMARY: ",".join([*PLACE, "splits"]),
    BY_CLASS: ",".join([*PLACE, "split"]),
}


def check_results_folder(out: Path) -> None:
    """Before any work, refuse a folder where the report would replace a user's file."""
    check_names(out, [RESULTS, *SIGNATURES], _unrecorded_results(out))


def save_results(results: Results, out: Path, inputs: Artifact | None = None) -> None:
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
