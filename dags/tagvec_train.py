"""Airflow DAGs that turn corpora into embeddings, and score those."""

from airflow.sdk import dag, task
from tagvec_wiring import (
    AFTER_A_LEVEL,
    CALLS_FLICKR,
    CORPORA,
    DAG,
    EMBEDDINGS,
    GPU_QUEUE,
    OUTLINE,
    SCORES,
    announce,
    flickr_key,
    jobs,
    level,
)

from pipeline.service import flickr, steps


@dag(schedule=[CORPORA], **DAG)
def tagvec_embeddings() -> None:
    """Counts pairs by user shard, trains, measures visualness and builds prototypes."""

    @task(queue=GPU_QUEUE, **CALLS_FLICKR)
    def visualness(path: str) -> None:
        with flickr_key():
            flickr.survey(path)

    @task(outlets=[EMBEDDINGS], **AFTER_A_LEVEL)
    def finish(paths: list[str]) -> None:
        announce(EMBEDDINGS, paths)

    paths = jobs(CORPORA.name)
    pairs = level("pairs", paths, level("words", paths))
    vectors = level("vectors", paths, pairs, on_gpu=OUTLINE.trains_on_gpu)
    measured = visualness.expand(path=task(flickr.plan_words, task_id="plan_visualness")(paths))
    level("prototypes", paths, [vectors, measured]) >> finish(paths)


@dag(schedule=[EMBEDDINGS], **DAG)
def tagvec_evaluate() -> None:
    """Extracts features by image shard, scores each cell of the grid and writes the report."""

    @task(outlets=[SCORES], **AFTER_A_LEVEL)
    def report(paths: list[str]) -> list[str]:
        announce(SCORES, paths)
        return [steps.report(path) for path in paths]

    paths = jobs(EMBEDDINGS.name)
    fitted = level("fitted_prototypes", paths, level("features", paths, on_gpu=True))
    level("scores", paths, fitted, on_gpu=OUTLINE.scores_on_gpu) >> report(paths)


tagvec_embeddings()
tagvec_evaluate()
