"""Measures the peak memory of `tagvec classify` at its limit of 200,000 photos.

    python -m benchmarks.classify_memory [--rows N] [--classes N] [--keep FOLDER] [-- FLAG...]

The features are those of the Caltech-101 sample, repeated with noise. The target is 3 GB.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import DATA, parser_for, tagvec
from pipeline.classes import imagenet
from pipeline.labelling.options import DEFAULT_BACKBONE


def write_inputs(home: Path, rows: int, classes: int) -> None:
    """Write `many.npz` and `names.txt`."""
    tagvec(home, "features", DATA / "caltech101", f"--backbone={DEFAULT_BACKBONE}", "--out=few.npz")
    few = np.load(home / "few.npz")["features"]
    rng = np.random.default_rng(0)
    features = few[rng.integers(len(few), size=rows)]
    features += 0.3 * few.std() * rng.standard_normal(features.shape, np.float32)
    np.savez(home / "many.npz", features=features, labels=[""] * rows)
    names = [imagenet.lemmas()[each].split(", ")[0] for each in imagenet.ilsvrc_ids()[::3]]
    (home / "names.txt").write_text("\n".join(list(dict.fromkeys(names))[:classes]))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("flags", nargs="*", help="more flags for classify")
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--classes", type=int, default=250, help="the most that 200,000 rows allow")
    parser.add_argument("--keep", type=Path, help="work here, and reuse its store")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        home = arguments.keep or Path(scratch)
        home.mkdir(exist_ok=True)
        write_inputs(home, arguments.rows, arguments.classes)
        flags = ["--classes=names.txt", "--out=labels.csv", f"--threads={arguments.threads}"]
        cost = tagvec(home, "classify", "many.npz", *flags, *arguments.flags)
        print(f"{arguments.rows:,} rows and {arguments.classes} names: {cost}")


if __name__ == "__main__":
    main()
