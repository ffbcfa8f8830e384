"""Extracting features, building one set of prototypes, and scoring it with one model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from embeddings.recipes.recipe import Recipe
from pipeline.classes.class_list import ClassEntry
from pipeline.classes.reading import read_classes
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.plugins.recipes import is_built_in, parts_of
from pipeline.prototypes.builder import PROTOTYPES, WORD_WEIGHTS
from pipeline.prototypes.recipes import PrototypeOptions, RecipeOptions, make_recipe
from pipeline.prototypes.texts import ClassTexts
from pipeline.sources.flickr.visualness.table import read_visualness
from pipeline.stages.benchmarks import classifier_rows, features_benchmark, rows_backbone
from pipeline.stages.features import FEATURES, FeatureOptions, FeatureShardStage, FeaturesStage
from pipeline.stages.prototypes import PrototypesStage
from pipeline.stages.scores import EvaluateOptions, EvaluateStage, read_scores
from pipeline.stages.seen_rows import seen_rows
from pipeline.store.artifact import Artifact, Given, Input
from pipeline.store.checksums import group_checksum
from pipeline.store.local import Store
from pipeline.store.manifest import digest
from pipeline.store.output import OutputFile
from pipeline.vectors.opening import VectorLocation, combined_input, local_paths
from pipeline.zeroshot.benchmarks import (
    Benchmark,
    FeaturesBenchmark,
    Xlsa17Benchmark,
    read_features,
    read_prototypes,
)
from zsl.datasets.xlsa17 import FEATURES as XLSA17_FEATURES
from zsl.errors import quote_first_few
from zsl.features.listing import ImageShard, list_shards

FEATURE_SUFFIXES = (".npz", ".h5", ".hdf5")


def shard_stages(
    store: Store, shards: Iterable[ImageShard], options: FeatureOptions
) -> Iterator[FeatureShardStage]:
    """A stage for each group of images, so that a stopped extraction keeps what it finished."""
    for shard in shards:
        checksum = group_checksum(shard.root, shard.names, store.local_state(""))
        if shard.only is not None:
            checksum = digest([checksum, sorted(shard.only)])
        yield FeatureShardStage(shard, checksum, options)


def extract_features(
    runner: Runner,
    images: Path,
    options: FeatureOptions,
    label: str = "",
    out: Path | None = None,
) -> Input:
    """Run the backbone over a folder of images. Returns the features file."""
    output = OutputFile(out, runner.store, images) if out else None
    dropped: Counter[str] = Counter()
    features = extract_shards(runner, list_shards(images, dropped), dropped, options, label)
    if output:
        output.copy_from(features.path)
    return features


def extract_shards(
    runner: Runner,
    shards: Sequence[ImageShard],
    dropped: Counter[str],
    options: FeatureOptions,
    label: str,
) -> Input:
    """The features file of some shards. `dropped` counts the files that are in none."""
    stages = shard_stages(runner.store, shards, options)
    parts = runner.run_together(stages, len(shards), f"extracting {label}".strip())
    return runner.run(FeaturesStage(parts, dict(+dropped)), label).file(FEATURES)


def features_of(runner: Runner, source: Given, options: FeatureOptions, label: str = "") -> Input:
    """A features file as it is, a classifier's rows, or the features of images."""
    backbone = rows_backbone([source])
    if backbone:
        return classifier_rows(runner, backbone)
    photos = photos_in_place(source)
    if photos:
        return extract_features(runner, photos, options, label)
    return runner.store.input_file(source)


def photos_in_place(source: Given) -> Path | None:
    """The folder or file of images that `source` names, or None if it holds their features."""
    is_path = isinstance(source, Path) and source.suffix.lower() not in FEATURE_SUFFIXES
    return Path(str(source)) if is_path else None


