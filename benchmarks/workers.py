"""Counting synthetic photos under Airflow, on one Celery worker and on two, of one thread each.

The time runs from planning the words to the finished counts. The scheduler, PostgreSQL, Redis and
S3 share the machine with the workers; `.ci/run` installs them.
"""

from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from benchmarks.measure import parser_for, sample_shard
from benchmarks.synthetic import Synthetic, generate
from tests.service.stack import START, WORKERS, Stack, eventually

CONFIG = """\
threads = 1
[corpora.synthetic]
files = ["{records}"]
shards = 4
[embeddings.svd]
[datasets.animals]
classes = "classes.txt"
[service]
schedule = "@once"
"""


def counting_seconds(folder: Path, records: Path, workers: int) -> float:
    (folder / "config").mkdir(parents=True)
    (folder / "config/tagvec.toml").write_text(CONFIG.format(records=records))
    (folder / "config/classes.txt").write_text("tiger\nzebra\n")
    stack: Any = Stack(folder)

    def tasks_once_counted() -> dict[str, Any]:
        assert all(run["state"] != "failed" for run in stack.runs()), stack.errors()
        reply = stack.get("dags/tagvec_embeddings/dagRuns/~/taskInstances")
        tasks = {each["task_id"]: each for each in reply["task_instances"] if each["end_date"]}
        return tasks if "plan_vectors" in tasks else {}  # which adds up the shards' counts

    try:
        stack.start()
        for name in WORKERS[workers:]:
            stack.kill(name)
        stack.spawn("scheduler", START, "scheduler")
        tasks = eventually(tasks_once_counted, "the counts", seconds=3600)
    finally:
        stack.stop()
    started = datetime.fromisoformat(tasks["plan_words"]["start_date"])
    return (datetime.fromisoformat(tasks["plan_vectors"]["end_date"]) - started).total_seconds()


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--photos", type=int, default=2_000_000)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        home = Path(scratch)
        corpus = generate(home, Synthetic(sample_shard(home), given.photos))
        records = home / "records.parquet"
        photos = duckdb.read_parquet(f"{corpus}/*/*.parquet")
        photos.select("id, owner, title, tags").write_parquet(str(records))
        for workers in (1, 2):
            seconds = counting_seconds(home / f"workers-{workers}", records, workers)
            print(f"workers: {workers}, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
