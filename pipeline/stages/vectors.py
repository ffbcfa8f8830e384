"""Training: counts become word vectors."""

from dataclasses import dataclass, replace
from typing import Any

from embeddings.trainers.base import Trainer
from embeddings.vectors.folder import save_folder
from pipeline.pairs.files import StoredPairs
from pipeline.runner.options import TrainOptions
from pipeline.stages.base import Outcome, Stage, Workspace
from pipeline.store.artifact import Artifact


@dataclass(frozen=True)
class TrainStage(Stage):
    KIND = "vectors"
    REVISION = 1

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
        trainer = replace(self.trainer, threads=work.resources.threads).fit(pairs, work.progress)
        save_folder(trainer.vectors_, work.out)
        outcome.facts |= {
            "words": len(trainer.vectors_),
            "dimensions": trainer.dim,
            "epochs": trainer.epochs,
            "losses": trainer.losses_,
        }
        outcome.dropped["words in no pair"] = len(pairs.words) - len(trainer.vectors_)