def build_prototypes(
    runner: Runner,
    classes: Given,
    vectors: Sequence[VectorLocation],
    options: PrototypeOptions,
    *,
    features: Sequence[Given],
    wordnet: Path | None,
    out: Path | None,
    weights: Path | None,
) -> Artifact:
    """Build a vector per class. With `features`, the recipe learns from the seen classes."""
    inputs = [classes, options.visualness, wordnet, *features, *local_paths(vectors)]
    output = OutputFile(out, runner.store, *inputs) if out else None
    weights_output = OutputFile(weights, runner.store, *inputs) if weights else None
    if weights and out and weights.resolve() == out.resolve():
        raise InputError("`out` and `weights` name the same file")
    recipe = recipe_from(options)
    if weights and not (recipe.reads_definitions and is_built_in(options.recipe)):
        raise InputError("`weights` needs a built-in recipe with a definition")
    entries = read_classes(classes, runner)
    benchmark: Benchmark | None = None
    if features:
        benchmark = features_benchmark(runner, features, entries, classes, wordnet)
    elif recipe.learns and isinstance(classes, Path) and (classes / XLSA17_FEATURES).is_file():
        benchmark = Xlsa17Benchmark(classes, runner.store)
    texts = ClassTexts.of(entries, recipe, wordnet)
    stage = PrototypesStage(texts, combined_input(runner, vectors), recipe, benchmark, options.seed)
    prototypes = runner.run(stage, "+".join(recipe.parts))
    if output:
        output.copy_from(prototypes.path / PROTOTYPES)
    if weights_output:
        weights_output.copy_from(prototypes.path / WORD_WEIGHTS)
    return prototypes


def evaluate_prototypes(
    runner: Runner,
    model: str,
    options: EvaluateOptions,
    *,
    features: Sequence[Given],
    classes: Given | None,
    prototypes: Given | None,
    xlsa17: Path | None,
    thesis: bool,
    wordnet: Path | None,
    unseen: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Score on features with a class list, or on an xlsa17 folder. Returns the scores' JSON.

    The ids of the `unseen` classes may stand in for the class list.
    """
    benchmark: Benchmark
    if unseen is not None:
        if classes or xlsa17 or not (features and prototypes):
            raise InputError("`unseen` needs `features` and `prototypes`, and replaces `classes`")
        benchmark = benchmark_of_ids(runner.store, features, prototypes, unseen)
    elif xlsa17 and not (features or classes):
        benchmark = Xlsa17Benchmark(xlsa17, runner.store)
    elif features and classes and prototypes and not xlsa17:
        entries = read_classes(classes, runner)
        benchmark = features_benchmark(runner, features, entries, classes, wordnet)
        if not benchmark.can_test:
            raise InputError(f"{features[0]} has a row for none of the unseen classes")
    else:
        raise InputError("give either `features`, `classes` and `prototypes`, or `xlsa17`")
    file = runner.store.input_file(prototypes) if prototypes else None
    rows = seen_rows(runner, benchmark, model, options.fit_on, wordnet)
    stage = EvaluateStage(benchmark, file, model, options, thesis, wordnet, rows=rows)
    return read_scores(runner.run(stage, model))


def recipe_from(options: PrototypeOptions) -> Recipe:
    """The one recipe that a command names. A setting that it would ignore is an error."""
    name = options.recipe
    visualness = None
    if options.visualness:
        if {"visualness", "definition"}.isdisjoint(parts_of(name)):
            raise InputError("`visualness` weighs definitions; try `recipe` name+visualness")
        name = name.replace("definition", "visualness")
        visualness = read_visualness(options.visualness)
    recipe = make_recipe(name, options, visualness)
    for setting, value in options.only(RecipeOptions).items():
        if value is not None and setting not in recipe.settings():
            raise InputError(f"the recipe {name} has no use for `{setting}`")
    return recipe


def benchmark_of_ids(
    store: Store, features: Sequence[Given], prototypes: Given, unseen: Sequence[str]
) -> FeaturesBenchmark:
    """Every label is a class, and is seen unless it is in `unseen`. Ids are taken as written."""
    if rows_backbone(features):
        raise InputError("a classifier's rows are matched by name; give `classes`, not `unseen`")
    files = [store.input_file(path) for path in features]
    labels: set[str] = set()
    for file in files:
        labels.update(read_features(file).labels.tolist())
    unseen_ids = set(unseen)
    if not unseen_ids:
        raise InputError("`unseen` is empty; name the classes to test on")
    without_images = sorted(unseen_ids - labels)
    if without_images:
        raise InputError(
            f"`unseen` names classes that have no images: {quote_first_few(without_images)}; "
            f"the labels are {quote_first_few(sorted(labels))}"
        )
    if labels == unseen_ids:
        raise InputError("`unseen` names every class, which leaves none to learn from")
    with_prototype = read_prototypes(store.input_file(prototypes)).ids
    without_prototype = sorted(labels.difference(with_prototype))
    if without_prototype:
        raise InputError(f"`prototypes` lacks the classes {quote_first_few(without_prototype)}")

    classes = []
    for label in sorted(labels):
        classes.append(ClassEntry(label, (label,), "unseen" if label in unseen_ids else "seen"))
    return FeaturesBenchmark(files, classes)
