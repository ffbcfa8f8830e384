"""Counting the Flickr sample's pairs, against a DuckDB self-join and against Python sets.

From integer-coded words in memory to counts in memory, on one thread; and the whole
`tagvec pairs` command against plain Python that reads the same corpus, splits each distinct text
once with the same normaliser, and writes the same table. Each is the best of three, and all
must agree on the counts.
"""

import sys
from collections import Counter, defaultdict
from functools import cache
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.measure import (
    REPEATS,
    fastest,
    parser_for,
    sample_corpus,
    sample_shard,
    timed,
    verdict,
)
from pipeline.corpus.words import tag_words, title_words
from pipeline.pairs.counting import count_pairs
from pipeline.pairs.shards import MAX_WORDS_PER_PHOTO, Shard

MIN_USERS = 5
SELF_JOIN = """
    SELECT a, b, count(*) AS count FROM (
        SELECT DISTINCT x.voter, x.word AS a, y.word AS b
        FROM words x JOIN words y ON x.photo = y.photo AND x.word < y.word
    ) GROUP BY a, b
"""


def python_sets(corpus: Path, out: Path) -> None:
    of_title, of_tag = cache(title_words), cache(tag_words)
    photos: defaultdict[object, list[set[str]]] = defaultdict(list)
    for path in corpus.glob("*.parquet"):
        columns = pq.read_table(path, columns=["owner", "title", "tags"]).to_pydict().values()
        for owner, title, tags in zip(*columns, strict=True):
            words = set(of_title(title or "")).union(*map(of_tag, tags))
            if len(words) <= MAX_WORDS_PER_PHOTO:
                user = owner or ((title or "").lower(), frozenset(map(str.lower, tags)))
                photos[user].append(words)
    users = Counter(word for own in photos.values() for word in set().union(*own))
    kept = sorted(
        (word for word in users if users[word] >= MIN_USERS), key=lambda w: (-users[w], w)
    )
    ids, counts = {word: number for number, word in enumerate(kept)}, Counter[tuple[int, int]]()
    for own in photos.values():
        pairs: set[tuple[int, int]] = set()
        for words in own:
            pairs.update(combinations(sorted(ids[word] for word in words if word in ids), 2))
        counts.update(pairs)
    a, b = [pair[0] for pair in counts], [pair[1] for pair in counts]
    pq.write_table(pa.table({"a": a, "b": b, "count": list(counts.values())}), out)


def from_integers(shard: Shard, vocabulary: pa.Array, expected: pa.Table) -> bool:
    ids = pc.index_in(shard.spellings, vocabulary).fill_null(-1).to_numpy()
    photos = np.repeat(np.arange(len(shard.users), dtype=np.int32), np.diff(shard.starts))
    table = pa.table({"voter": shard.users[photos], "photo": photos, "word": ids[shard.words]})
    db = duckdb.connect(config={"threads": 1})
    db.from_arrow(table).filter("word >= 0").create("words")
    joins = [timed(lambda: db.sql(SELF_JOIN).to_arrow_table()) for _ in range(REPEATS)]
    how = shard, ids, len(vocabulary), True
    own = [timed(lambda: list(count_pairs(*how))) for _ in range(REPEATS)]
    require_same(joins[0][0], expected)
    require_same(
        pa.concat_tables(pa.table(list(b), expected.schema.names) for b in own[0][0]), expected
    )
    theirs, ours = (min(seconds for _, seconds in runs) for runs in (joins, own))
    print(f"from integers: DuckDB {theirs:.2f} s, tagvec {ours:.2f} s")
    return verdict(theirs, ours, 4)


def require_same(found: pa.Table, expected: pa.Table) -> None:
    if (
        not found.cast(expected.schema)
        .sort_by([("a", "ascending"), ("b", "ascending")])
        .equals(expected)
    ):
        sys.exit("the counts differ")


def main() -> None:
    threads = parser_for(__doc__).parse_args().threads
    with TemporaryDirectory() as scratch:
        home = Path(scratch)
        corpus = sample_corpus(home)
        command = fastest(home, "pairs", corpus, "--out=pairs", f"--threads={threads}")
        expected = pq.read_table(home / "pairs/pairs")
        vocabulary = pq.read_table(home / "pairs/vocab.parquet")["word"].cast(pa.large_string())
        met = from_integers(sample_shard(home), vocabulary, expected)
        sets = min(timed(lambda: python_sets(corpus, home / "sets"))[1] for _ in range(REPEATS))
        require_same(pq.read_table(home / "sets"), expected)
    print(f"whole command: Python sets {sets:.1f} s, tagvec {command}")
    sys.exit(not (verdict(sets, command.seconds, 5) and met))


if __name__ == "__main__":
    main()
