"""Native word2vec against gensim's `corpus_file` mode, at equal epochs, dimensions and threads.

    python benchmarks/word2vec_speed.py PAIRS [--keep FOLDER]

tagvec is timed as the whole `tagvec train` command: start-up, compiling the kernels, reading and
sampling the counts, and saving. gensim is timed on a pair file that is already written.
"""

import argparse
import os
import platform
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import gensim

from embeddings.trainers.reference.pair_file import temporary_pair_file
from embeddings.trainers.reference.stock_word2vec import StockWord2Vec
from embeddings.vectors.word2vec_files import write_binary
from pipeline.pairs.files import StoredPairs
from pipeline.store.artifact import open_artifact

TARGET = 5


def time_native(pairs: Path, settings: dict[str, int], out: Path) -> float:
    flags = [f"--{name}={value}" for name, value in settings.items()]
    with TemporaryDirectory() as empty:
        command = [
            sys.executable,
            "-m",
            "pipeline",
            "train",
            str(pairs),
            "--model=word2vec",
            *flags,
        ]
        cold = os.environ | {"TAGVEC_STORE": f"{empty}/store", "NUMBA_CACHE_DIR": f"{empty}/numba"}
        started = time.perf_counter()
        subprocess.run([*command, "--out", str(out)], env=cold, check=True)
        return time.perf_counter() - started


def time_gensim(pairs: StoredPairs, settings: dict[str, int], out: Path) -> float:
    trainer = StockWord2Vec(**settings).suited_to(pairs.size)
    with temporary_pair_file(pairs, seed=0) as path:
        started = time.perf_counter()
        vectors = trainer.train_on_file(path)
        seconds = time.perf_counter() - started
    write_binary(vectors, out)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("pairs", type=Path, help="a folder from `tagvec pairs`")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--dim", type=int, default=300)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="save both sets of vectors here, to score them")
    arguments = parser.parse_args()
    settings = {name: getattr(arguments, name) for name in ("epochs", "dim", "threads")}
    pairs = StoredPairs(open_artifact(arguments.pairs, "pairs"))

    with TemporaryDirectory() as scratch:
        out = arguments.keep or Path(scratch)
        native = time_native(arguments.pairs, settings, out / "native")
        stock = time_gensim(pairs, settings, out / "gensim.bin")

    print(
        f"{pairs.size.words:,} words, {pairs.size.pairs:,} pairs, {settings}, {platform.machine()}"
    )
    print(f"gensim {gensim.__version__} corpus_file {stock:7.1f} s")
    print(f"tagvec train {native:19.1f} s")
    print(f"{stock / native:.1f} times faster (target: {TARGET})")
    sys.exit(stock / native < TARGET)


if __name__ == "__main__":
    main()
