"""tagvec against each stock trainer and against an earlier commit: time, memory and quality.

All sides get the same threads, dimensions and epochs, and otherwise keep their own defaults. gensim
and fasttext also run with tagvec's learning rate and subsampling, in case those suit them better.
tagvec is timed as the whole `tagvec train` command (start-up, loading, sampling, checkpoints,
saving), with its kernels compiled beforehand, as they are after the first use. A peer is timed on
its training call alone, with its input prepared. The reference GloVe needs TAGVEC_GLOVE_PYTHON.
It has no noise pairs, so the ratios are for the published GloVe. svd keeps its default epochs.

Quality is ridge-s2v's top-1 from class names: on eight draws of 500 of a classifier's rows, and
over all splits of cifar100 and imagenet-mini. The table holds means over the seeds, and the plot
also their range. With its defaults, this takes several hours, nearly all of them in the peers.
"""

import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import ROOT, parser_for
from benchmarks.plots import Point, plot
from benchmarks.training_runs import Corpus, Run, Settings, check_out
from embeddings.trainers import make_trainer
from embeddings.trainers.glove import PUBLISHED_X_MAX
from pipeline.results import format_table

# Each model's stock trainer, and how many times faster tagvec aims to be.
PEERS = {
    "word2vec": ("gensim", 20),
    "fasttext": ("fasttext", 25),
    "glove": ("glove-python-binary", 10),
}
MODELS = (*PEERS, "svd")
SKIPGRAM_MODELS = ("word2vec", "fasttext")
CORPORA = ("flickr", "flickr+captions")
BASELINE = "6e7d112"
TIMES_FASTER_THAN_BASELINE = {"word2vec": 1.8, "fasttext": 1.8, "glove": 1.8, "svd": 2}
MAX_LOSS = 0.5  # the points of top-1 by which tagvec may fall behind
EPOCHS = 5  # of the table

Curve = dict[int, list[Run]]  # each seed's run, by epochs; 0 stands for the default


def measure(corpus: Corpus, model: str, baseline: Path, given: Namespace) -> dict[str, Curve]:
    """Each side's runs, by its name."""

    def curve(run: Callable[[Settings], Run], epochs: list[int], seeds: int, **own: float) -> Curve:
        runs = {}
        for count in epochs:
            settings = {"dim": given.dim, "threads": given.threads, **own}
            if count:
                settings["epochs"] = count
            runs[count] = [run(settings | {"seed": seed}) for seed in range(seeds)]
        return runs

    today = partial(corpus.run_command, ROOT, model)
    earlier = partial(corpus.run_command, baseline, model)
    if model == "svd":
        return {
            "tagvec": curve(today, [0], given.seeds),
            BASELINE: curve(earlier, [0], given.seeds),
        }

    published = {"x_max": PUBLISHED_X_MAX} if model == "glove" else {}
    curves = {
        "tagvec": curve(today, sorted({*given.epochs, EPOCHS}), given.seeds, **published),
        BASELINE: curve(earlier, [EPOCHS], given.seeds, **published),
    }
    if model == "glove":
        curves["tagvec with noise pairs"] = curve(today, [EPOCHS], given.seeds)
    if given.peer_seeds:
        name, peer = PEERS[model][0], partial(corpus.run_peer, model)
        curves[name] = curve(peer, sorted({*given.peer_epochs, EPOCHS}), given.peer_seeds)
        if model in given.retune:
            own = (
                make_trainer(model, "native").with_automatic_settings(corpus.pairs.size).settings()
            )
            shared = {key: own[key] for key in ("learning_rate", "sample")}
            curves[f"{name}, tagvec's settings"] = curve(peer, [EPOCHS], given.peer_seeds, **shared)
    return curves


def table_run(curve: Curve) -> Run:
    """The mean of the runs that the table shows."""
    return Run(*np.mean(curve.get(EPOCHS) or curve[0], axis=0).tolist())


def shortfalls(model: str, curves: dict[str, Curve]) -> list[str]:
    """A sentence for each target that tagvec misses."""
    targets = {BASELINE: TIMES_FASTER_THAN_BASELINE[model]}
    if model in PEERS and PEERS[model][0] in curves:
        targets.update([PEERS[model]])
    own = table_run(curves["tagvec"])
    missed = []
    for name, times in targets.items():
        other = table_run(curves[name])
        if other.seconds < times * own.seconds:
            missed.append(f"{model} is not {times} times faster than {name}")
        if own.rows < other.rows - MAX_LOSS:
            missed.append(f"{model} scores lower than {name} by rows")
        if own.cifar100 + own.imagenet_mini < other.cifar100 + other.imagenet_mini - 2 * MAX_LOSS:
            missed.append(f"{model} scores lower than {name} on the mean of the image sets")
    return missed


def points(curve: Curve) -> list[Point]:
    """Top-1 by rows against seconds."""
    found = []
    for runs in curve.values():
        mean = Run(*np.mean(runs, axis=0).tolist())
        scores = [run.rows for run in runs]
        found.append(Point(mean.seconds, mean.rows, min(scores), max(scores)))
    return found


def read_arguments() -> Namespace:
    parser = parser_for(__doc__)
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=CORPORA)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--dim", type=int, default=300)
    parser.add_argument("--epochs", type=int, nargs="*", default=[1, 2, 10], help="beside 5")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peer-epochs", type=int, nargs="*", default=[1, 2], help="beside 5")
    parser.add_argument("--peer-seeds", type=int, default=3, help="0 leaves the peers out")
    parser.add_argument(
        "--retune",
        nargs="*",
        choices=SKIPGRAM_MODELS,
        default=SKIPGRAM_MODELS,
        help="the models whose peer also runs with tagvec's settings",
    )
    parser.add_argument("--plots", type=Path, default=Path(), help="the folder for the plots")
    parser.add_argument("--keep", type=Path, help="work here, and reuse the runs recorded here")
    return parser.parse_args()


def main() -> None:
    """Print and plot the comparison, and exit with 1 if tagvec misses a target."""
    given = read_arguments()
    table = [["corpus", "model", "trainer", "ratio", *Run._fields]]
    missed = []
    with TemporaryDirectory() as scratch:
        home = Path(given.keep or scratch).resolve()
        baseline = check_out(BASELINE, home / BASELINE)
        for corpus_name in given.corpora:
            corpus = Corpus(home / corpus_name, corpus_name.split("+"))
            panels = {}
            for model in given.models:
                curves = measure(corpus, model, baseline, given)
                missed += [f"{corpus_name}: {each}" for each in shortfalls(model, curves)]
                for name, curve in curves.items():
                    run = table_run(curve)
                    ratio = run.seconds / table_run(curves["tagvec"]).seconds
                    cells = [f"{figure:.1f}" for figure in run]
                    table.append([corpus_name, model, name, f"{ratio:.2f}", *cells])
                if model in PEERS:
                    panels[model] = {name: points(curve) for name, curve in curves.items()}
            if panels:
                path = given.plots / f"time-to-quality-{corpus_name}.png"
                plot(panels, "seconds", "top-1 among 500 classes, by rows", path)
    print(format_table(table), *missed, sep="\n")
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
