"""The demo: real data that installs with tagvec, standing in for Flickr and ImageNet-500."""

import csv
import json
from importlib.metadata import version
from typing import Any

import numpy as np

from pipeline.classes import imagenet
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.store.artifact import Artifact
from pipeline.workflows.config import Config

BACKBONE = "resnet50.a1_in1k"
UNSEEN_CLASSES = 200
CORPUS, FEATURES, CLASSES = "wordnet.jsonl", "features.npz", "classes.csv"


class DemoInputs(Stage):
    """WordNet entries play the photos, and each row of a classifier plays its class's images."""

    KIND = "demo-inputs"
    REVISION = 1

    def settings(self) -> dict[str, Any]:
        return {"backbone": BACKBONE, "unseen": UNSEEN_CLASSES, "timm": version("timm")}

    def inputs(self) -> dict[str, str]:
        return {}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        lemmas, definitions, ids = imagenet.lemmas(), imagenet.definitions(), imagenet.ilsvrc_ids()
        np.savez(work.out / FEATURES, features=_classifier_rows(), labels=ids)

        with (work.out / CORPUS).open("w", encoding="utf-8") as corpus:
            for synset in imagenet.imagenet_ids():
                text = {"title": definitions[synset], "tags": lemmas[synset].split(", ")}
                corpus.write(
                    json.dumps({"id": synset, "owner": synset, "source": "wordnet"} | text) + "\n"
                )

        unseen = set(np.random.default_rng(0).choice(ids, UNSEEN_CLASSES, replace=False))
        with (work.out / CLASSES).open("w", encoding="utf-8", newline="") as classes:
            rows = [(each, lemmas[each], "unseen" if each in unseen else "seen") for each in ids]
            csv.writer(classes).writerows([("id", "name", "split"), *rows])


def demo_config(inputs: Artifact) -> Config:
    settings = {
        "models": ["ridge-s2v", "eszsl"],
        "corpora": {"wordnet": {"files": CORPUS, "min_users": 2}},
        "embeddings": {"word2vec": {}, "glove": {}, "fasttext": {}},
        "datasets": {"classifier-rows": {"features": FEATURES, "classes": CLASSES}},
    }
    return Config.model_validate(settings, context=inputs.path)


def _classifier_rows() -> Any:
    from zsl.features.backbone import load_model

    return load_model(BACKBONE).get_classifier().weight.detach().numpy()
