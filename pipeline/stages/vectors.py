"""Training: counts become word vectors."""

from dataclasses import dataclass, replace
from typing import Any

from embeddings.trainers.base import Trainer
from embeddings.trainers.checkpoint import Checkpoint
from embeddings.vectors.folder import save_folder
from embeddings.vectors.formats import read_vectors
from pipeline.pairs.files import StoredPairs
from pipeline.runner.options import TrainOptions
from pipeline.stages.base import Outcome, Stage, Workspace
from pipeline.store.artifact import Artifact, Input


@dataclass(frozen=True)
class TrainStage(Stage):
    KIND = "vectors"
    REVISION = 2
    RESUMES = True

    pairs: Artifact
    options: TrainOptions
    thesis: bool

    @property
    def trainer(self) -> Trainer:
        return self.options.trainer(self.thesis).suited_to(StoredPairs(self.pairs).size)

    def settings(self) -> dict[str, Any]:
        chosen = {"model": self.options.model, "engine": self.options.engine}
        return chosen | self.trainer.settings()

    def inputs(self) -> dict[str, str]:
        return {"pairs": self.pairs.checksum}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        pairs = StoredPairs(self.pairs)
        trainer = replace(self.trainer, threads=work.resources.threads)
        checkpoint = Checkpoint(work.kept.path, work.kept.share) if work.kept else None
        memory = work.resources.memory
        trainer.fit(
            pairs, work.progress, scratch=work.scratch, checkpoint=checkpoint, memory=memory
        )
        if trainer.resumed_:
            outcome.facts["resumed after epoch"] = trainer.resumed_
        save_folder(trainer.vectors_, work.out)
        outcome.facts |= {
            "words": len(trainer.vectors_),
            "dimensions": trainer.dim,
            "epochs": trainer.epochs,
            "losses": trainer.losses_,
            "counts": self.pairs.manifest.facts | self.pairs.manifest.settings,
        }
        outcome.dropped["words in no pair"] = len(pairs.words) - len(trainer.vectors_)


@dataclass(frozen=True)
class ConvertStage(Stage):
    """Someone's vector file, in the layout of trained vectors."""

    KIND = "vectors"
    REVISION = 1

    file: Input

    def settings(self) -> dict[str, Any]:
        return {}

    def inputs(self) -> dict[str, str]:
        return {"file": self.file.checksum}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        table = read_vectors(self.file.path)
        kept = table.select(lambda word: "\n" not in word)
        save_folder(kept, work.out)
        outcome.facts |= {"words": len(kept), "dimensions": kept.dim}
        outcome.dropped["words with a line break"] = len(table) - len(kept)
