"""`tagvec pairs --memory 1GB` on synthetic corpora, and one epoch of each trainer on the largest.

The first two rows are the real sample and a synthetic corpus of its size, to compare. Each time is
that of a whole command. A model's own memory is that of its matrices. Its time per pair and epoch
is compared with that of 1 and of 5 epochs on the sample, where start-up takes a larger share.
"""

import json
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measure import Cost, parser_for, sample_corpus, sample_pairs, sample_shard, tagvec
from benchmarks.synthetic import Synthetic, generate
from embeddings.trainers import FROM_SCRATCH
from embeddings.trainers.glove import PUBLISHED_X_MAX
from pipeline.results import format_table

MAX_MEGABYTES = 1500
MAX_GROWTH = 1.3  # of the time per pair, in counting
MAX_TRAINING_GROWTH = 1.5
FACTS = ("users", "words", "distinct pairs", "pairs")


def manifest(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "manifest.json").read_text())


def count(home: Path, photos: int, every_size: bool, flags: Sequence[str]) -> bool:
    """Count the corpora, the largest into `home/run`, and return whether the targets are met."""
    table = [["photos", *FACTS, "seconds", "ns per pair", "MB"]]
    megabytes, paces = [], []
    sample, run = sample_shard(home), home / "run"
    sizes = [None, (len(sample.users), 0), (photos // 10, 0), (photos, photos // 5), (photos, 0)]
    for size in sizes if every_size else sizes[-1:]:
        corpus = generate(home, Synthetic(sample, *size)) if size else sample_corpus(home)
        cost = tagvec(run, "pairs", corpus, "--out=pairs", *flags)
        shutil.rmtree(run / "store")
        facts = manifest(run / "pairs")["facts"]
        name = f"{facts['photos']:,}"
        if not size:
            name += ", real"
        elif size[1]:
            name += f", {size[1]:,} by one user"
        megabytes.append(cost.megabytes)
        paces.append(cost.seconds / facts["pairs"] * 1e9)
        figures = *(facts[key] for key in FACTS), cost.seconds, paces[-1], cost.megabytes
        table.append([name, *(f"{figure:,.0f}" for figure in figures)])
    print(format_table(table), flush=True)
    if every_size and max(paces[3:]) > MAX_GROWTH * paces[2]:
        return False
    return max(megabytes) <= MAX_MEGABYTES


def train(pairs: Path, model: str, epochs: int, flags: Sequence[str]) -> tuple[Cost, float, float]:
    """The cost, the nanoseconds per pair and epoch, and the model's own megabytes."""
    with TemporaryDirectory() as scratch:
        command = "train", pairs, "--model", model, f"--epochs={epochs}", "--out=vectors"
        cost = tagvec(Path(scratch), *command, *flags)
        settings = manifest(Path(scratch) / "vectors")["settings"]
    facts = manifest(pairs)["facts"]
    rows = 2 * facts["words"] + settings.get("buckets", 0)
    return cost, cost.seconds / facts["pairs"] / epochs * 1e9, rows * settings["dim"] * 4 / 1e6


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--photos", type=int, default=5_000_000)
    parser.add_argument("--largest-only", action="store_true", help="count no other corpus")
    parser.add_argument("--models", nargs="*", choices=FROM_SCRATCH, default=FROM_SCRATCH)
    given = parser.parse_args()
    flags = "--memory=1GB", f"--threads={given.threads}"
    table = [["one epoch", "seconds", "MB", "model's MB", "ns per pair", "sample: 1", "5 epochs"]]
    with TemporaryDirectory() as scratch:
        home = Path(scratch)
        sample = sample_pairs(home)
        within_limits = count(home, given.photos, not given.largest_only, flags)
        for model in given.models:
            # A large corpus gets the published GloVe, so the sample must too.
            own_flags = (*flags, f"--x-max={PUBLISHED_X_MAX}") if model == "glove" else flags
            train(sample, model, 1, (*own_flags, "--dim=1"))  # compiles the kernels
            sample_paces = [train(sample, model, epochs, own_flags)[1] for epochs in (1, 5)]
            cost, pace, own = train(home / "run" / "pairs", model, 1, own_flags)
            if cost.megabytes - own > MAX_MEGABYTES or pace > MAX_TRAINING_GROWTH * min(
                sample_paces
            ):
                within_limits = False
            figures = *cost, own, pace, *sample_paces
            table.append([model, *(f"{figure:,.0f}" for figure in figures)])
    print(format_table(table))
    sys.exit(0 if within_limits else 1)


if __name__ == "__main__":
    main()
