"""The thesis's protocol on the real photos of unseen-photos, with the vectors that --general names.

Gains are paired by class, with 95% intervals. The parts are: table, rows and visualness.
"""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import tagvec
from benchmarks.blend import shown, with_random_columns
from benchmarks.held_out_rows import Rows, mean_interval
from benchmarks.measure import DATA, parser_for
from embeddings.recipes.class_vectors import ClassVectors
from embeddings.recipes.lexicon import WordLexicon
from embeddings.recipes.recipe import Recipe, RecipeValidation
from embeddings.recipes.word_weights import ClassMeans
from pipeline.classes.class_list import ClassEntry, class_from_name, parse_class_list
from pipeline.classes.imagenet import lemmas
from pipeline.engine.options import MachineOptions
from pipeline.engine.runner import Runner
from pipeline.labelling.options import DEFAULT_BACKBONE
from pipeline.prototypes.texts import ClassTexts
from pipeline.report.statistics import paired_difference
from pipeline.sources.flickr.plan import VisualnessOptions
from pipeline.sources.flickr.visualness.table import as_csv
from pipeline.stages.features import FeatureOptions
from pipeline.store import open_store
from pipeline.workflows.visualness import Measured, VisualnessSources, measure_visualness
from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes

PHOTOS = DATA / "unseen-photos/features.npz"
CLASSES = DATA / "unseen-photos/classes.tsv"
MODELS = ("ridge-s2v", "eszsl", "devise", "sync", "best")
ENCODER = "hf:sentence-transformers/all-mpnet-base-v2"
DRAWS = 8


def by_class(
    vectors: Any,
    recipe: str,
    model: str,
    features: Any = PHOTOS,
    classes: Any = CLASSES,
    **more: Any,
) -> dict[str, float]:
    built = tagvec.prototypes(classes, vectors=vectors, recipe=recipe, features=features, **more)
    scores = tagvec.evaluate(
        features=features, classes=classes, prototypes=built, model=model, runs=1
    )
    return scores.per_class_top1


def with_gain(own: dict[str, float], base: dict[str, float]) -> str:
    return f"{np.mean(list(own.values())):.1f} {shown(paired_difference([own], [base]))}"


def table(sides: dict[str, Any]) -> None:
    for model in MODELS:
        base = by_class(sides["general"], "best", model)
        for name, vectors in sides.items():
            if model in ("ridge-s2v", "best") or name not in ("control", "blend and encoder"):
                print(model, name, with_gain(by_class(vectors, "best", model), base), flush=True)


def on_rows(sides: dict[str, Any]) -> None:
    task = f"rows:{DEFAULT_BACKBONE}", DATA / "goz"
    for recipe, model in (("name", "ridge-s2v"), ("best", "ridge-s2v"), ("best", "best")):
        base = by_class(sides["general"], recipe, model, *task)
        for name, vectors in sides.items():
            gain = with_gain(by_class(vectors, recipe, model, *task), base)
            print("ImageNet-500 rows:", recipe, model, name, gain, flush=True)


def measured(sources: VisualnessSources, classes: list[ClassEntry]) -> Measured:
    runner = Runner(open_store(None), MachineOptions().resources())
    features = FeatureOptions(backbone="resnet50.a1_in1k")
    return measure_visualness(runner, None, sources, VisualnessOptions(), features, classes)


def visualness(general: Any) -> None:
    from_rows = VisualnessSources(rows=DEFAULT_BACKBONE)
    folder = DATA / "tagged-photos"
    from_photos = VisualnessSources(images=folder / "photos", tags=folder / "tags.jsonl")
    plain = by_class(general, "name+definition", "ridge-s2v")
    print("definition", with_gain(plain, plain))
    print("attention", with_gain(by_class(general, "name+attention", "ridge-s2v"), plain))
    for name, sources in {"rows": from_rows, "photos": from_photos}.items():
        found = measured(sources, parse_class_list(CLASSES).classes)
        Path(f"{name}.csv").write_text(as_csv(found.scores, found.visualness))
        own = by_class(general, "name+visualness", "ridge-s2v", visualness=f"{name}.csv")
        common = [word for word, score in found.scores.items() if score.images >= 15]
        common.sort(key=found.visualness.measured.__getitem__, reverse=True)
        print(f"visualness from {name}", with_gain(own, plain), common[:8], common[-8:], flush=True)

    rows = Rows.load()
    draws = rows.draws(np.arange(len(rows.ids)), DRAWS)
    tested = set(np.concatenate(draws).tolist())
    classes = [
        class_from_name(synset, lemmas()[synset], "unseen" if row in tested else "seen")
        for row, synset in enumerate(rows.ids)
    ]
    plain_recipe = Recipe(("name", "definition"))
    vectors = ClassVectors(WordLexicon(general), ClassTexts.of(classes, plain_recipe, None).texts)
    held_out = np.random.default_rng(0).permutation(np.flatnonzero(~rows.is_test))[:1000]

    def top1(matrix: Floats, *sets: Any) -> Floats:
        return np.array(rows.top1(ridge, Prototypes(rows.ids, matrix).normalised(), *sets))

    ridge = rows.tuned_ridge(Prototypes(rows.ids, plain_recipe.transform(vectors)).normalised())
    means = ClassMeans(rows.weights, (~rows.is_test).astype(int))
    validation = RecipeValidation(means, lambda matrix: float(top1(matrix, held_out)[0]))
    weighed = replace(plain_recipe, parts=("name", "visualness"))
    recipes = {
        "definition": plain_recipe,
        "attention": Recipe(("name", "attention")),
        "visualness": replace(weighed, visualness=measured(from_rows, classes).visualness),
    }
    scores = {}
    for name, recipe in recipes.items():
        scores[name] = top1(recipe.fit(vectors, validation).transform(vectors), *draws)
        gain = shown(mean_interval(scores[name] - scores["definition"]))
        print(f"{DRAWS} draws of rows: {name} {scores[name].mean():.1f} {gain}", flush=True)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--general", type=Path, required=True)
    parser.add_argument("parts", nargs="*", default=["table", "rows", "visualness"])
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    general = tagvec.load_vectors(given.general)
    files = sorted([*DATA.glob("flickr/*.jsonl.gz"), *DATA.glob("captions/*.jsonl.gz")])
    pairs = tagvec.count_pairs(tagvec.import_corpus(files))
    blend = tagvec.train(pairs, start_from=given.general)
    control = with_random_columns(general)
    sides: dict[str, Any] = {"general": general, "blend": blend}
    sides["control"] = dict(zip(control.words, control.matrix, strict=True))
    if "table" in given.parts:
        trained = {
            name: tagvec.train(pairs, model=name) for name in ("word2vec", "glove", "fasttext")
        }
        table(sides | trained | {"blend and encoder": [blend, ENCODER]})
    if "rows" in given.parts:
        narrow = tagvec.train(pairs, start_from=given.general, tag_dim=0)
        on_rows(sides | {"blend --tag-dim 0": narrow})
    if "visualness" in given.parts:
        visualness(general)


if __name__ == "__main__":
    main()
