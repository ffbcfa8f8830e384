"""`tagvec import` on files in the shapes in which data sets are published."""

import csv
import json
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.corpus.sample import preview_corpus
from pipeline.store.artifact import open_artifact
from tests.support import brute_force, read_corpus, read_counts, read_manifest, write_jsonl

FOX = "A fox, asleep."
GULL = '"Gulls" fly'
QUOTED_GULL = '"""Gulls"" fly"'
CAPTION_FILES = {
    "flickr8k.token": f"7_ab12.jpg#0\t{FOX}\n7_ab12.jpg.1#1\t{GULL}\n",
    "spaces.txt": f"7_ab12.jpg#0 {FOX}\n7_ab12.JPG {GULL}\n",
    "bars.txt": f"a.png|0|{FOX}\na.png|1|{GULL}\n",
    "conceptual.tsv": f"{FOX}\thttp://example.com/a?b=1\n{GULL}\thttps://example.com/c.jpg\n",
    "kaggle.txt": f'image,caption\na.jpg,"{FOX}"\na.jpg,{QUOTED_GULL}\n',
    "results.csv": f"image_name| comment_number| comment\na.jpg| 0| {GULL}\na.jpg| 1   {FOX}\n",
    "printed.csv": f'filename,raw\na.jpg,"[\'{FOX}\', \'""Gulls"" fly\']"\n',
    "coco.json": {
        "info": {"description": "A data set"},
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "annotations": [{"image_id": 1, "id": 5, "caption": text} for text in (FOX, GULL)],
    },
    "vizwiz.json": {
        "annotations": [
            {"caption": FOX, "is_precanned": False},
            {"caption": "Quality issues are too severe", "is_precanned": True},
            {"caption": GULL, "is_rejected": False},
        ]
    },
    "textcaps.json": {"data": [{"image_id": "a", "caption_str": text} for text in (FOX, GULL)]},
    "karpathy.json": {
        "images": [{"sentences": [{"tokens": ["a"], "raw": FOX}, {"raw": GULL}], "imgid": 0}],
        "dataset": "flickr8k",
    },
    "by_file.json": {"a.jpg": [FOX], "b.jpg": {"caption": GULL}},
    "metadata.jsonl": {"file_name": "a.jpg", "text": [FOX, GULL]},
}
TAG_CELLS = [
    "[{'name': 'fox', 'provider': 'flickr', 'score': None}, {'name': 'red deer'}]",
    "[{'tag': 'fox'}\n {'tag': 'red deer'}]",
    '[{"Title": "fox", "type": "search"}, {"_content": "reddeer", "raw": "red deer"}]',
    "{'tag': [{'_content': 'fox'}, {'_content': 'red deer'}]}",
    '{"fox": 0.9, "red deer": 0.4}',
    [{"name": "fox", "provider": "flickr"}, {"text": "red deer"}],
]
TAG_ROW_FILES = {
    "export.csv": "id,photo_id,user_id,tag\n1,7,a,fox\n2,8,a,gull\n3,7,a,red deer\n4,7,a,fox\n",
    "keywords.tsv000": "photo_id\tkeyword\np\tfox\np\tred deer\nq\tgull\n",
    "movies.csv": "userId,movieId,tag\n1,7,fox\n1,7,red deer\n2,7,gull\n",
    "by_file.csv": "file,title,tags\na.jpg,Woods,fox\na.jpg,,red deer\nb.jpg,,gull\n",
}


def imported_tags(tagvec, arguments):
    tagvec("import", arguments, "--no-owners --threads 1 --out corpus")
    return sorted(record["tags"] for record in read_corpus())


@pytest.mark.parametrize("name", CAPTION_FILES)
def test_a_caption_file_gives_its_captions_alone(tagvec, name):
    content = CAPTION_FILES[name]
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    is_table = name in (
        "kaggle.txt",
        "results.csv",
        "printed.csv",
        "by_file.json",
        "metadata.jsonl",
    )
    tagvec("import", name, "--no-owners" if is_table else "", "--out corpus")
    assert sorted(record["title"] for record in read_corpus()) == [GULL, FOX]


def test_tags_may_be_objects(tagvec):
    write_jsonl(Path("t.jsonl"), [{"tags": cell} for cell in TAG_CELLS])
    assert imported_tags(tagvec, "t.jsonl") == [["fox", "red deer"]] * len(TAG_CELLS)


@pytest.mark.parametrize("cell", ["[{'name': 'fox', 'sco", "[{'colour': 'red'}]"])
def test_objects_without_a_readable_tag_are_refused(tagvec, cell):
    Path("t.csv").write_text(f'owner,tags\nann,"{cell}"\n')
    assert "t.csv, line 2: a value is not text" in tagvec.error("import t.csv --out corpus")


@pytest.mark.parametrize("name", TAG_ROW_FILES)
def test_the_rows_of_a_photo_are_joined_and_counted(tagvec, name):
    Path(name).write_text(TAG_ROW_FILES[name])
    assert imported_tags(tagvec, name) == [["fox", "red deer"], ["gull"]]
    rows = TAG_ROW_FILES[name].count("\n") - 1
    facts = read_manifest()["facts"]
    assert (facts["rows of tags"], facts["merged rows"], facts["records"]) == (rows, rows - 2, 2)


