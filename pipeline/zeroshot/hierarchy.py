"""The hierarchy of some classes, on its way to a model that reads one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pipeline.classes.class_list import ClassEntry
from pipeline.classes.lineages import LineageFinder
from pipeline.engine.stage import Outcome
from pipeline.plugins.models import model_class
from pipeline.store.manifest import digest
from zsl.datasets.prototypes import Lineage, Prototypes


@dataclass(frozen=True)
class Hierarchy:
    """Each class's lineage, by id. For a model that reads none, it is empty and changes nothing."""

    lineages: Mapping[str, Lineage] = field(default_factory=dict)
    notices: Mapping[str, list[str]] = field(default_factory=dict)

    @classmethod
    def for_model(
        cls,
        model: str,
        classes: Sequence[ClassEntry],
        wordnet: Path | None,
        among: Sequence[ClassEntry] = (),
    ) -> "Hierarchy":
        """Look the classes up, if this model needs that. `among` is a longer list with them all."""
        return cls.of(classes, wordnet, among) if model_class(model).USES_HIERARCHY else cls()

    @classmethod
    def of(
        cls, classes: Sequence[ClassEntry], wordnet: Path | None, among: Sequence[ClassEntry] = ()
    ) -> "Hierarchy":
        """Look the classes up."""
        finder = LineageFinder(among or classes, wordnet)
        lineages = {entry.id: finder.lineage(entry) for entry in classes}
        notices = {message: list(labels.values()) for message, labels in finder.notices.items()}
        return cls(lineages, notices)

    def checksums(self) -> dict[str, str]:
        """What this adds to a stage's inputs."""
        if not self.lineages:
            return {}
        return {"hierarchy": digest([self.lineages, self.notices])}

    def added_to(self, prototypes: Prototypes) -> Prototypes:
        """The prototypes with their classes' lineages."""
        if not self.lineages:
            return prototypes
        lineages = [self.lineages.get(class_id, ()) for class_id in prototypes.ids]
        return replace(prototypes, lineages=lineages)

    def report(self, outcome: Outcome) -> None:
        """Warn of the classes whose place is a guess, unless a recipe has said the same."""
        for message, names in self.notices.items():
            said = set(outcome.names.get(message, []))
            outcome.notice(message, [name for name in names if name not in said])
