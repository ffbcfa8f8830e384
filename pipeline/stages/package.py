"""The files of a release, ready to upload."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from embeddings.vectors.formats import WRITERS
from embeddings.vectors.table import USERS, load_folder
from pipeline.classes.class_list import ClassEntry
from pipeline.engine.options import Options, choice
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.files.delimited import csv_text
from pipeline.prototypes.builder import LEARNED, PROTOTYPES, WORD_WEIGHTS
from pipeline.release import files
from pipeline.release.card import model_card
from pipeline.release.files import measure_coverage
from pipeline.release.provenance import TRAINED_WITH, starts_of
from pipeline.results import JSON_VERSION
from pipeline.store.artifact import Artifact
from pipeline.store.copies import copy_artifact
from pipeline.store.manifest import digest

CLASS_COLUMNS = ("id", "name", "split", "definition", "parent", "wordnet")


class ReleaseOptions(Options):
    """What a release holds beside its vectors and prototypes."""

    formats: list[Annotated[str, choice(files.EXPORTS, "format")]] = Field(
        default=["word2vec-text", "word2vec-binary", "fasttext-bin"],
        description=f"Exports to include: any of {', '.join(files.EXPORTS)}.",
    )
    license: str = Field(
        default="unknown", max_length=100, description="For the model card, such as cc-by-4.0."
    )
    terms: str = Field(
        default="", max_length=10_000, description="Terms of use, for the model card."
    )


@dataclass(frozen=True)
class PackageStage(Stage):
    """Writes a release's folder: vectors, exports, prototypes, scores, card and checksums."""

    KIND = "package"
    REVISION = 5

    name: str
    options: ReleaseOptions
    classes: Sequence[ClassEntry]
    vectors: Artifact
    prototypes: Artifact
    validation: Artifact | None
    scores: list[dict[str, Any]]
    base: dict[str, str] | None  # the release that already holds the vectors
    trained: Artifact | None = None  # the vectors before they were rotated, if they were
    # Keys of `release.json`. They are settings, so the parent does not make this release stale.
    history: Mapping[str, Any] = field(default_factory=dict)
    class_scores: Sequence[dict[str, Any]] = ()  # of each split, for the intervals of `diff`
    keywords: Artifact | None = None

    def settings(self) -> dict[str, Any]:
        return self._own_settings | dict(self.history)

    def inputs(self) -> dict[str, str]:
        inputs = {}
        if self.validation:
            inputs["validation"] = self.validation.manifest.fingerprint
        inputs["vectors"] = self.vectors.checksum
        if self.trained:
            inputs["trained vectors"] = self.trained.checksum
        inputs["prototypes"] = self.prototypes.checksum
        inputs["classes and scores"] = digest([self._class_table, self.scores])
        if self.keywords:
            inputs["keywords"] = self.keywords.manifest.fingerprint
        if self.class_scores:
            inputs["class scores"] = digest(self.class_scores)
        return inputs

    @property
    def source_digest(self) -> str:
        """A digest of everything that the release is made from, except the releases before it."""
        return digest([self._own_settings, self.inputs()])[:24]

    @property
    def vectors_digest(self) -> str:
        """Like `source_digest`, less the scores, which rounding in a rotation may change."""
        task = self.validation.manifest.facts["task"] if self.validation else None
        checksums = [self.vectors.checksum, self.prototypes.checksum]
        if self.keywords:
            checksums.append(self.keywords.manifest.fingerprint)
        return digest([self._own_settings, checksums, self._class_table, task])[:24]

    def coverage(self) -> dict[str, Any]:
        """How much of the class list the prototypes cover."""
        folder = self.prototypes.path
        return measure_coverage(folder / PROTOTYPES, folder / WORD_WEIGHTS)

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        formats = []
        if not self.base:
            # Without its timing, another store writes the same files, and so can repair them.
            untimed = self.vectors.manifest.model_copy(update={"seconds": 0.0})
            copy_artifact(replace(self.vectors, manifest=untimed), work.out / files.VECTORS)
            formats = self._export_vectors(work.out)
        shutil.copyfile(self.prototypes.path / PROTOTYPES, work.out / files.PROTOTYPES)
        files.write_prototypes_table(work.out / files.PROTOTYPES, work.out / files.PROTOTYPES_TABLE)
        for path in self.prototypes.files(LEARNED):
            shutil.copyfile(path, work.out / files.LEARNED)
        about = self._about() | {"formats": formats}
        if self.keywords:
            shutil.copyfile(self.keywords.path / files.KEYWORDS, work.out / files.KEYWORDS)
            about["keywords"] = self.keywords.manifest.settings | self.keywords.manifest.facts
        scores = {
            "format_version": JSON_VERSION,
            "summary": self.scores,
            "scores": self.class_scores,
        }
        texts = {
            files.CLASSES: self._class_table,
            files.SCORES: json.dumps(scores, indent=1),
            files.ABOUT: json.dumps(about, indent=1),
            files.CARD: model_card(about, self.scores),
        }
        for name, text in texts.items():
            (work.out / name).write_bytes(text.encode())
        files.write_sums(work.out)

    def _export_vectors(self, folder: Path) -> list[str]:
        """Write the vectors in each wanted format that suits them, and return those formats."""
        table = load_folder(self.vectors.path)
        written = []
        for name in self.options.formats:
            if name == "fasttext-bin" and not table.subwords:
                continue
            WRITERS[name](table, folder / files.EXPORTS[name])
            written.append(name)
        return written

    @property
    def _own_settings(self) -> dict[str, Any]:
        settings = self.options.only(ReleaseOptions) | starts_of(self.vectors.manifest)
        return settings | {"name": self.name, "vectors_from": self.base}

    @property
    def _class_table(self) -> str:
        rows = []
        for entry in self.classes:
            name = ", ".join(entry.synonyms)
            rows.append(
                (entry.id, name, entry.split, entry.definition, entry.parent, entry.wordnet)
            )
        return csv_text([CLASS_COLUMNS, *rows])

    def _about(self) -> dict[str, Any]:
        """Figures and settings only: a corpus's notices may name files and queries."""
        vectors = self.vectors.manifest
        prototypes = self.prototypes.manifest
        validation = None
        if self.validation:
            manifest = self.validation.manifest
            validation = manifest.settings | {"top1": manifest.facts["top-1"]}
            if manifest.facts.get("proxy"):
                validation |= {key: manifest.facts[key] for key in ("proxy", "backbone", "classes")}
        training = vectors.facts.get(TRAINED_WITH, vectors.settings)
        has_users = USERS in vectors.files and not self.base
        return self.settings() | {
            "format_version": files.FORMAT_VERSION,
            "users": f"{files.VECTORS}/{USERS}" if has_users else None,
            "vectors": vectors.facts | {"checksum": vectors.checksum, "settings": training},
            "prototypes": prototypes.settings | prototypes.facts,
            "coverage": self.coverage(),
            "validation": validation,
        }
