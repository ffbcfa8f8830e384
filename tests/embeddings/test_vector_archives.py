import gzip
import io
import lzma
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import pipeline
from embeddings.errors import EmbeddingError
from embeddings.vectors import formats
from embeddings.vectors.formats import WRITERS, read_vectors
from embeddings.vectors.table import Subwords, WordVectors

FIRST = b"otter 1 0\nzebra 0 1\n"
SECOND = b"otter 0 1 0\nzebra 0 0 1\n"
NUMBERBATCH = (
    b"5 3\n/c/de/otter 0 0 1\n/c/en/otter 1 0 0\n/c/en/owl 0 0 1\n"
    b"/c/en/sea_lion 0.6 0.8 0\n/c/fr/otter 0 0 1\n"
)
EXTRAS = {
    "README": b"Version 1.0\n",
    "LICENSE.txt": b"CC BY 4.0\n",
    "meta.json": b"{}",
    "notes.txt": b"Trained on captions.\n",
    "__MACOSX/._model": b"\0\5",
}


def pack(name, files):
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in files.items():
                archive.writestr(member, content)
    else:
        with tarfile.open(name, "w:" + name.partition(".tar")[2].lstrip(".")) as archive:
            for member, content in files.items():
                entry = tarfile.TarInfo(f"./{member}")
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    return Path(name)


def exported(form):
    ngrams = Subwords(np.arange(14, dtype=np.float32).reshape(7, 2), 3, 4)
    WRITERS[form](WordVectors(["otter", "zebra"], np.eye(2, dtype=np.float32), ngrams), Path("x"))
    return Path("x").read_bytes()


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_is_read_from_every_packing(form):
    content = exported(form)
    names = ["v.zip", "v.tar", "v.tar.gz", "v.tar.bz2", "v.tar.xz"]
    paths = [pack(name, EXTRAS | {"deep/model": content}) for name in names]
    paths.append(pack("nested.tar", {"model.gz": gzip.compress(content)}))
    Path("v.bin.gz").write_bytes(gzip.compress(content))
    Path("v.bin.xz").write_bytes(lzma.compress(content))
    for path in [*paths, Path("v.bin.gz"), Path("v.bin.xz"), Path("v.tar.gz/deep/model")]:
        vectors = read_vectors(path)
        assert list(vectors.words) == ["otter", "zebra"]
        np.testing.assert_allclose(vectors.matrix, np.eye(2), atol=1e-5)
        if form == "fasttext-bin":
            assert vectors["otters"].tolist() == read_vectors(Path("x"))["otters"].tolist()


@pytest.mark.parametrize("name", ["v.zip", "v.tar.gz"])
def test_several_members_are_listed_and_one_can_be_picked(name):
    pack(name, EXTRAS | {"2d.txt": FIRST, "3d.txt": SECOND})
    with pytest.raises(EmbeddingError, match=f"files: '2d.txt', '3d.txt'; .* {name}/2d.txt"):
        pipeline.load_vectors(name)
    assert pipeline.load_vectors(f"{name}/3d.txt")["zebra"].tolist() == [0, 0, 1]
    with pytest.raises(EmbeddingError, match=r"no member '4d.txt'; it holds .*'3d.txt'"):
        pipeline.load_vectors(f"{name}/4d.txt")


def test_two_members_do_not_share_a_stored_result(tagvec):
    pack("v.zip", {"2d.txt": FIRST, "3d.txt": SECOND})
    Path("classes.txt").write_text("otter\nzebra\n")
    for member, otter in [("2d.txt", [1, 0]), ("3d.txt", [0, 1, 0])]:
        tagvec(f"prototypes classes.txt --vectors v.zip/{member} --out {member}.npz")
        assert np.load(f"{member}.npz")["vectors"][0].tolist() == otter


def test_bad_archives_name_the_cause(monkeypatch):
    rows = "".join(f"w{n} {n**3} 1\n" for n in range(3000)).encode()
    for name in ("cut.zip", "cut.tar", "cut.tar.gz", "cut.tar.xz"):
        path = pack(name, {"v.txt": rows})
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with pytest.raises(EmbeddingError, match="cut short"):
            read_vectors(path)
    with pytest.raises(EmbeddingError, match=r"holds no word2vec.*'notes.txt'"):
        read_vectors(pack("v.zip", EXTRAS))
    with pytest.raises(EmbeddingError, match=r"v.zip/v.txt, line 3: expected"):
        read_vectors(pack("v.zip", {"v.txt": FIRST + b"cat 1\n"}) / "v.txt")
    monkeypatch.setattr(formats, "MAX_UNPACKED_GIB", 0)
    with pytest.raises(EmbeddingError, match="unpacks to over"):
        read_vectors(pack("v.zip", {"v.bin": exported("fasttext-bin")}))


def test_numberbatch_gives_its_english_terms(tagvec, caplog):
    Path("nb.txt.gz").write_bytes(gzip.compress(NUMBERBATCH))
    Path("classes.txt").write_text("otter\nsea lion\n")
    tagvec("prototypes classes.txt --vectors nb.txt.gz --out p.npz")
    np.testing.assert_allclose(np.load("p.npz")["vectors"], [[1, 0, 0], [0.6, 0.8, 0]], atol=1e-6)
    assert "English terms (3), and left out those of other languages (2)" in caplog.text
    assert "sea_lion" in tagvec("neighbours nb.txt.gz otter -k 1").out
    tagvec("export nb.txt.gz --format word2vec-text --out out.txt")
    assert list(read_vectors(Path("out.txt")).words) == ["otter", "owl", "sea_lion"]


def test_a_config_publishes_a_member(tagvec):
    pack("v.zip", {"nb.txt": NUMBERBATCH, "2d.txt": FIRST})
    Path("classes.txt").write_text("otter\nsea lion\n")
    Path("c.toml").write_text(
        '[embeddings.nb]\nfile = "v.zip/nb.txt"\n[datasets.d]\nclasses = "classes.txt"\n'
        '[publish]\nto = "releases"\nname = "animals"\n'
    )
    tagvec("publish c.toml")
    release = pipeline.load_release("releases/animals")
    assert list(release.vectors.words) == ["otter", "owl", "sea_lion"]
    np.testing.assert_allclose(release.prototypes[1], [0.6, 0.8, 0], atol=1e-6)


def test_conceptnet_is_known_by_its_first_word():
    Path("web.txt").write_bytes(b"the 1 0\n/c/fr/x 0 1\n")
    assert list(read_vectors(Path("web.txt")).words) == ["the", "/c/fr/x"]
    Path("fr.txt").write_bytes(b"/c/fr/loutre 0 1\n")
    with pytest.raises(EmbeddingError, match="no English"):
        read_vectors(Path("fr.txt"))
