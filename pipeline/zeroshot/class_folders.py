"""Which class each folder of training images shows."""

from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry, named
from pipeline.corpus.words import joined
from pipeline.engine.reporter import Reporter
from pipeline.errors import InputError
from pipeline.store.artifact import Input
from pipeline.zeroshot.benchmarks import FeaturesBenchmark
from zsl.datasets.feature_files import open_features
from zsl.errors import some_of


def seen_classes(
    features: Input, listed: list[ClassEntry] | None, source: Path, reporter: Reporter
) -> FeaturesBenchmark:
    """A folder is matched by a class's id or name, however it is spaced or capitalised."""
    labels = open_features(features.path).labels.tolist()
    folders = sorted(set(labels) - {""})
    if not folders:
        raise InputError(f"{source} should hold a folder of images for each class")
    if loose := labels.count(""):
        reporter.warn(f"images outside any class folder, left out: {loose:,}")
    classes = listed or [named(each, imagenet.lemmas().get(each, each)) for each in folders]
    ids = {entry.id for entry in classes}
    seen = {each.id: each for each in classes if each.split != "unseen"}
    id_of: dict[str, str | None] = {"": None}
    for folder in folders:
        matches = [folder] if folder in ids else _named(folder, classes)
        if len(matches) > 1:
            raise InputError(f"the folder {folder!r} could be any of {some_of(matches)}")
        id_of[folder] = matches[0] if matches and matches[0] in seen else None
    others = [folder for folder in folders if id_of[folder] is None]
    if others == folders:
        raise InputError(f"no folder of {source} is named after a seen class: {some_of(others)}")
    if others:
        names = {joined(name): name for each in seen.values() for name in each.synonyms}
        close = {each: get_close_matches(joined(each), names, 1, 0.8) for each in others[:20]}
        hinted = [
            each + "".join(f" (for {names[c]!r}?)" for c in close.get(each, [])) for each in others
        ]
        reporter.warn(f"folders that are no seen class, left out: {some_of(hinted)}")
    marked = [replace(entry, split=entry.split or "seen") for entry in seen.values()]
    return FeaturesBenchmark([features], marked, id_of)


def _named(folder: str, classes: list[ClassEntry]) -> list[str]:
    spellings = {joined(name) for name in named(folder, folder).synonyms} | {joined(folder)}
    return [
        entry.id
        for entry in classes
        if folder == entry.synset or spellings & set(map(joined, (entry.id, *entry.synonyms)))
    ]
