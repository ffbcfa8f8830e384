"""The demo's inputs: real data that stands in for Flickr and ImageNet-500."""

import csv
import json
from typing import Any

import numpy as np

from pipeline.classes import imagenet
from pipeline.engine.stage import Outcome, Stage, Workspace
from zsl.features.weights import read_weights

BACKBONE = "resnet50.a1_in1k"
UNSEEN_CLASSES = 200
CORPUS = "wordnet.jsonl"
FEATURES = "features.npz"
CLASSES = "classes.csv"


class DemoInputs(Stage):
    """WordNet entries play the photos, and each row of a classifier plays its class's images."""

    KIND = "demo-inputs"
    REVISION = 1

    def settings(self) -> dict[str, Any]:
        return {"backbone": BACKBONE, "unseen": UNSEEN_CLASSES}

    def inputs(self) -> dict[str, str]:
        return {}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        lemmas = imagenet.lemmas()
        definitions = imagenet.definitions()
        ids = imagenet.ilsvrc_ids()
        np.savez(work.out / FEATURES, features=read_weights(BACKBONE, "fc.weight")[0], labels=ids)

        with (work.out / CORPUS).open("w", encoding="utf-8") as corpus:
            for synset in imagenet.imagenet_ids():
                record = {
                    "id": synset,
                    "owner": synset,
                    "source": "wordnet",
                    "title": definitions[synset],
                    "tags": lemmas[synset].split(", "),
                }
                corpus.write(json.dumps(record) + "\n")

        unseen = set(np.random.default_rng(0).choice(ids, UNSEEN_CLASSES, replace=False))
        with (work.out / CLASSES).open("w", encoding="utf-8", newline="") as classes:
            rows = [(each, lemmas[each], "unseen" if each in unseen else "seen") for each in ids]
            csv.writer(classes).writerows([("id", "name", "split"), *rows])
