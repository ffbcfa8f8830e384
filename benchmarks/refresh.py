"""What a refresh costs and keeps, against a full run, on the Flickr sample.

The shuffled records are cut into a first file and ten more, each 5% of the first one's size.
`tagvec publish`, with start_from = "latest", runs on the first file (the full run) and again after
the second has been added (the refresh); both times include start-up. The other nine refreshes, and
the full trainings to compare with, run the same config in this process and publish nothing.

Scores are ridge-s2v's top-1 on a classifier's rows, among 500 held-out classes at a time. The
classes are those with an odd WordNet id whose name the first file knows; training on was tuned on
the even ones. In each of two draws, each half of them is held out in turn.
"""

import gzip
import json
import random
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timm.data import ImageNetInfo

from benchmarks.measure import DATA, parser_for, tagvec
from pipeline import load_release
from pipeline.files.delimited import csv_text
from pipeline.labelling.options import DEFAULT_BACKBONE
from pipeline.pairs.files import StoredPairs
from pipeline.prototypes.builder import PROTOTYPES
from pipeline.results import format_table
from pipeline.workflows.config import load_config
from pipeline.workflows.grid import Grid, runner_for
from zsl.arrays import Floats, normalise_rows
from zsl.datasets.prototypes import Prototypes, load_prototypes
from zsl.datasets.samples import Samples
from zsl.features.classifier_rows import load_classifier_rows
from zsl.models.ridge import RidgeSemanticToVisual

GROWTH = 0.05
HELD_OUT = 500
DRAWS = 2
CONFIG = """\
threads = {threads}
[corpora.flickr]
files = {files}
[embeddings.{model}]
{start}
[datasets.classes]
classes = "../classes.csv"
[publish]
to = "releases"
rows = "none"
"""


def write_records(home: Path, refreshes: int, limit: int | None) -> None:
    lines: list[str] = []
    for path in sorted(DATA.glob("flickr/*.jsonl.gz")):
        with gzip.open(path, "rt", encoding="utf-8") as file:
            lines += file
    random.Random(1).shuffle(lines)
    lines = lines[:limit]
    first = len(lines) / (1 + GROWTH * refreshes)
    ends = [round(first * (1 + GROWTH * step)) for step in range(refreshes + 1)]
    for step, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        (home / f"records-{step}.jsonl").write_text("".join(lines[start:end]), "utf-8")


def write_config(folder: Path, model: str, step: int, start: str | None, threads: int) -> Path:
    folder.mkdir(exist_ok=True)
    files = json.dumps([f"../records-{each}.jsonl" for each in range(step + 1)])
    start_line = f"start_from = {json.dumps(start)}" if start else ""
    path = folder / "run.toml"
    path.write_text(CONFIG.format(threads=threads, files=files, model=model, start=start_line))
    return path


def grid_of(home: Path, model: str, step: int, start: str | None, threads: int) -> Grid:
    """All models share this store, so that each step is counted once."""
    config = load_config(write_config(home / "untimed", model, step, start, threads))
    return Grid(config, runner_for(config, str(home / "untimed" / "store"), threads))


def write_classes(home: Path, threads: int) -> tuple[list[str], Floats]:
    """Write the class list, and return its ids and their rows."""
    (home / "classes.csv").write_text("name\ntiger\n")
    grid = grid_of(home, "svd", 0, None, threads)
    _, counting = next(grid.pairs_stages())
    vocabulary = set(StoredPairs(grid.runner.run(counting, "")).words)

    rows = load_classifier_rows(DEFAULT_BACKBONE)
    info = ImageNetInfo("imagenet-22k")
    table = []
    chosen = []
    for row, synset in enumerate(rows.ids):
        name = info.label_name_to_description(synset).split(",")[0]
        words = re.findall(r"[a-z]+", name.lower())
        if int(synset[1:]) % 2 and words and vocabulary.issuperset(words):
            table.append((synset, name))
            chosen.append(row)
    (home / "classes.csv").write_text(csv_text([("id", "name"), *table]))
    return [synset for synset, _ in table], rows.weights[chosen]


