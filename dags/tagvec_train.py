"""Airflow DAGs that turn corpora into embeddings, and score those."""

from airflow.sdk import dag, task
from tagvec_wiring import (
    AFTER_A_LEVEL,
    CALLS_FLICKR,
    CORPORA,
    DAG_DEFAULTS,
    EMBEDDINGS,
    GPU_QUEUE,
    OUTLINE,
    SCORES,
    announce,
    flickr_key,
    level,
    take_jobs,
)

from pipeline.service import flickr, steps


@dag(schedule=[CORPORA], **DAG_DEFAULTS)
def tagvec_embeddings() -> None:
    """Counts pairs, trains, measures visualness, and builds prototypes and keywords."""

    @task(queue=GPU_QUEUE, **CALLS_FLICKR)
    def visualness(path: str) -> None:
        with flickr_key():
            flickr.measure_visualness(path)

    @task(outlets=[EMBEDDINGS], **AFTER_A_LEVEL)
    def finish(paths: list[str]) -> None:
        announce(EMBEDDINGS, paths)

    paths = take_jobs(CORPORA.name)
    words = level("words", paths)
    pairs = level("pairs", paths, after=words)
    vectors = level("vectors", paths, after=pairs, on_gpu=OUTLINE.trains_on_gpu)
    keywords = level("keywords", paths, after=vectors, on_gpu=True)
    word_batches = task(flickr.plan_visualness)(paths)
    measured = visualness.expand(path=word_batches)
    prototypes = level("prototypes", paths, after=[vectors, measured])
    [prototypes, keywords] >> finish(paths)


@dag(schedule=[EMBEDDINGS], **DAG_DEFAULTS)
def tagvec_evaluate() -> None:
    """Extracts features by image shard, scores each cell of the grid and writes the report."""

    @task(outlets=[SCORES], **AFTER_A_LEVEL)
    def report(paths: list[str]) -> list[str]:
        announce(SCORES, paths)
        return [steps.report(path) for path in paths]

    paths = take_jobs(EMBEDDINGS.name)
    features = level("features", paths, on_gpu=True)
    prototypes = level("fitted_prototypes", paths, after=features)
    scores = level("scores", paths, after=prototypes, on_gpu=OUTLINE.scores_on_gpu)
    scores >> report(paths)


tagvec_embeddings()
tagvec_evaluate()
