"""The demo: real data that installs with tagvec, standing in for Flickr and ImageNet-500."""

import csv
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.classes import imagenet
from pipeline.engine.runner import Runner
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.report.results import Results
from pipeline.store.artifact import Artifact
from pipeline.store.output_folder import (
    check_names,
)
from pipeline.store.ownership import is_unchanged
from pipeline.workflows.config import Config
from pipeline.workflows.grid import run_grid
from pipeline.workflows.results_folder import check_results_folder, save_results

BACKBONE = "resnet50.a1_in1k"
UNSEEN_CLASSES = 200
CORPUS = "wordnet.jsonl"
FEATURES = "features.npz"
CLASSES = "classes.csv"
STAND_IN = """\
This demo is a stand-in for Flickr and ImageNet-500; its scores say nothing about either.
  Corpus: the 21,841 WordNet entries of ImageNet's classes, in place of tagged photos.
  Images: the 1,000 classifier rows of resnet50.a1_in1k, one per class: 800 seen, 200 unseen.
  Chance is 0.5% top-1."""


class DemoInputs(Stage):
    """WordNet entries play the photos, and each row of a classifier plays its class's images."""

    KIND = "demo-inputs"
    REVISION = 1

    def settings(self) -> dict[str, Any]:
        return {"backbone": BACKBONE, "unseen": UNSEEN_CLASSES, "timm": version("timm")}

    def inputs(self) -> dict[str, str]:
        return {}

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        lemmas = imagenet.lemmas()
        definitions = imagenet.definitions()
        ids = imagenet.ilsvrc_ids()
        np.savez(work.out / FEATURES, features=_classifier_rows(), labels=ids)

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


def run_demo(runner: Runner, out: Path) -> Results:
    """Run the demo, and leave its inputs and results in `out`."""
    check_results_folder(out)
    inputs = runner.run(DemoInputs(), "")
    taken = [
        name
        for name, file in inputs.manifest.files.items()
        if not is_unchanged(out / name, file.sha256)
    ]
    check_names(out, taken, recognised=())
    results = run_grid(demo_config(inputs), runner)
    results.note = STAND_IN
    save_results(results, out, inputs)
    return results


def demo_config(inputs: Artifact) -> Config:
    """Three trainers and two models, on the demo's inputs."""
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
