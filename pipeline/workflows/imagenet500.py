"""ImageNet-500 from its test images alone, with the seen classes learned from their rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from pipeline.classes import imagenet500
from pipeline.classes.reading import read_classes
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.files.downloads.catalogue import CATALOGUE
from pipeline.files.downloads.fetching import fetch, remote_files
from pipeline.prototypes.builder import PROTOTYPES
from pipeline.prototypes.recipes import PrototypeOptions
from pipeline.prototypes.texts import ClassTexts
from pipeline.stages.benchmarks import rows_benchmark
from pipeline.stages.features import FeatureOptions
from pipeline.stages.prototypes import PrototypesStage
from pipeline.stages.scores import EvaluateOptions, EvaluateStage, read_scores
from pipeline.stages.seen_rows import seen_rows
from pipeline.vectors.opening import combined_input
from pipeline.workflows.scoring import extract_shards, recipe_from
from pipeline.zeroshot.benchmarks import FeaturesBenchmark
from zsl.errors import quote_first_few
from zsl.features.listing import ImageShard, list_shards

IMAGE_LIST = "goz_v1_urls.txt"
IMAGE_ID = re.compile(rb"n\d{8}_\d+")
CHECKED = (
    "The test images are those of the list. The model was fitted on the backbone's rows, "
    "where published scores were fitted on ILSVRC's images."
)


def run_imagenet500(
    runner: Runner,
    images: Path,
    vectors: Sequence[str],
    model: str,
    options: PrototypeOptions,
    extraction: FeatureOptions,
    *,
    protocol: Path,
    partial: bool,
    wordnet: Path | None,
) -> dict[str, Any]:
    """Check the images against the protocol's list, and score on them. Returns the scores' JSON."""
    recipe = recipe_from(options)
    classes = read_classes(protocol, runner)
    wanted = _listed_images(
        runner, protocol, {each.id for each in classes if each.split == "unseen"}
    )
    dropped: Counter[str] = Counter()
    shards, missing = _shards_of(images, wanted, dropped)
    if not shards or (missing and not partial):
        raise InputError(
            f"{images} lacks {len(missing):,} of the protocol's {len(wanted):,} test images, such "
            f"as {quote_first_few(sorted(missing))}; each belongs in a folder or tar file named "
            f"after its class{'. `partial` scores the rest, off-protocol' if shards else ''}"
        )

    # The prototypes come before the hours of extracting, so that a mistake shows at once.
    seen = [entry for entry in classes if entry.split != "unseen"]
    rows = rows_benchmark(runner, extraction.backbone, seen, wordnet)
    texts = ClassTexts.of(classes, recipe, wordnet)
    building = PrototypesStage(texts, combined_input(runner, vectors), recipe, rows, options.seed)
    prototypes = runner.run(building, options.recipe).file(PROTOTYPES)

    features = extract_shards(runner, shards, dropped, extraction, images.name)
    benchmark = FeaturesBenchmark([features], classes)
    scoring = EvaluateOptions(seed=options.seed, device=extraction.device)
    fitted_on = seen_rows(runner, benchmark, model, "rows", wordnet)
    stage = EvaluateStage(benchmark, prototypes, model, scoring, False, wordnet, rows=fitted_on)
    scores = read_scores(runner.run(stage, model))
    if "off_protocol" in scores:  # any other mark, as for unreadable images, stays
        scores["off_protocol"] = scores["off_protocol"].replace(imagenet500.UNCHECKED, CHECKED)
    return scores


def _listed_images(runner: Runner, protocol: Path, unseen: set[str]) -> set[str]:
    """The ids of the test images, from the protocol's folder or else downloaded."""
    path = protocol / IMAGE_LIST
    if not path.exists():
        path = runner.store.local_state(imagenet500.NAME) / IMAGE_LIST
    if not path.exists():
        item = CATALOGUE["imagenet-500-list"]
        fetch(remote_files(item, crawl="", count=0)[0], item, path.parent, runner.reporter)
    wanted = set()
    for number, line in enumerate(path.read_bytes().split(b"\n"), start=1):
        found = IMAGE_ID.search(line[:40])
        if found and found[0][:9].decode() in unseen:
            wanted.add(found[0].decode())
        elif line.strip():
            raise InputError(f"{path}, line {number}: it names no image of an unseen class")
    if not wanted:
        raise InputError(f"{path} lists no images")
    return wanted


def _shards_of(
    images: Path, wanted: set[str], dropped: Counter[str]
) -> tuple[list[ImageShard], set[str]]:
    """Shards of the wanted images, each taken once, and the ids of those that are missing."""
    missing = set(wanted)
    shards = []
    for shard in list_shards(images, dropped):
        names = set()
        for image in shard.images(Counter()):
            image_id = PurePosixPath(image.name).stem
            if image_id in missing and image_id.startswith(f"{image.label}_"):
                missing.remove(image_id)
                names.add(image.name)
        if names:
            shards.append(replace(shard, only=frozenset(names)))
    return shards, missing
