"""An ImageNet classifier's rows as a features file, with each row as its class's one image."""

from dataclasses import dataclass
from typing import Any

from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.stages.features import FEATURES
from zsl.datasets.feature_files import write_features

DEFAULT_BACKBONE = "convnext_tiny.fb_in22k"


@dataclass(frozen=True)
class ClassifierRowsStage(Stage):
    """Saves the weights and biases of a timm model's last layer, labelled with WordNet ids."""

    KIND = "classifier-rows"
    REVISION = 1

    backbone: str

    def settings(self) -> dict[str, Any]:
        return {"backbone": self.backbone}

    def inputs(self) -> dict[str, str]:
        return {}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        from zsl.features.classifier_rows import load_classifier_rows

        rows = load_classifier_rows(self.backbone)
        arrays = {
            "labels": rows.ids,
            "biases": rows.biases,
            "backbone": rows.backbone,
            "classifier_rows": True,
        }
        classes, dimensions = rows.weights.shape
        write_features(work.out / FEATURES, [rows.weights], (classes, dimensions), arrays)
        outcome.facts |= {"classes": classes, "dimensions": dimensions}
