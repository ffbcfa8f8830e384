"""Which class a label means. A label is a folder's name, or comes from a features file."""

import re
from collections import defaultdict

from pipeline.classes.class_list import ClassEntry, class_from_name
from pipeline.corpus.words import joined

ID_THEN_NAME = re.compile(r"(n?\d+)[\s._-]+(.+)")  # as in 03_otter or n02085620-Chihuahua


class LabelMatcher:
    """Matches by id or name, however it is spaced or capitalised."""

    def __init__(self, classes: list[ClassEntry]) -> None:
        self._classes = {entry.id: entry for entry in classes}
        self._ids_of: defaultdict[str, list[str]] = defaultdict(list)  # by spelling
        for entry in classes:
            for name in (entry.id, entry.synset or entry.id, *entry.synonyms):
                self._ids_of[_spelling(name)].append(entry.id)

    def ids_for(self, label: str) -> list[str]:
        """Return the id of every class that the label may mean."""
        if label in self._classes:
            return [label]
        ids = []
        for name in (label, *class_from_name(label, label).synonyms):
            ids += self._ids_of.get(_spelling(name), [])
        return list(dict.fromkeys(ids or self._by_id_and_name(label)))

    def _by_id_and_name(self, label: str) -> list[str]:
        match = ID_THEN_NAME.fullmatch(label)
        if not match:
            return []
        ids = []
        for class_id in self._ids_of.get(_spelling(match[1]), []):
            names = self._classes[class_id].synonyms
            if any(joined(match[2]).endswith(joined(name)) for name in names):
                ids.append(class_id)
        return ids


def ids_by_name(labels: set[str], classes: list[ClassEntry]) -> dict[str, str]:
    """If no label is a class's id, map each label that names one class to its id."""
    if any(entry.id in labels for entry in classes):
        return {}
    matcher = LabelMatcher(classes)
    matches = {label: matcher.ids_for(label) for label in sorted(labels)}
    return {label: ids[0] for label, ids in matches.items() if len(ids) == 1}


def _spelling(name: str) -> str:
    return (name.lstrip("0") or "0") if name.isdecimal() else joined(name)