def top1(rows: Floats, fitted_on: Prototypes, used_with: Prototypes) -> float:
    """The accuracy of a model that is fitted on one set of prototypes, and used with another."""
    every_class = np.arange(len(rows))
    samples = Samples(rows, every_class, every_class, len(rows))
    accuracies = []
    for draw in range(DRAWS):
        order = np.random.default_rng(draw).permutation(len(rows))
        for held_out in np.array_split(order, 2):
            seen = np.setdiff1d(every_class, held_out)
            model = RidgeSemanticToVisual().fit(samples.of_classes(seen), fitted_on.take(seen))
            for unseen in np.array_split(held_out, max(1, round(len(held_out) / HELD_OUT))):
                scores = model.scorer(used_with.take(unseen))(normalise_rows(rows[unseen]))
                accuracies.append(np.mean(scores.argmax(axis=1) == np.arange(len(unseen))))
    return 100 * float(np.mean(accuracies))


def measure(
    home: Path, model: str, ids: list[str], rows: Floats, refreshes: int, threads: int
) -> dict[str, str]:
    def train(step: int, start: str | None) -> tuple[str, float, float]:
        """The vectors' folder, their score, and the seconds that their training took."""
        grid = grid_of(home, model, step, start, threads)
        (vectors,) = grid.train().values()
        (built,) = grid.build_prototypes().values()
        prototypes = load_prototypes(built.path / PROTOTYPES).of(ids).normalised()
        return str(vectors.home), top1(rows, prototypes, prototypes), vectors.manifest.seconds

    folder = home / model
    seconds = []
    releases = []
    for step in (0, 1):
        config = write_config(folder, model, step, "latest", threads)
        seconds.append(tagvec(folder, "publish", config).seconds)
        release = load_release(folder / "releases" / "classes" / f"v{step + 1}")
        releases.append(Prototypes(release.ids, release.prototypes).of(ids))
    old, new = releases
    cosine = (old.vectors * new.vectors).sum(axis=1)[old.known & new.known].mean()
    scores = [top1(rows, old, old), top1(rows, new, new)]

    start = str(folder / "releases" / "classes" / "v2")
    for step in range(2, refreshes + 1):
        start, score, refresh_seconds = train(step, start)
        scores.append(score)
    _, first_full, _ = train(1, None)
    _, last_full, full_seconds = train(refreshes, None)
    print(f"{model}, full run and then each refresh:", *(f"{each:.1f}" for each in scores))
    return {
        "publish, full run (s)": f"{seconds[0]:.1f}",
        "publish, refresh (s)": f"{seconds[1]:.1f}",
        "refresh / full run": f"{seconds[1] / seconds[0]:.2f}",
        "training alone, last refresh / full": f"{refresh_seconds / full_seconds:.2f}",
        "mean prototype cosine, v1 and v2": f"{cosine:.3f}",
        "points that v1's classifier loses on v2": f"{scores[0] - top1(rows, old, new):.2f}",
        "top-1, first refresh": f"{scores[1]:.2f}",
        "top-1, full run on the same records": f"{first_full:.2f}",
        "top-1, last refresh": f"{scores[-1]:.2f}",
        "top-1, full run on all records": f"{last_full:.2f}",
    }


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--models", nargs="+", default=["word2vec", "fasttext", "svd"])
    parser.add_argument("--refreshes", type=int, default=10, choices=range(2, 21), metavar="N")
    parser.add_argument("--records", type=int, help="use only this many")
    given = parser.parse_args()
    with TemporaryDirectory() as temporary:
        home = Path(temporary)
        write_records(home, given.refreshes, given.records)
        ids, rows = write_classes(home, given.threads)
        print(f"{len(ids):,} classes")
        results = [
            measure(home, model, ids, rows, given.refreshes, given.threads)
            for model in given.models
        ]
    table = [[name, *(result[name] for result in results)] for name in results[0]]
    print(format_table([["", *given.models], *table]))


if __name__ == "__main__":
    main()
