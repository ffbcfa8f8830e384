"""Which class each folder of training images shows."""

from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry, class_from_name, is_camel_case, with_words_apart
from pipeline.classes.formats.lines import WORDNET_LINE
from pipeline.classes.labels import LabelMatcher
from pipeline.corpus.words import joined
from pipeline.engine.stage import Reporter
from pipeline.errors import InputError
from pipeline.store.artifact import Given, Input
from pipeline.zeroshot.benchmarks import FeaturesBenchmark, read_features
from zsl.errors import quote_first_few

NO_FOLDER = ""  # the label of an image outside any class folder
MAX_SUGGESTIONS = 20


def seen_classes(
    features: Input, listed: list[ClassEntry] | None, source: Given, reporter: Reporter
) -> FeaturesBenchmark:
    """The seen classes of a list, or else a class for each folder, with their images."""
    labels = read_features(features).labels.tolist()
    classes = listed or _classes_named_by(sorted(set(labels) - {NO_FOLDER}))
    seen = [entry for entry in classes if entry.split != "unseen"]
    id_of = class_of_folders(labels, classes, seen, source, reporter)
    marked = [replace(entry, split=entry.split or "seen") for entry in seen]
    return FeaturesBenchmark([features], marked, id_of)


def class_of_folders(
    labels: list[str],
    classes: list[ClassEntry],
    seen: list[ClassEntry],
    source: Given,
    reporter: Reporter,
) -> dict[str, str | None]:
    """Match each folder to a seen class by id or name, however it is spaced or capitalised."""
    folders = sorted(set(labels) - {NO_FOLDER})
    if not folders:
        raise InputError(f"{source} should hold a folder of images for each class")
    if NO_FOLDER in labels:
        reporter.warn(f"images outside any class folder, left out: {labels.count(NO_FOLDER):,}")

    matcher = LabelMatcher(classes)
    seen_ids = {entry.id for entry in seen}
    id_of: dict[str, str | None] = {NO_FOLDER: None}
    unknown = []
    for folder in folders:
        matches = matcher.ids_for(folder)
        if len(matches) > 1:
            raise InputError(f"the folder {folder!r} could be any of {quote_first_few(matches)}")
        id_of[folder] = matches[0] if matches and matches[0] in seen_ids else None
        if not matches:
            unknown.append(folder)

    noun = "folder" if isinstance(source, Path) and source.is_dir() else "label"
    left_out = [folder for folder in folders if id_of[folder] is None]
    if left_out == folders:
        raise InputError(
            f"no {noun} of {source} is named after a seen class: {quote_first_few(folders)}"
        )
    if len(left_out) > len(unknown):
        reporter.info(f"unseen classes whose images are left out: {len(left_out) - len(unknown):,}")
    if unknown:
        hinted = _with_suggestions(unknown, seen)
        reporter.warn(f"{noun}s that are no seen class, left out: {quote_first_few(hinted)}")
    return id_of


def _classes_named_by(folders: list[str]) -> list[ClassEntry]:
    classes = []
    for folder in folders:
        match = WORDNET_LINE.fullmatch(folder)
        if match and match[2]:
            classes.append(replace(class_from_name(folder, match[2]), wordnet=match[1].lower()))
        else:
            classes.append(class_from_name(folder, imagenet.lemmas().get(folder, folder)))
    if is_camel_case([entry.synonyms[0] for entry in classes]):
        return [with_words_apart(entry) for entry in classes]
    return classes


def _with_suggestions(folders: list[str], classes: list[ClassEntry]) -> list[str]:
    """The folders' names. The first few are followed by a class name that is spelled alike."""
    names = {joined(name): name for entry in classes for name in entry.synonyms}
    hinted = []
    for folder in folders[:MAX_SUGGESTIONS]:
        close = get_close_matches(joined(folder), names, n=1, cutoff=0.8)
        hinted.append(f"{folder} (for {names[close[0]]!r}?)" if close else folder)
    return hinted + folders[MAX_SUGGESTIONS:]
