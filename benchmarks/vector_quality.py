"""How well word vectors recognise classes from their names: ridge-s2v's top-1 on three tests."""

from pathlib import Path
from statistics import fmean

import numpy as np

import pipeline
from benchmarks.held_out_rows import Rows
from benchmarks.measure import DATA
from embeddings.recipes.best import recipe_of
from embeddings.recipes.class_vectors import ClassVectors
from embeddings.recipes.lexicon import WordLexicon
from pipeline.classes.class_list import parse_class_list
from pipeline.pairs.files import StoredPairs
from pipeline.prototypes.texts import ClassTexts
from pipeline.store.artifact import open_artifact
from pipeline.workflows.config import Config
from pipeline.workflows.grid import Grid, runner_for
from zsl.datasets.prototypes import Prototypes

DATASETS = ("cifar100", "imagenet-mini")
DRAWS = 8


def image_scores(vectors: Path, store: Path) -> list[float]:
    """The mean over all splits, for each of `DATASETS`."""
    datasets = {
        name: {"features": f"{DATA / name}/features.npz", "classes": f"{DATA / name}/split*.tsv"}
        for name in DATASETS
    }
    config = Config.model_validate({"embeddings": {"own": {"file": vectors}}, "datasets": datasets})
    rows = Grid(config, runner_for(config, str(store), None)).run().summary()
    return [fmean(row["top1"] for row in rows if row["dataset"] == name) for name in DATASETS]


class RowsTest:
    """Eight disjoint draws of 500 of a classifier's rows, among the classes that a corpus names."""

    def __init__(self, pairs: Path) -> None:
        every_row = Rows.load()
        class_list = pairs.with_name("classes.txt")
        class_list.write_text("\n".join(every_row.ids))
        self._recipe = recipe_of(("name",))
        classes = parse_class_list(class_list, "auto").classes
        texts = ClassTexts.of(classes, self._recipe, None).texts
        vocabulary = set(StoredPairs(open_artifact(pairs, "pairs")).words)
        named = []
        for number, text in enumerate(texts):
            if any(name.words and vocabulary.issuperset(name.words) for name in text.synonyms):
                named.append(number)
        self.rows = Rows([every_row.ids[number] for number in named], every_row.weights[named])
        self._texts = [texts[number] for number in named]

    def score(self, vectors: Path) -> float:
        """The mean over the draws, of a model that is fitted on all the other classes."""
        lexicon = WordLexicon(pipeline.load_vectors(vectors))
        matrix = self._recipe.transform(ClassVectors(lexicon, self._texts))
        prototypes = Prototypes(self.rows.ids, matrix).normalised()
        draws = self.rows.draws(np.arange(len(self._texts)), DRAWS)
        return fmean(self.rows.top1(self.rows.tuned_ridge(prototypes), prototypes, *draws))
