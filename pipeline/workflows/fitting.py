"""Fitting a classifier on images of seen classes, and saving it."""

from collections.abc import Sequence
from pathlib import Path

from pipeline.classes.reading import read_classes
from pipeline.engine.runner import Runner
from pipeline.labelling.saved import FittedModel
from pipeline.prototypes.recipes import PrototypeOptions
from pipeline.prototypes.texts import ClassTexts
from pipeline.stages.benchmarks import rows_backbone, rows_benchmark
from pipeline.stages.features import FeatureOptions
from pipeline.stages.model import ModelStage
from pipeline.store.artifact import Artifact, Given
from pipeline.store.copies import write_text
from pipeline.store.output import check_destination, writing_folder
from pipeline.store.ownership import VECTORS_PATH
from pipeline.vectors.fitted import relatives_by_part
from pipeline.vectors.opening import absolute_location, combined_input
from pipeline.workflows.scoring import features_of, recipe_from
from pipeline.zeroshot.benchmarks import Benchmark
from pipeline.zeroshot.class_folders import seen_classes
from pipeline.zeroshot.hierarchy import Hierarchy


def fit_classifier(
    runner: Runner,
    images: Given,
    vectors: Sequence[str],
    model: str,
    options: PrototypeOptions,
    extraction: FeatureOptions,
    *,
    classes: Given | None,
    wordnet: Path | None,
    out: Path | None,
) -> tuple[Artifact, FittedModel]:
    """Fit on a folder of images per class, or on their features, and save the classifier."""
    recipe = recipe_from(options)
    if out:
        check_destination(out, "model")
    vectors_input = combined_input(runner, vectors)
    listed = read_classes(classes, runner) if classes else None
    backbone = rows_backbone([images])
    benchmark: Benchmark
    if backbone and listed:
        seen = [entry for entry in listed if entry.split != "unseen"]
        benchmark = rows_benchmark(runner, backbone, seen, wordnet)
    else:
        features = features_of(runner, images, extraction)
        benchmark = seen_classes(features, listed, images, runner.reporter)
    texts = ClassTexts.of(benchmark.classes(), recipe, wordnet)
    relatives = relatives_by_part(runner.store, vectors_input)
    hierarchy = Hierarchy.for_model(model, benchmark.classes(), wordnet)
    stage = ModelStage(
        benchmark,
        texts,
        vectors_input,
        recipe,
        model,
        options.seed,
        relatives,
        extraction.device,
        hierarchy,
    )
    artifact = runner.run(stage, model)
    if out:
        with writing_folder(out) as folder:
            folder.add_artifact(artifact)
            locations = [absolute_location(location) for location in vectors]
            write_text(folder.draft / VECTORS_PATH, "\n".join(locations))
    return artifact, FittedModel.load(artifact.path, stage.names)
