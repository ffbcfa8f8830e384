"""Comparing two releases or sets of vectors, as they are."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from embeddings.vectors.alignment import (
    cosines,
    seem_in_one_space,
    similarity_correlations,
    words_by_use,
)
from embeddings.vectors.table import WordVectors
from pipeline.classes.reading import read_classes
from pipeline.diff.sides import Side, class_neighbours, word_neighbours
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.prototypes.recipes import RecipeName, RecipeOptions, make_recipe
from pipeline.release import files
from pipeline.release.loading import StoredRelease
from pipeline.report.diff import diff_notes
from pipeline.report.statistics import interval, paired_difference
from pipeline.results import JSON_VERSION
from pipeline.stages.benchmarks import features_benchmark
from pipeline.stages.scores import EvaluateOptions, EvaluateStage, ModelOptions, read_scores
from pipeline.zeroshot.benchmarks import Benchmark

Scores = dict[str, Any]
# Two validation scores stand side by side only if they agree in these.
VALIDATED_WITH = ("model", "proxy", "backbone", "classes")
DECIMALS = 4


def measured_scores(
    runner: Runner,
    a: Side,
    b: Side,
    benchmark: Benchmark,
    model: str,
    label: str,
    wordnet: Path | None,
) -> list[Scores]:
    """Fit one model on each side's prototypes, and test both on the same unseen classes."""
    found = []
    for side in (a, b):
        stage = EvaluateStage(
            benchmark, side.prototypes, model, EvaluateOptions(), thesis=False, wordnet=wordnet
        )
        scores = read_scores(runner.run(stage, f"{model} on {side.location}"))
        found.append(scores | {"dataset": label, "splits": [scores]})
    return [_compared(*found)]


def recorded_scores(a: StoredRelease, b: StoredRelease) -> list[Scores]:
    """Compare each data set and model that both releases were scored with, and their validation."""
    before = _recorded(a)
    after = _recorded(b)
    rows = [_compared(before[key], after[key]) for key in after if key in before]
    first = a.about()["validation"]
    second = b.about()["validation"]
    if first and second and all(first.get(key) == second.get(key) for key in VALIDATED_WITH):
        label = {"dataset": "validation classes", "splits": []}
        rows.append(_compared(first | label, second | label))
    return rows


def _recorded(release: StoredRelease) -> dict[tuple[str, str, bool], Scores]:
    """A release's summary rows, each with the scores of its splits if the release holds those."""
    content = json.loads(release.file(files.SCORES).path.read_bytes())
    found = {}
    for row in content["summary"]:
        place = (row["dataset"], row["model"])
        scores = content.get("scores", [])
        splits = [split for split in scores if (split["dataset"], split["model"]) == place]
        found[(*place, bool(row.get("proxy")))] = row | {"splits": splits}
    return found


def _compared(before: Scores, after: Scores) -> Scores:
    difference = None
    same_backbone = before.get("backbone") == after.get("backbone")
    if before["splits"] and same_backbone and _tests(before["splits"]) == _tests(after["splits"]):
        difference = paired_difference(_by_class(after), _by_class(before))._asdict()
    return {
        "dataset": after["dataset"],
        "model": after["model"],
        "proxy": bool(after.get("proxy")),
        "a": _top1(before),
        "b": _top1(after),
        "difference": difference,
    }


def _top1(scores: Scores) -> dict[str, float | None]:
    if not scores["splits"]:
        return {"mean": scores["top1"], "low": None, "high": None}
    return interval(_by_class(scores))._asdict()


def _by_class(scores: Scores) -> list[dict[str, float]]:
    return [split["per_class_top1"] for split in scores["splits"]]


def _tests(splits: Sequence[Scores]) -> list[tuple[set[str], int]]:
    """What each split tested. Scores are subtracted only if this is the same."""
    return [(set(split["per_class_top1"]), split["test_images"]) for split in splits]


class DiffOptions(ModelOptions):
    """What two sides are compared on, and how much is listed."""

    classes: Path | None = Field(
        default=None, description="A class list to compare on [default: a release's own]."
    )
    recipe: RecipeName | None = Field(
        default=None,
        description="Build both sides' prototypes with this recipe "
        "[default: those that two releases hold, or name].",
    )
    top: int = Field(default=10, ge=1, le=1000, description="How many classes or words to list.")


