"""On 5 million synthetic photos: a refresh after 5% more, and each trainer beside an older tagvec.

Each time is that of whole commands. `--baseline` is a folder with the source of the older tagvec.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import ROOT, parser_for, sample_pairs, sample_shard, tagvec
from benchmarks.scale import manifest
from benchmarks.synthetic import Synthetic, generate

GROWTH = 0.05


def compare_trainers(home: Path, pairs: Path, baseline: Path) -> None:
    sample = sample_pairs(home)
    for model in ("word2vec", "glove", "fasttext"):
        for source in (baseline.resolve(), ROOT):
            env = {"PYTHONPATH": str(source)}
            flags = f"--model={model}", "--epochs=1", "--out=vectors"
            with TemporaryDirectory() as first, TemporaryDirectory() as second:
                tagvec(Path(first), "train", sample, *flags, "--dim=1", env=env)  # compiles
                cost = tagvec(Path(second), "train", pairs, *flags, env=env)
            print(f"one epoch of {model}, {source.name}: {cost}", flush=True)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--photos", type=int, default=5_000_000)
    parser.add_argument("--baseline", type=Path)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        home = Path(scratch)
        sample = sample_shard(home)
        old = generate(home, Synthetic(sample, given.photos))
        new = generate(home, Synthetic(sample, round(GROWTH * given.photos), seed=1))

        run = home / "run"
        counting = tagvec(run, "pairs", old, "--out=before")
        training = tagvec(run, "train", "before", "--model=word2vec", "--out=first")
        print(f"full run: counting {counting}; training {training}", flush=True)
        counting = tagvec(run, "pairs", old, new, "--out=after")
        training = tagvec(run, "train", "after", "--start-from=first", "--out=second")
        print(f"refresh: counting {counting}; training {training}", flush=True)
        tagvec(run, "pairs", old, new, "--out=afresh", "--store=empty")
        is_same = manifest(run / "after")["files"] == manifest(run / "afresh")["files"]
        print(f"the same counts as afresh: {is_same}", flush=True)
        if given.baseline:
            compare_trainers(home, run / "before", given.baseline)


if __name__ == "__main__":
    main()
