"""Fits the weights that `tagvec classify --image-text none` uses, on ImageNet classes.

    python -m benchmarks.from_names_weights [--store STORE]

The photos are the 150 of `images`, in 30 classes. Each task lists some of those classes, by their
first names, with some of their relatives in WordNet that have no photo. A share of the listed
classes is hidden: their rows are removed from the backbone, so they must be predicted. Some tasks
leave photos' classes off the list, and some keep few photos of some classes.
The weights minimise the log loss over all tasks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from benchmarks.measure import DATA, parser_for
from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry
from pipeline.classes.senses import rank_senses
from pipeline.classes.wordnet import open_wordnet
from pipeline.cli.console import console_runner
from pipeline.engine.options import MachineOptions
from pipeline.engine.runner import Runner
from pipeline.labelling.labeller import name_prototypes
from pipeline.labelling.matching import RowMatcher
from pipeline.labelling.options import DEFAULT_BACKBONE
from pipeline.networks import DEFAULT_VECTORS
from pipeline.stages.benchmarks import ClassifierRowsStage, RowPrototypesStage, load_head
from pipeline.stages.features import FeatureOptions
from pipeline.vectors.opening import combined_input
from pipeline.workflows.scoring import extract_features
from zsl.arrays import Floats, Integers
from zsl.from_names import scoring
from zsl.from_names.head import Evidence, Head, gather_evidence, softmax
from zsl.from_names.scoring import Weights

# The shares of hidden classes and of classes left off the list, the number of listed classes
# without photos, and the fewest photos that a class keeps of its five.
KINDS = [
    (0.2, 0.1, 70, 5),
    (0.5, 0, 15, 1),
    (0.2, 0, 0, 5),
    (0.5, 0, 0, 5),
    (0.2, 0.1, 0, 1),
    (0.5, 0, 0, 1),
    (1, 0, 0, 3),
]
DRAWS = 3
ALONE = ("own_offset", "own", "matched_offset", "broader", "predicted", "similar", "none")


@dataclass(frozen=True)
class Task:
    """One list's evidence. A photo whose class is not listed has the number after the last."""

    evidence: Evidence
    truth: Integers


class TaskMaker:
    """Draws tasks from the real photos."""

    def __init__(self, runner: Runner) -> None:
        options = FeatureOptions(backbone=DEFAULT_BACKBONE)
        with np.load(extract_features(runner, DATA / "images", options).path) as photos:
            self.features = photos["features"]
            self.labels = photos["labels"].tolist()
        self.vectors = combined_input(runner, [DEFAULT_VECTORS])
        rows = runner.run(ClassifierRowsStage(DEFAULT_BACKBONE), "")
        learned = runner.run(RowPrototypesStage(rows, self.vectors), "")
        head, self.row_ids = load_head(rows, learned)
        assert isinstance(head, Head)
        self.head = head
        self.wordnet = open_wordnet(None, "to draw tasks")
        self.matcher = RowMatcher(self.wordnet, self.row_ids)
        self.rng = np.random.default_rng(0)
        self.shown = sorted(set(self.labels))

    def draw(self, hidden_share: float, unlisted_share: float, extra: int, fewest: int) -> Task:
        """One task of a kind. The regression stays as fitted on all 21,841 rows."""
        photos = self._photos(fewest)
        features = self.features[photos]
        synsets = [each for each in self.shown if self.rng.random() >= unlisted_share]
        synsets += self.rng.choice(self._relatives(), extra, replace=False).tolist()
        classes = []
        is_kept = np.ones(len(self.row_ids), bool)
        for synset in synsets:
            classes.append(ClassEntry(synset, (imagenet.lemmas()[synset].split(", ")[0],)))
            if self.rng.random() < hidden_share:
                is_kept[self.matcher.rows_under(synset)] = False
        head = replace(
            self.head,
            weights=self.head.weights[is_kept],
            biases=self.head.biases[is_kept],
            prototypes=self.head.prototypes[is_kept],
        )
        matcher = RowMatcher(self.wordnet, np.array(self.row_ids)[is_kept].tolist())
        senses = matcher.weighed_by_photos(rank_senses(classes, self.wordnet), head, features)
        rows = [match.rows for match in matcher.match(classes, senses)]
        # Half of the hidden classes also lose their parent, like a name that WordNet lacks.
        for number in np.flatnonzero(self.rng.random(len(rows)) < 0.5):
            rows[number] = rows[number]._replace(broader=np.zeros(0, np.int64))
        evidence = gather_evidence(head, features, rows, name_prototypes(classes, self.vectors))

        truth = np.array([[*synsets, label].index(label) for label in self.labels])
        return Task(evidence, truth[photos])

    def _photos(self, fewest: int) -> Integers:
        """The photos to label."""
        photos = []
        for synset in self.shown:
            own = self.rng.permutation(np.flatnonzero(np.array(self.labels) == synset)).tolist()
            count = self.rng.integers(fewest, len(own) + 1)
            photos += own[:count]
        return np.array(photos)

    def _relatives(self) -> list[str]:
        """The siblings of the photos' classes that have a row."""
        siblings: set[str] = set()
        for synset in self.shown:
            siblings.update(self.wordnet[self.wordnet[synset].hypernyms[0]].hyponyms)
        return sorted(siblings & set(self.row_ids) - set(self.shown))


def fit(tasks: Sequence[Task], weights: Weights, names: Sequence[str]) -> Weights:
    """Fit the named weights, and keep the others."""

    def with_values(values: Floats) -> Weights:
        return replace(weights, **dict(zip(names, values.tolist(), strict=True)))

    def loss(values: Floats) -> float:
        losses = []
        for task in tasks:
            logits, truth = scoring.class_logits(task.evidence, with_values(values)), task.truth
            right = softmax(logits)[np.arange(len(truth)), truth]
            losses.append(-np.log(right + 1e-4).mean())
        return float(np.mean(losses))

    start = [getattr(weights, name) for name in names]
    settings = {"eps": 1e-2, "maxiter": 15}  # a wide step, since the logits are 32-bit
    return with_values(minimize(loss, start, options=settings).x.round(2))


def accuracies(tasks: Sequence[Task], weights: Weights) -> Floats:
    """The top-1 of each kind of task, on the photos whose class is listed."""
    found = []
    for task in tasks:
        logits, truth = scoring.class_logits(task.evidence, weights), task.truth
        is_right = logits[:, :-1].argmax(axis=1) == truth
        found.append(100 * is_right[truth < logits.shape[1] - 1].mean())
    return np.reshape(found, (DRAWS, -1)).mean(axis=0).round(1)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--store")
    arguments = parser.parse_args()
    maker = TaskMaker(
        console_runner(MachineOptions(store=arguments.store, threads=arguments.threads))
    )
    tasks = [maker.draw(*kind) for kind in KINDS * DRAWS]
    weights = fit(tasks, Weights(), ALONE)
    print(f"top-1 by kind of task, for {KINDS}: {accuracies(tasks, weights)}")
    print(weights)


if __name__ == "__main__":
    main()