def compare(
    runner: Runner,
    first: str,
    second: str,
    options: DiffOptions,
    features: Sequence[Path] = (),
    wordnet: Path | None = None,
) -> dict[str, Any]:
    """Return, as JSON, what changed from the first release or set of vectors to the second."""
    a = Side.open(runner, first)
    b = Side.open(runner, second)
    class_list = options.classes or _class_list_of(b) or _class_list_of(a)
    if not class_list and (features or options.recipe or a.words is None or b.words is None):
        raise InputError("an encoder, `features` and `recipe` need a class list; give `classes`")
    is_as_released = bool(a.release and b.release) and not (options.classes or options.recipe)
    recipe_name = options.recipe or "name"

    scores = []
    if a.release and b.release and is_as_released:
        scores = recorded_scores(a.release, b.release)
    if class_list and (features or not is_as_released):
        entries = read_classes(class_list, runner)
        if not is_as_released:
            recipe = make_recipe(recipe_name, RecipeOptions(), None)
            a = a.with_classes(runner, entries, recipe, wordnet)
            b = b.with_classes(runner, entries, recipe, wordnet)
        if features:
            benchmark = features_benchmark(runner, features, entries, class_list, wordnet)
            if not benchmark.can_test:
                raise InputError(f"{features[0]} has a row for none of the unseen classes")
            scores = measured_scores(
                runner, a, b, benchmark, options.model, features[0].name, wordnet
            )

    recipes: list[str | None] = [recipe_name, recipe_name] if class_list else [None, None]
    if is_as_released:
        recipes = [side.about()["prototypes"]["recipe"] for side in (a, b)]
    found = {
        "format_version": JSON_VERSION,
        "a": _description(a, recipes[0]),
        "b": _description(b, recipes[1]),
        **_differences(a, b, options.top),
        "scores": scores,
    }
    return found | {"notes": diff_notes(found)}


def _class_list_of(side: Side) -> Path | None:
    return side.release.file(files.CLASSES).path if side.release else None


def _description(side: Side, recipe: str | None) -> dict[str, Any]:
    table = side.class_table() if side.words is None else side.words
    return {"location": side.location, "dimensions": table.dim, "recipe": recipe}


def _differences(a: Side, b: Side, top: int) -> dict[str, Any]:
    """Compare the classes that both sides hold or, if there are none, the words."""
    found: dict[str, Any] = {"words": None, "classes": None}
    words: list[str] = []
    same_space = False
    if a.words is not None and b.words is not None:
        words, found["words"] = _overlap(a.words, b.words)
        # Releases that were aligned say so. Otherwise the words themselves must tell.
        space = a.about().get("space")
        are_aligned = bool(space) and space == b.about().get("space")
        same_space = bool(words) and (are_aligned or _seem_alike(a.words, b.words, words))
    ids: list[str] = []
    if a.prototypes and b.prototypes:
        before = a.class_table()
        after = b.class_table()
        ids, found["classes"] = _overlap(before, after)

    if ids:
        if not words:
            same_space = _seem_alike(before, after, ids)
        summary = _summary(before, after, ids, same_space, top)
        moved = [row["id"] for row in summary["moved"]]
        neighbours = class_neighbours(a, before, moved), class_neighbours(b, after, moved)
        names = b.class_names()
        for row in summary["moved"]:
            row["name"] = names[row["id"]]
    elif words and a.words is not None and b.words is not None:
        summary = _summary(a.words, b.words, words, same_space, top)
        moved = [row["id"] for row in summary["moved"]]
        neighbours = word_neighbours(a.words, moved), word_neighbours(b.words, moved)
    else:
        unmeasured = ["compared", "mean_cosine", "mean_correlation", "same_space", "ranked_by"]
        return dict.fromkeys(unmeasured) | found | {"moved": []}

    for row, earlier, later in zip(summary["moved"], *neighbours, strict=True):
        row |= {"neighbours_before": earlier, "neighbours_after": later}
    return {"compared": "classes" if ids else "words"} | summary | found


def _overlap(before: WordVectors, after: WordVectors) -> tuple[list[str], dict[str, Any]]:
    """The keys that have a vector in both tables, and the JSON of those gained and lost."""
    old = words_by_use(before)
    new = words_by_use(after)
    both = set(old) & set(new)
    return [key for key in new if key in both], {
        "a": len(old),
        "b": len(new),
        "shared": len(both),
        "gained": [key for key in new if key not in both],
        "lost": [key for key in old if key not in both],
    }


def _seem_alike(before: WordVectors, after: WordVectors, keys: Sequence[str]) -> bool:
    return before.dim == after.dim and seem_in_one_space(before, after, keys)


def _summary(
    before: WordVectors, after: WordVectors, keys: Sequence[str], same_space: bool, top: int
) -> dict[str, Any]:
    own_cosines = cosines(before, after, keys) if before.dim == after.dim else None
    correlations = similarity_correlations(before, after, keys)
    same_space = same_space and own_cosines is not None
    # Between two spaces, a cosine does not tell what has changed in meaning.
    ranking = own_cosines if own_cosines is not None and same_space else correlations
    moved = []
    for place in np.argsort(ranking.round(DECIMALS), kind="stable")[:top]:
        key = keys[place]
        cosine = None if own_cosines is None else _rounded(own_cosines[place])
        correlation = _rounded(correlations[place])
        moved.append({"id": key, "name": key, "cosine": cosine, "correlation": correlation})
    return {
        "mean_cosine": None if own_cosines is None else _rounded(own_cosines.mean()),
        "mean_correlation": _rounded(correlations.mean()),
        "same_space": same_space,
        "ranked_by": "cosine" if same_space else "correlation",
        "moved": moved,
    }


def _rounded(value: Any) -> float:
    return round(float(value), DECIMALS)
