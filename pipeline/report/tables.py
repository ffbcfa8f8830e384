"""The content of `results.json`, arranged as the report shows it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, NamedTuple

from pipeline.report.intervals import Interval, interval, paired_difference
from pipeline.report.published import Quoted, quoted

WORST_SHOWN = 12
CURVES_SHOWN = 5
PLACE = ("dataset", "corpus", "embedding", "recipe", "model")


class WeakClass(NamedTuple):
    name: str
    top1: float
    taken_for: list[tuple[str, float]]


@dataclass(frozen=True)
class Entry:
    """A cell of the grid, with its scores on each split."""

    dataset: str
    corpus: str | None
    embedding: str
    recipe: str | None
    model: str
    splits: list[dict[str, Any]]

    @property
    def vectors(self) -> str:
        return "/".join(filter(None, [self.corpus, self.embedding]))

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.vectors, self.recipe, self.model]))

    @property
    def by_class(self) -> list[dict[str, float]]:
        return [split["per_class_top1"] for split in self.splits]

    @cached_property
    def top1(self) -> Interval:
        return interval(self.by_class)

    @property
    def quoted(self) -> Quoted | None:
        return quoted(self.splits[0])

    @property
    def is_ablation(self) -> bool:
        return "draw" in self.splits[0]

    def mean(self, *keys: str) -> float | None:
        """Over the splits, of the figure that these keys lead to."""
        values: list[Any] = self.splits
        for key in keys:
            values = [each[key] for each in values if each.get(key) is not None]
        return fmean(values) if values else None

    def worst(self) -> list[WeakClass]:
        tests, names = defaultdict(list), dict[str, str]()
        for split in self.splits:
            names |= split["names"]
            for class_id, top1 in split["per_class_top1"].items():
                tests[class_id].append((top1, split["confusions"].get(class_id, {})))
        weak = []
        for class_id, own in tests.items():
            wrong: defaultdict[str, float] = defaultdict(float)
            for other, share in (item for _, taken in own for item in taken.items()):
                wrong[other] += share / len(own)
            likeliest = sorted(wrong, key=wrong.__getitem__, reverse=True)[:3]
            taken_for = [(names[other], wrong[other]) for other in likeliest]
            weak.append(WeakClass(names[class_id], fmean(top1 for top1, _ in own), taken_for))
        return sorted(weak, key=lambda each: each.top1)[:WORST_SHOWN]

    def error_distances(self) -> list[tuple[int, float]]:
        shares = [split["errors"]["by_distance"] for split in self.splits]
        far = max((int(distance) for each in shares for distance in each), default=0)
        return [(d, fmean(each.get(str(d), 0) for each in shares)) for d in range(far + 1)]


@dataclass(frozen=True)
class Section:
    """One data set."""

    name: str
    everything: list[Entry]

    @cached_property
    def entries(self) -> list[Entry]:
        return [each for each in self.everything if not each.is_ablation]

    @cached_property
    def best(self) -> Entry:
        """On validation classes."""
        return max(self.entries, key=lambda each: each.mean("validation_top1") or 0)

    @property
    def corpora(self) -> list[str | None]:
        return sorted(dict.fromkeys(each.corpus for each in self.entries), key=bool)

    def grid(self) -> dict[str, dict[str, dict[str | None, Entry]]]:
        """As in the thesis's Table 3.1: by embedding, then by model, with a column per corpus."""
        groups: dict[str, dict[str, dict[str | None, Entry]]] = {}
        for each in self.entries:
            group = groups.setdefault(", ".join(filter(None, [each.embedding, each.recipe])), {})
            group.setdefault(each.model, {})[each.corpus] = each
        return groups

    def differences(self) -> list[tuple[Entry, Entry, Interval]]:
        """Each recipe against the first one, with the same vectors and model."""
        firsts: dict[tuple[str, str], Entry] = {}
        pairs = [
            (each, firsts.setdefault((each.vectors, each.model), each)) for each in self.entries
        ]
        return [(a, b, paired_difference(a.by_class, b.by_class)) for a, b in pairs if a is not b]

    def generalised(self) -> list[Entry]:
        return [each for each in self.entries if each.splits[0]["generalised"]]

    def curves(self) -> list[Entry]:
        ranked = sorted(self.generalised(), key=lambda e: -(e.mean("generalised", "ausuc") or 0))
        return ranked[:CURVES_SHOWN]

    def ablation(self) -> list[tuple[int, float, float]]:
        """The number of attributes, and the mean and deviation of top-1 over the draws."""
        draws = {
            each.splits[0]["attributes"]: [split["top1"] for split in each.splits]
            for each in self.everything
            if each.is_ablation
        }
        return [(count, fmean(own), stdev(own)) for count, own in sorted(draws.items())]


def sections(scores: Iterable[dict[str, Any]]) -> list[Section]:
    cells, datasets = defaultdict(list), defaultdict(list)
    for row in scores:
        cells[tuple(row[key] for key in PLACE)].append(row)
    for (dataset, corpus, embedding, recipe, model), splits in cells.items():
        datasets[dataset].append(Entry(dataset, corpus, embedding, recipe, model, splits))
    return [Section(name, entries) for name, entries in datasets.items()]
