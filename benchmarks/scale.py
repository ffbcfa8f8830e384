"""`tagvec pairs --memory 1GB` on synthetic corpora, and one epoch of each trainer on the largest.

The first two rows are the real sample and a synthetic corpus of its size, to compare. Each time is
that of a whole command. A model's own memory is that of its matrices.
"""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measure import parser_for, sample_corpus, sample_shard, tagvec
from benchmarks.synthetic import Synthetic, generate
from embeddings.trainers import FROM_SCRATCH
from pipeline.report.text import format_table

MAX_MEGABYTES = 1500
MAX_GROWTH = 1.3
FACTS = ("users", "words", "distinct pairs", "pairs")


def manifest(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "manifest.json").read_text())


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--photos", type=int, default=5_000_000)
    parser.add_argument(
        "--models", nargs="*", choices=list(FROM_SCRATCH), default=list(FROM_SCRATCH)
    )
    given = parser.parse_args()
    flags, large = ("--memory=1GB", f"--threads={given.threads}"), given.photos
    counting = [["photos", *FACTS, "seconds", "ns per pair", "MB"]]
    training = [["one epoch", "seconds", "MB", "the model's MB"]]
    excesses, paces = [], []
    with TemporaryDirectory() as scratch:
        home = Path(scratch)
        sample, run = sample_shard(home), home / "run"
        tagvec(home, "pairs", sample_corpus(home), "--out=compiling")
        sizes = [(len(sample.users), 0), (large // 10, 0), (large, large // 5), (large, 0)]
        for size in [None, *sizes]:
            corpus = generate(home, Synthetic(sample, *size)) if size else sample_corpus(home)
            cost = tagvec(run, "pairs", corpus, "--out=pairs", *flags)
            shutil.rmtree(run / "store")
            facts = manifest(run / "pairs")["facts"]
            name = f"{facts['photos']:,}"
            if not size:
                name += ", real"
            elif size[1]:
                name += f", {size[1]:,} by one user"
            excesses.append(cost.megabytes)
            paces.append(cost.seconds / facts["pairs"] * 1e9)
            figures = *(facts[key] for key in FACTS), cost.seconds, paces[-1], cost.megabytes
            counting.append([name, *(f"{figure:,.0f}" for figure in figures)])
        print(format_table(counting), flush=True)
        for model in given.models:
            cost = tagvec(run, "train", "pairs", "--model", model, "--epochs=1", "--out=v", *flags)
            settings = manifest(run / "v")["settings"]
            rows = (3 if model == "svd" else 2) * facts["words"] + settings.get("buckets", 0)
            own = rows * settings["dim"] * 4 / 1e6
            excesses.append(cost.megabytes - own)
            training.append([model, *(f"{figure:,.0f}" for figure in (*cost, own))])
            for folder in ("store", "v"):
                shutil.rmtree(run / folder)
    print(format_table(training))
    sys.exit(max(excesses) > MAX_MEGABYTES or max(paces[3:]) > MAX_GROWTH * paces[2])


if __name__ == "__main__":
    main()
