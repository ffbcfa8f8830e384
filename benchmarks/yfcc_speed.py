"""`tagvec import` of an uncompressed YFCC100M file against a plain loop with `unquote_plus`.

    python -m benchmarks.yfcc_speed [--rows 2000000]

The file is constructed: real YFCC100M rows, given the owners, titles and tags of the Flickr sample.
The loop decodes titles and tags and writes JSON Lines; it hashes neither owners nor the file.
tagvec is timed as the whole command, and again on ten times the rows for its memory.
Each side counts its best of three runs.
"""

import gzip
import json
import sys
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote_plus, unquote_plus

from benchmarks.measure import DATA, REPEATS, fastest, parser_for, tagvec, timed, verdict

TARGET = 3
OWNER, TITLE, TAGS, MARKER = 1, 6, 8, 22


def write_dataset(path: Path, rows: int) -> None:
    samples = (DATA / "formats/yfcc100m_23col.tsv").read_text().splitlines()
    with gzip.open(DATA / "flickr/photos.jsonl.gz", "rt", encoding="utf-8") as lines:
        photos = list(map(json.loads, lines))
    endings = []
    for photo, sample in zip(photos, cycle(samples)):
        cells = sample.split("\t")
        cells[OWNER], cells[TITLE] = photo["owner"], quote_plus(photo["title"] or "")
        cells[TAGS], cells[MARKER] = ",".join(map(quote_plus, photo["tags"])), "0"
        endings.append("\t".join(cells[1:]))
    path.parent.mkdir()
    with path.open("w") as file:
        file.writelines(f"{n}\t{ending}\n" for n, ending in zip(range(rows), cycle(endings)))


def plain_loop(path: Path) -> None:
    with path.open() as lines, path.with_suffix(".jsonl").open("w") as out:
        for line in lines:
            cells = line.rstrip("\n").split("\t")
            if cells[MARKER] == "0":
                tags = [unquote_plus(tag) for tag in cells[TAGS].split(",") if tag]
                photo = cells[0], cells[OWNER], unquote_plus(cells[TITLE]), tags
                out.write(json.dumps(photo) + "\n")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    arguments = parser.parse_args()
    command = "import", "yfcc.tsv", "--out=corpus", f"--threads={arguments.threads}"
    with TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        write_dataset(small / "yfcc.tsv", arguments.rows)
        peer = min(timed(lambda: plain_loop(small / "yfcc.tsv"))[1] for _ in range(REPEATS))
        own = fastest(small, *command)
        manifest = json.loads((small / "corpus/manifest.json").read_text())
        assert manifest["facts"]["records"] == arguments.rows
        write_dataset(large / "yfcc.tsv", 10 * arguments.rows)
        tenfold = tagvec(large, *command)

    print(f"{arguments.rows:,} rows\nplain loop: {peer:.1f} s\ntagvec: {own}\ntenfold: {tenfold}")
    sys.exit(not verdict(peer, own.seconds, TARGET))


if __name__ == "__main__":
    main()
