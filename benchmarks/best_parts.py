"""What each part of `best` adds: from the thesis's recipe and ridge-s2v, one part at a time.

General-text vectors, all splits of cifar100 and imagenet-mini, and CUB's attributes. Every row
chooses its own hyper-parameters on held-out seen classes.
"""

from dataclasses import dataclass, replace
from math import inf
from statistics import fmean
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.measure import DATA, parser_for
from benchmarks.vector_quality import DATASETS
from pipeline.prototypes.builder import PROTOTYPES
from pipeline.results import format_table
from pipeline.workflows.config import Config
from pipeline.workflows.grid import Grid, runner_for
from pipeline.zeroshot.benchmarks import Xlsa17Benchmark
from zsl.arrays import power_normalise
from zsl.datasets.dataset import Dataset
from zsl.datasets.prototypes import Prototypes
from zsl.evaluation.protocol import evaluate
from zsl.models import MODELS, kernel_ridge, whitened_kernel

THESIS = "name+definition+parent"
Task = tuple[Dataset, Prototypes]


@dataclass(frozen=True)
class Variant:
    """A huge shrinkage is no whitening, and a tiny sharpness is a linear kernel."""

    whitened: bool = False
    power_normalise: bool = False
    curved: bool = False
    metric: bool = False
    emphasis: bool = False

    def top1(self, task: Task) -> float:
        model = whitened_kernel.WhitenedKernelRidge
        grid = {} if self.whitened else {"shrinkage": [1e6]}
        grid |= {} if self.curved else {"sharpness": [0.01]}
        grid |= {} if self.emphasis else {"emphasis": [0]}
        roots = power_normalise if self.power_normalise else lambda features: features
        with (
            patch.dict(model.GRID, grid),
            patch.object(whitened_kernel, "power_normalise", roots),
            patch.object(
                kernel_ridge, "METRIC_POWER", kernel_ridge.METRIC_POWER if self.metric else 0
            ),
            patch.object(whitened_kernel, "MIN_ATTRIBUTES", inf),
        ):
            return evaluate(model(), *task).top1


def ridge(task: Task) -> float:
    return evaluate(MODELS["ridge-s2v"](), *task).top1


KERNEL = Variant(whitened=True, power_normalise=True, curved=True)
ROWS = [
    ("the thesis's recipe, ridge-s2v", THESIS, ridge),
    ("+ the recipe best", "best", ridge),
    ("+ centring, class means, cosine", "best", Variant().top1),
    ("+ whitening", "best", Variant(whitened=True).top1),
    ("+ square roots", "best", Variant(whitened=True, power_normalise=True).top1),
    ("+ the kernel", "best", KERNEL.top1),
    ("+ stretching the prototypes", "best", replace(KERNEL, metric=True).top1),
    ("+ emphasis", "best", replace(KERNEL, metric=True, emphasis=True).top1),
    ("+ the steps for attributes", "best", lambda task: evaluate(MODELS["best"](), *task).top1),
]


def tasks(store: str) -> dict[tuple[str, str | None], list[Task]]:
    """By data set and recipe."""
    datasets = {
        name: {"features": f"{DATA / name}/features.npz", "classes": f"{DATA / name}/split*.tsv"}
        for name in DATASETS
    }
    general = {"general": {"file": DATA / "vectors/general-300d.vec.gz"}}
    config = Config.model_validate(
        {"embeddings": general, "datasets": datasets, "recipes": [THESIS, "best"]}
    )
    grid = Grid(config, runner_for(config, store, None))
    cub = Xlsa17Benchmark(DATA / "cub", grid.runner.store)
    attributes = cub.load(), cub.prototypes(None).normalised()
    found: dict[tuple[str, str | None], list[Task]] = {
        ("cub", recipe): [attributes] for recipe in config.recipes
    }
    for (split, _, recipe), artifact in grid.build_prototypes().items():
        if benchmark := grid.load_benchmarks()[split]:
            task = benchmark.load(), benchmark.prototypes(artifact.file(PROTOTYPES)).normalised()
            found.setdefault((split.dataset, recipe), []).append(task)
    return found


def main() -> None:
    parser_for(__doc__).parse_args()
    table = [["", *DATASETS, "cub"]]
    with TemporaryDirectory() as store:
        found = tasks(store)
        for name, recipe, top1 in ROWS:
            means = (fmean(map(top1, found[dataset, recipe])) for dataset in table[0][1:])
            table.append([name, *(f"{mean:.1f}" for mean in means)])
    print(format_table(table))


if __name__ == "__main__":
    main()
