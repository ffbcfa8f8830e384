"""Scores `tagvec classify` without a model on a folder per class, from the folders' names alone.

    python -m benchmarks.from_names [FOLDER] [--keep FOLDER] [-- FLAG...]

It prints per-class top-1 for all classes, and apart for matched and predicted ones, with the
expected calibration error over ten bins. Then it times a new list of 100 names on 100 photos.
"""

import json
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import DATA, parser_for, tagvec
from pipeline.classes import imagenet

BINS = 10


def calibration_error(confidences: list[float], is_right: list[bool]) -> float:
    """The mean gap between confidence and accuracy, over bins of confidence."""
    bins = np.minimum(np.array(confidences) * BINS, BINS - 1).astype(int)
    gaps = np.bincount(bins, np.array(confidences) - np.array(is_right))
    return float(np.abs(gaps).sum() / len(bins))


def print_scores(labels_json: Path) -> None:
    """An image's class is the folder that it is in."""
    result = json.loads(labels_json.read_bytes())
    by_class = defaultdict(list)
    confidences = []
    is_right = []
    for image in result["images"]:
        folder = image["image"].partition("/")[0]
        best = image["labels"][0]
        confidences.append(best["confidence"])
        is_right.append(best["id"] == folder)
        by_class[folder].append(is_right[-1])
    matched = [each["id"] for each in result["classes"] if each["note"].startswith("matched")]
    predicted = [folder for folder in by_class if folder not in matched]
    for kind, folders in (("all", list(by_class)), ("matched", matched), ("predicted", predicted)):
        if folders:
            top1 = 100 * fmean(fmean(by_class[folder]) for folder in folders)
            print(f"{kind}: {len(folders)} classes, per-class top-1 {top1:.1f}")
    print(f"expected calibration error: {calibration_error(confidences, is_right):.3f}")


def time_new_list(home: Path, threads: int) -> None:
    """Other photos and other names, with what was learned from the rows already in the store."""
    photos = home / "new"
    shutil.rmtree(photos, ignore_errors=True)
    photos.mkdir()
    # A random name for each, so that no earlier run's features are reused.
    prefix = np.random.default_rng().integers(10**9)
    for number, path in enumerate(sorted(DATA.glob("images/*/*.jpg"))[:100]):
        shutil.copyfile(path, photos / f"{prefix}-{number}.jpg")
    names = [imagenet.lemmas()[each].split(", ")[0] for each in imagenet.ilsvrc_ids()[::10]]
    (home / "new.txt").write_text("\n".join(dict.fromkeys(names)))
    cost = tagvec(home, "classify", "new", "--classes=new.txt", f"--threads={threads}")
    print(f"100 photos and a new list of 100 names: {cost}")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=DATA / "caltech101")
    parser.add_argument("flags", nargs="*", help="more flags for classify")
    parser.add_argument("--keep", type=Path, help="work here, and reuse its store")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        home = arguments.keep or Path(scratch)
        home.mkdir(exist_ok=True)
        folders = sorted(path.name for path in arguments.folder.iterdir() if path.is_dir())
        (home / "names.txt").write_text("\n".join(folders))
        flags = ["--classes=names.txt", "--json", f"--threads={arguments.threads}"]
        tagvec(home, "classify", arguments.folder.resolve(), *flags, *arguments.flags)
        print_scores(home / "stdout")
        time_new_list(home, arguments.threads)


if __name__ == "__main__":
    main()
