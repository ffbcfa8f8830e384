"""A config for the service, with Flickr and two web archives to collect from."""

import gzip
from pathlib import Path

from tests.archives import page, response, warc_record
from tests.flickr_server import generated
from tests.support import ANIMALS, COLOURS, write_world

MORE = [f"extra{letter}" for letter in "abcdefghij"]
CONFIG = """\
threads = 1

[corpora.mixed]
collect = "words.txt"
endpoint = "{flickr}"
calls_per_hour = 360000
files = {files}
min_users = 2
shards = 4

[embeddings.word2vec]
dim = 16

[embeddings.glove]
dim = 16

[embeddings.fasttext]
dim = 16

[datasets.animals]
features = "features.npz"
classes = "classes.tsv"

[publish]
to = "{releases}"

[service]
schedule = "@once"
watch = "{watch}"
watch_schedule = "never"
retries = 1
retry_seconds = 0
"""


def photos():
    return generated(dict.fromkeys(COLOURS + ANIMALS + MORE, 60), owners=40)


def archives():
    """Return two web archives that share one page, keyed by their path on the server."""
    pages = [page(*(f"{colour} {animal} outdoors" for animal in ANIMALS)) for colour in COLOURS]
    files = {}
    for number, own_pages in enumerate([pages[:3], pages[2:]]):
        records = [warc_record(response(each)) for each in own_pages]
        files[f"/{number}.warc.gz"] = gzip.compress(b"".join(records))
    return files


def write_config(folder: Path, flickr, web, releases, watch):
    """Write the config and the files that it names, and return its path."""
    folder.mkdir(exist_ok=True, parents=True)
    write_world(folder)
    (folder / "words.txt").write_text("\n".join(COLOURS + ANIMALS))
    files = [f"{web.url}{name}" for name in archives()]
    text = CONFIG.format(flickr=flickr.url, files=files, releases=releases, watch=watch)
    (folder / "tagvec.toml").write_text(text)
    return folder / "tagvec.toml"