def test_unclear_rows_of_tags_name_the_flags_that_settle_them(tagvec):
    Path("a.csv").write_text("shot,tag\n1,fox\n1,snow\n")
    stderr = " ".join(tagvec("import a.csv --no-owners --out corpus").err.split())
    assert "--column id=NAME names" in stderr
    assert "none of the first records has two words" in stderr
    assert imported_tags(tagvec, "a.csv --column id=shot") == [["fox", "snow"]]

    Path("b.csv").write_text("id,tags\n1,red deer\n1,old oak\n")
    assert "were kept apart" in " ".join(
        tagvec("import b.csv --no-owners --out corpus").err.split()
    )
    assert imported_tags(tagvec, "b.csv --column tag=tags") == [["old oak", "red deer"]]


def test_a_class_list_keeps_all_rows_of_a_photo_that_mentions_it(tagvec):
    Path("t.csv").write_text(TAG_ROW_FILES["export.csv"])
    Path("classes.txt").write_text("fox\n")
    assert imported_tags(tagvec, "t.csv --classes classes.txt") == [["fox", "red deer"]]


def test_a_folder_with_a_file_per_photo_needs_its_format(tagvec):
    Path("photos/1").mkdir(parents=True)
    Path("photos/tags1.txt").write_bytes(b"fox\r\nred deer\r\n")
    Path("photos/1/tags2.txt").write_text("gull\n")
    assert "--format tag-files" in tagvec.error("import photos --out corpus")
    assert imported_tags(tagvec, "photos --format tag-files") == [["fox", "red deer"], ["gull"]]
    Path("photos/1/tags2.txt").write_text("tern\n")
    assert ["tern"] in imported_tags(tagvec, "photos --format tag-files")


def test_ids_before_tags_are_not_words(tagvec):
    Path("All_Tags.txt").write_text("31      fox snow\n32\n33      gull sea\n")
    assert imported_tags(tagvec, "All_Tags.txt") == [[], ["fox", "snow"], ["gull", "sea"]]

    Path("t.txt").write_text("31_ab12cd34ef fox snow\n32_98fe76dc54 gull sea\n")
    assert "--format id-tags" in " ".join(tagvec("import t.txt --out corpus").err.split())
    assert imported_tags(tagvec, "t.txt --format id-tags") == [["fox", "snow"], ["gull", "sea"]]


def test_a_table_without_a_header_is_not_taken_for_captions(tagvec):
    Path("t.csv").write_text("a.jpg,ann,fox snow\nb.jpg,bo,gull sea\n")
    assert "add a header" in tagvec.error("import t.csv --out corpus")


def test_the_preview_shows_three_short_records_and_no_owner(tagvec):
    titles = ["Red\x1b\nfox", "x" * 100, None, "Fourth"]
    photos = [{"owner": "ann", "title": title, "tags": ["a b", "c"]} for title in titles]
    write_jsonl(Path("t.jsonl"), photos)
    tagvec("import t.jsonl --out corpus")
    assert preview_corpus(open_artifact(Path("corpus"), "corpus")) == [
        "read as jsonl",
        "  title: Red  fox   tags: a b, c",
        f"  title: {'x' * 60}...   tags: a b, c",
        "  tags: a b, c",
    ]
    assert "fox" not in Path("corpus/manifest.json").read_text()


@pytest.mark.slow
def test_wide_and_long_tables_give_the_same_pairs(tagvec, monkeypatch):
    monkeypatch.setattr("pipeline.corpus.distinct.TAG_BYTES_PER_BUCKET", 4000)
    rng = random.Random(0)
    pool = ["fox", "red deer", "gull", "sea", "snow", "old oak", "café", "tern"]
    photos = [
        {"photo_id": str(number), "owner": f"u{rng.randrange(30)}", "tags": rng.sample(pool, size)}
        for number, size in enumerate(rng.choices(range(1, 6), k=150))
    ]
    write_jsonl(Path("wide.jsonl"), photos)
    rows = []
    for photo in photos:
        for tag in photo["tags"]:
            rows.append({"photo_id": photo["photo_id"], "owner": photo["owner"], "tag": tag})
    rows += rng.sample(rows, 40)
    rng.shuffle(rows)
    write_jsonl(Path("long.jsonl"), rows[0::3])
    pq.write_table(pa.Table.from_pylist(rows[1::3]), "long.parquet")
    with Path("long.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows[2::3])

    words = [(photo["owner"], set(" ".join(photo["tags"]).split())) for photo in photos]
    for files in ("wide.jsonl", "long.*"):
        tagvec("import", files, "--join-files --threads 1 --out corpus")
        tagvec("pairs corpus --min-users 1 --no-user-filter --threads 1 --out pairs")
        assert read_counts(Path("pairs")) == brute_force(words, user_filter=False)
