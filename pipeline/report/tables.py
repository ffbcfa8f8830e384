"""The content of `results.json`, arranged as the report shows it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, NamedTuple

from pipeline.report.published import Quoted, published_figure
from pipeline.report.statistics import Interval, interval, paired_difference

WORST_SHOWN = 12
CONFUSIONS_SHOWN = 3
CURVES_SHOWN = 5
# The keys that say where in the grid of experiments a row of scores belongs.
PLACE = ("dataset", "corpus", "embedding", "recipe", "model")


class ClassScore(NamedTuple):
    """A class's accuracy, and the names and shares of its commonest wrong labels."""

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
        """The vectors' name, such as `photos/word2vec`."""
        return f"{self.corpus}/{self.embedding}" if self.corpus else self.embedding

    @property
    def label(self) -> str:
        """How the report names the cell."""
        return ", ".join(part for part in (self.vectors, self.recipe, self.model) if part)

    @property
    def by_class(self) -> list[dict[str, float]]:
        """For each split, the top-1 of each class."""
        return [split["per_class_top1"] for split in self.splits]

    @cached_property
    def top1(self) -> Interval:
        """The mean top-1, with its confidence interval."""
        return interval(self.by_class)

    @property
    def published_figure(self) -> Quoted | None:
        """The thesis's figure for the same protocol, if there is one."""
        return published_figure(self.splits[0])

    @property
    def off_protocol(self) -> str | None:
        """Why the score cannot stand beside those of its benchmark, if it cannot."""
        for split in self.splits:
            if "off_protocol" in split:
                return split["off_protocol"]
        return None

    @property
    def is_proxy(self) -> bool:
        """Whether it was scored on a classifier's rows, and not on images."""
        return bool(self.splits[0].get("proxy"))

    @property
    def is_ablation(self) -> bool:
        """Whether it was scored on random subsets of the attributes."""
        return "draw" in self.splits[0]

    def mean(self, *keys: str) -> float | None:
        """Average over the splits the figure that these nested keys lead to, if any has it."""
        values: list[Any] = self.splits
        for key in keys:
            values = [each[key] for each in values if each.get(key) is not None]
        return fmean(values) if values else None

    def worst(self) -> list[ClassScore]:
        """Return the classes with the lowest top-1."""
        return self.classes()[:WORST_SHOWN]

    def classes(self) -> list[ClassScore]:
        """Return each class's top-1, averaged over the splits that test it, lowest first."""
        names: dict[str, str] = {}
        accuracies = defaultdict(list)
        confusions = defaultdict(list)
        for split in self.splits:
            names |= split["names"]
            for class_id, top1 in split["per_class_top1"].items():
                accuracies[class_id].append(top1)
                confusions[class_id].append(split["confusions"].get(class_id, {}))
        classes = []
        for class_id, values in accuracies.items():
            commonest = _commonest_confusions(confusions[class_id])
            taken_for = [(names[other], share) for other, share in commonest]
            classes.append(ClassScore(names[class_id], fmean(values), taken_for))
        return sorted(classes, key=lambda each: each.top1)

    def error_distances(self) -> list[tuple[int, float]]:
        """Return each distance in WordNet from the true class, and its share of predictions."""
        by_split = [split["errors"]["by_distance"] for split in self.splits]
        farthest = max((int(distance) for shares in by_split for distance in shares), default=0)
        rows = []
        for distance in range(farthest + 1):
            share = fmean(shares.get(str(distance), 0) for shares in by_split)
            rows.append((distance, share))
        return rows


@dataclass(frozen=True)
class Section:
    """The part of the report about one data set."""

    name: str
    all_entries: list[Entry]

    @cached_property
    def entries(self) -> list[Entry]:
        """The cells of the main table, which leaves out the attribute ablations."""
        return [each for each in self.all_entries if not each.is_ablation]

    @cached_property
    def best(self) -> Entry:
        """The cell that scores best on validation classes."""
        return max(self.entries, key=lambda each: each.mean("validation_top1") or 0)

    @property
    def corpora(self) -> list[str | None]:
        """The table's columns. None, for vectors without a corpus, comes first."""
        corpora = dict.fromkeys(entry.corpus for entry in self.entries)
        return sorted(corpora, key=lambda corpus: corpus is not None)

    def grid(self) -> dict[str, dict[str, dict[str | None, Entry]]]:
        """As in the thesis's Table 3.1: by embedding, then by model, with a column per corpus."""
        groups: dict[str, dict[str, dict[str | None, Entry]]] = {}
        for entry in self.entries:
            heading = f"{entry.embedding}, {entry.recipe}" if entry.recipe else entry.embedding
            models = groups.setdefault(heading, {})
            cells = models.setdefault(entry.model, {})
            cells[entry.corpus] = entry
        return groups

    def differences(self) -> list[tuple[Entry, Entry, Interval]]:
        """Compare each recipe with the first one that has the same vectors and model."""
        baselines: dict[tuple[str, str], Entry] = {}
        rows = []
        for entry in self.entries:
            baseline = baselines.setdefault((entry.vectors, entry.model), entry)
            if entry is not baseline:
                rows.append((entry, baseline, paired_difference(entry.by_class, baseline.by_class)))
        return rows

    def embedding_differences(self) -> list[tuple[Entry, Entry, Interval]]:
        """Compare each embedding with the first that has the same model, and recipe if any."""
        rows = []
        for entry in self.entries:
            peers = [each for each in self.entries if each.model == entry.model]
            baseline = next(each for each in peers if each.recipe in (None, entry.recipe))
            if entry is not baseline:
                rows.append((entry, baseline, paired_difference(entry.by_class, baseline.by_class)))
        return rows

    def generalised(self) -> list[Entry]:
        """Return the cells that were also tested among seen and unseen classes together."""
        return [each for each in self.entries if each.splits[0]["generalised"]]

    def curves(self) -> list[Entry]:
        """Return the cells with the largest area under the seen-unseen curve (AUSUC)."""
        entries = self.generalised()
        entries.sort(key=lambda entry: entry.mean("generalised", "ausuc") or 0, reverse=True)
        return entries[:CURVES_SHOWN]

    def ablation(self) -> list[tuple[int, float, float]]:
        """Return each number of attributes, with the mean and deviation of top-1 over the draws."""
        draws = {}
        for entry in self.all_entries:
            if entry.is_ablation:
                count = entry.splits[0]["attributes"]
                draws[count] = [split["top1"] for split in entry.splits]
        return [(count, fmean(top1), stdev(top1)) for count, top1 in sorted(draws.items())]


def sections(scores: Iterable[dict[str, Any]]) -> list[Section]:
    """Group rows of scores into cells, and the cells by data set."""
    cells = defaultdict(list)
    for row in scores:
        cells[tuple(row[key] for key in PLACE)].append(row)
    datasets = defaultdict(list)
    for (dataset, corpus, embedding, recipe, model), splits in cells.items():
        datasets[dataset].append(Entry(dataset, corpus, embedding, recipe, model, splits))
    return [Section(name, entries) for name, entries in datasets.items()]


def _commonest_confusions(by_split: list[dict[str, float]]) -> list[tuple[str, float]]:
    """The wrong labels that one class got most, with their mean shares over the splits."""
    means: defaultdict[str, float] = defaultdict(float)
    for shares in by_split:
        for label, share in shares.items():
            means[label] += share / len(by_split)
    return sorted(means.items(), key=lambda item: item[1], reverse=True)[:CONFUSIONS_SHOWN]
