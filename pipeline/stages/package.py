"""The files of a release, ready to upload."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from embeddings.vectors.folder import load_folder
from embeddings.vectors.formats import WRITERS
from pipeline.classes.class_list import ClassEntry
from pipeline.engine.options import Options, choice
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.files.spreadsheet import csv_text
from pipeline.release import files
from pipeline.release.card import model_card
from pipeline.stages.prototypes import PROTOTYPES
from pipeline.stages.scores import JSON_VERSION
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
    REVISION = 1

    name: str
    options: ReleaseOptions
    classes: Sequence[ClassEntry]
    vectors: Artifact
    prototypes: Artifact
    validation: Artifact | None
    scores: list[dict[str, Any]]
    base: dict[str, str] | None  # the release that already holds the vectors

    def settings(self) -> dict[str, Any]:
        return self.options.only(ReleaseOptions) | {"name": self.name, "vectors_from": self.base}

    def inputs(self) -> dict[str, str]:
        inputs = {}
        if self.validation:
            inputs["validation"] = self.validation.manifest.fingerprint
        inputs["vectors"] = self.vectors.checksum
        inputs["prototypes"] = self.prototypes.checksum
        inputs["classes and scores"] = digest([self._class_table, self.scores])
        return inputs

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        formats = []
        if not self.base:
            copy_artifact(self.vectors, work.out / files.VECTORS)
            formats = self._export_vectors(work.out)
        shutil.copyfile(self.prototypes.path / PROTOTYPES, work.out / files.PROTOTYPES)
        about = self._about() | {"formats": formats}
        scores = {"format_version": JSON_VERSION, "summary": self.scores}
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
        return self.settings() | {
            "format_version": files.FORMAT_VERSION,
            "vectors": vectors.facts | {"checksum": vectors.checksum, "settings": vectors.settings},
            "prototypes": prototypes.settings | prototypes.facts,
            "validation": validation,
        }
