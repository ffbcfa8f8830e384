"""Native word2vec against gensim's `corpus_file` mode, at equal epochs, dimensions and threads.

    python -m benchmarks.word2vec_speed PAIRS [--keep FOLDER]

tagvec is timed as the whole `tagvec train` command: start-up, compiling the kernels, reading and
sampling the counts, and saving. gensim is timed on a pair file that is already written.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import gensim

from benchmarks.measure import parser_for, tagvec, timed, verdict
from embeddings.trainers.reference.pair_file import temporary_pair_file
from embeddings.trainers.reference.stock_word2vec import StockWord2Vec
from embeddings.vectors.word2vec_files import write_binary
from pipeline.pairs.files import StoredPairs
from pipeline.store.artifact import open_artifact

TARGET = 5


def time_gensim(pairs: StoredPairs, settings: dict[str, int], out: Path) -> float:
    trainer = StockWord2Vec(**settings).suited_to(pairs.size)
    with temporary_pair_file(pairs, seed=0) as path:
        vectors, seconds = timed(lambda: trainer.train_on_file(path))
    write_binary(vectors, out)
    return seconds


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("pairs", type=Path, help="a folder from `tagvec pairs`")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--dim", type=int, default=300)
    parser.add_argument("--keep", type=Path, help="save both sets of vectors here, to score them")
    arguments = parser.parse_args()
    settings = {name: getattr(arguments, name) for name in ("epochs", "dim", "threads")}
    pairs = StoredPairs(open_artifact(arguments.pairs, "pairs"))

    with TemporaryDirectory() as scratch:
        out = Path(arguments.keep or scratch).resolve()
        flags = [f"--{name}={value}" for name, value in settings.items()]
        command = "train", arguments.pairs.resolve(), "--model=word2vec", "--out", out / "native"
        native = tagvec(Path(scratch), *command, *flags, env={"NUMBA_CACHE_DIR": scratch})
        stock = time_gensim(pairs, settings, out / "gensim.bin")

    print(f"{pairs.size.words:,} words, {pairs.size.pairs:,} pairs, {settings}")
    print(f"gensim {gensim.__version__} corpus_file: {stock:.1f} s\ntagvec train: {native}")
    sys.exit(not verdict(stock, native.seconds, TARGET))


if __name__ == "__main__":
    main()
