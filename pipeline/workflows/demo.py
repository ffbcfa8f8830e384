"""The demo: real data that installs with tagvec, standing in for Flickr and ImageNet-500."""

from pathlib import Path

from pipeline.engine.runner import Runner
from pipeline.report.results import RunResults
from pipeline.stages.demo import CLASSES, CORPUS, FEATURES, DemoInputs
from pipeline.store.artifact import Artifact
from pipeline.store.output import check_names
from pipeline.store.ownership import is_unchanged
from pipeline.workflows.config import Config
from pipeline.workflows.config.tables import PublishConfig
from pipeline.workflows.grid import Grid
from pipeline.workflows.publishing import publish_vectors
from pipeline.workflows.running import check_results_folder, save_results

RELEASES = "releases"
STAND_IN = """\
This demo is a stand-in for Flickr and ImageNet-500; its scores say nothing about either.
  Corpus: the 21,841 WordNet entries of ImageNet's classes, in place of tagged photos.
  Images: the 1,000 classifier rows of resnet50.a1_in1k, one per class: 800 seen, 200 unseen.
  Chance is 0.5% top-1."""


def run_demo(runner: Runner, out: Path) -> RunResults:
    """Run the demo, and leave its inputs, its results and a release in `out`."""
    check_results_folder(out)
    inputs = runner.run(DemoInputs(), "")
    taken = [
        name
        for name, file in inputs.manifest.files.items()
        if not is_unchanged(out / name, file.sha256)
    ]
    check_names(out, taken, recognised=())
    results = Grid(demo_config(inputs), runner).run()
    results.note = STAND_IN
    save_results(results, out, inputs)
    vectors = str(results.vectors["wordnet/word2vec"].fetched_folder)
    options = PublishConfig(to=str(out.resolve() / RELEASES), formats=[])
    publish_vectors(
        runner, vectors, inputs.path / CLASSES, [inputs.path / FEATURES], options, "demo"
    )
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
