"""Each stock trainer and tagvec in turn on the Flickr sample: time, memory and quality.

Both sides get the same threads, dimensions, buckets, epochs, rates and subsampling. tagvec is timed
as the whole `tagvec train` command (start-up, loading, sampling, checkpoints, saving), as the mean
of 3 seeds; its kernels are compiled beforehand, as they are after the first use. A peer is timed
on its training call alone, with its input prepared. The reference GloVe needs TAGVEC_GLOVE_PYTHON.
It has no noise pairs, so both sides train the published GloVe, with an x_max of 100.

Quality is ridge-s2v top-1 from class names, over all splits of cifar100 and imagenet-mini.
"""

import json
import os
import shutil
import sys
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measure import DATA, Cost, parser_for, python, sample_pairs, tagvec
from embeddings.trainers.glove import PUBLISHED_X_MAX
from embeddings.trainers.reference.pair_file import write_pair_file
from pipeline.pairs.files import StoredPairs
from pipeline.report.text import format_table
from pipeline.store.artifact import open_artifact
from pipeline.workflows.config import Config
from pipeline.workflows.grid import run_grid, runner_for

# Each model's stock trainer, and how many times faster tagvec aims to be.
PEERS = {
    "word2vec": ("gensim corpus_file", 10),
    "fasttext": ("fasttext", 15),
    "glove": ("glove-python-binary", 3),
}
DATASETS = ("cifar100", "imagenet-mini")
SEEDS = 3
MAX_LOSS = 1  # the points of top-1 by which tagvec may fall behind a peer


def run_peer(model: str, pairs: Path, settings: dict[str, Any], folder: Path) -> Cost:
    """Time a stock trainer, or reuse the cost that an earlier run left in `folder`."""
    if model == "glove":
        settings = settings | {"glove_python": os.environ["TAGVEC_GLOVE_PYTHON"]}
    record = folder / "cost.json"
    if not record.exists():
        text = folder.with_name("pairs.txt")
        if not text.exists():
            write_pair_file(StoredPairs(open_artifact(pairs, "pairs")), text, seed=0)
        cost = python(folder, "benchmarks.peers", model, pairs, json.dumps(settings))
        seconds = float((folder / "stdout").read_text())
        record.write_text(json.dumps([seconds, cost.megabytes]))
    return Cost(*json.loads(record.read_text()))


def run_native(model: str, pairs: Path, settings: dict[str, Any], folder: Path) -> Cost:
    """Time `tagvec train` for each seed; return the mean time and the peak memory."""
    shutil.rmtree(folder, ignore_errors=True)
    flags = [f"--{name}={value}" for name, value in settings.items()]
    if model == "glove":
        flags.append(f"--x-max={PUBLISHED_X_MAX}")
    command = "train", pairs, "--model", model, *flags
    tagvec(folder, *command, "--epochs=1", "--dim=1", "--out=compiling")
    costs = [tagvec(folder, *command, f"--seed={n}", f"--out={n}") for n in range(SEEDS)]
    return Cost(fmean(each.seconds for each in costs), max(each.megabytes for each in costs))


def quality(vectors: list[Path], store: Path) -> list[float]:
    """The mean of these vectors' scores, for each data set."""
    datasets = {
        name: {"features": f"{DATA / name}/features.npz", "classes": f"{DATA / name}/split*.tsv"}
        for name in DATASETS
    }
    embeddings = {str(number): {"file": path} for number, path in enumerate(vectors)}
    config = Config.model_validate({"embeddings": embeddings, "datasets": datasets})
    rows = run_grid(config, runner_for(config, str(store), None)).summary()
    return [fmean(row["top1"] for row in rows if row["dataset"] == name) for name in DATASETS]


def table_row(name: str, cost: Cost, ratio: str, scores: list[float]) -> list[str]:
    """Format one trainer's cost and scores."""
    figures = (f"{score:.1f}" for score in (*scores, fmean(scores)))
    return [name, f"{cost.seconds:.1f}", f"{cost.megabytes:,.0f}", ratio, *figures]


def main() -> None:
    """Print the comparison, and exit with 1 if tagvec misses a target."""
    parser = parser_for(__doc__)
    parser.add_argument("--models", nargs="+", choices=[*PEERS, "svd"], default=[*PEERS, "svd"])
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--dim", type=int, default=300)
    parser.add_argument("--keep", type=Path, help="work here, and reuse the peers' earlier runs")
    arguments = parser.parse_args()
    settings = {"epochs": arguments.epochs, "dim": arguments.dim, "threads": arguments.threads}

    table = [["trainer", "seconds", "MB", "ratio", *DATASETS, "mean"]]
    targets_met = True
    with TemporaryDirectory() as scratch:
        home = Path(arguments.keep or scratch).resolve()
        pairs = sample_pairs(home)
        label = "-".join(map(str, settings.values()))
        for model in arguments.models:
            own_folder = home / f"tagvec-{model}"
            peer_folder = home / f"{model}-{label}"
            own = run_native(model, pairs, settings, own_folder)
            ratio = ""
            scores = quality([own_folder / str(seed) for seed in range(SEEDS)], home / "store")
            if model in PEERS:
                name, target = PEERS[model]
                peer = run_peer(model, pairs, settings, peer_folder)
                peer_scores = quality([peer_folder / "vectors.bin"], home / "store")
                table.append(table_row(name, peer, "", peer_scores))
                ratio = f"{peer.seconds / own.seconds:.1f} (target {target})"
                too_slow = peer.seconds < target * own.seconds
                less_accurate = fmean(scores) < fmean(peer_scores) - MAX_LOSS
                if too_slow or less_accurate:
                    targets_met = False
            table.append(table_row(f"tagvec {model}", own, ratio, scores))
    print(f"{settings}\n{format_table(table)}")
    sys.exit(0 if targets_met else 1)


if __name__ == "__main__":
    main()
