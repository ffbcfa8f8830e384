"""The public inputs that `tagvec download` knows."""

from collections.abc import Mapping
from dataclasses import dataclass

DEFAULT_CRAWL = "CC-MAIN-2024-22"
COMMON_CRAWL = "https://data.commoncrawl.org/"


@dataclass(frozen=True)
class Item:
    """A public input: one file at `url`, or several under it."""

    description: str
    url: str
    checksum: str | None = None
    index: str | None = None  # a gzipped list of the files; both it and they are under `url`
    files: Mapping[str, str] | None = None  # or their names, with their checksums
    keeps_folders: bool = False  # whether an archive's members are unpacked in their folders


CATALOGUE = {
    "yfcc100m": Item(
        "YFCC100M's 100 million records, as SQLite",
        "https://multimedia-commons.s3-us-west-2.amazonaws.com/tools/etc/yfcc100m_dataset.sql",
        "md5:b8e3fa7f40ee2f309d63b8de8d755495",
    ),
    "commoncrawl-warc": Item(
        "Common Crawl's pages", COMMON_CRAWL, index="crawl-data/{crawl}/warc.paths.gz"
    ),
    "commoncrawl-wat": Item(
        "Common Crawl's links and image texts, without the pages",
        COMMON_CRAWL,
        index="crawl-data/{crawl}/wat.paths.gz",
    ),
    "wikipedia": Item(
        "the latest dump of English Wikipedia's articles",
        "https://dumps.wikimedia.org/enwiki/latest/enwiki-latest-pages-articles.xml.bz2",
    ),
    "word2vec": Item(
        "word2vec trained on Google News",
        "https://github.com/piskvorky/gensim-data/releases/download/"
        "word2vec-google-news-300/word2vec-google-news-300.gz",
        "md5:a5e5354d40acb95f9ec66d5977d140ef",
    ),
    "glove": Item(
        "GloVe trained on 840 billion tokens of Common Crawl",
        "https://downloads.cs.stanford.edu/nlp/data/glove.840B.300d.zip",
    ),
    "fasttext": Item(
        "fastText trained on 600 billion tokens of Common Crawl",
        "https://dl.fbaipublicfiles.com/fasttext/vectors-english/crawl-300d-2M.vec.zip",
    ),
    "wordnet": Item(
        "Princeton's WordNet 3.0 database, as NLTK packs it",
        "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/wordnet.zip",
    ),
    "xlsa17": Item(
        "Xian et al.'s features and splits of AwA1, AwA2, aPY, CUB and SUN",
        "https://datasets.d2.mpi-inf.mpg.de/xian/xlsa17.zip",
        keeps_folders=True,
    ),
    "imagenet-500-list": Item(
        "the list of ImageNet-500's 50,000 test images",
        "https://raw.githubusercontent.com/TristHas/GOZ/"
        "867ab03655ff261e2fc3a76e56cdc6c1a4254c42/data/downloads/goz_v1_urls.txt",
    ),
    "imagenet-500": Item(
        "the class lists of Hascoet et al.'s ImageNet-500 protocol",
        "https://raw.githubusercontent.com/TristHas/GOZ/"
        "d53cf286696301f4e0b3811c3828281368f99cbd/data/splits/",
        files={
            "train": "sha256:ac621549bfd110aded32fb0ef61175e5260f3a791cf0fd890c63906e4aad712f",
            "goz_v1": "sha256:d24d4270764035508a24e67b9c3cd03b005dd5a429e05f1dda62034c967e32bf",
        },
    ),
}
