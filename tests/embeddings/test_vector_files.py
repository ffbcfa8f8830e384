import gzip
from pathlib import Path

import fasttext
import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.models.fasttext import ft_ngram_hashes, load_facebook_vectors
from hypothesis import given
from hypothesis import strategies as st

from embeddings.errors import EmbeddingError
from embeddings.trainers import FROM_SCRATCH, make_trainer
from embeddings.trainers.reference.stock import zeroed_allocations
from embeddings.vectors.formats import WRITERS, read_vectors
from embeddings.vectors.table import ngram_buckets, save_folder
from tests.support import topic_pairs


@pytest.fixture(scope="module", params=FROM_SCRATCH)
def vectors(request):
    return make_trainer(request.param, "native", dim=12, epochs=3).fit(topic_pairs()[0]).vectors_


def export(vectors, form):
    WRITERS[form](vectors, Path("exported"))
    return "exported"


def unknown_words(vectors):
    return [f"{word[:5]}ñ" for word in vectors.words[:10]] if vectors.subwords else []


def read(content):
    Path("file").write_bytes(content)
    vectors = read_vectors(Path("file"))
    return dict(zip(vectors.words, vectors.matrix.tolist(), strict=True))


@given(st.text(st.characters(codec="utf-8"), max_size=12), st.integers(1, 4), st.integers(0, 3))
@pytest.mark.slow
def test_ngrams_hash_as_in_gensim(word, shortest, more):
    lengths = shortest, shortest + more
    assert ngram_buckets(word, *lengths, 2_000_000) == ft_ngram_hashes(word, *lengths, 2_000_000)


@pytest.mark.parametrize("form", ["word2vec-text", "word2vec-binary"])
def test_gensim_opens_word2vec_files(vectors, form):
    opened = KeyedVectors.load_word2vec_format(export(vectors, form), binary="binary" in form)
    assert opened.index_to_key == list(vectors.words)
    np.testing.assert_array_equal(opened.vectors, vectors.matrix)


def test_fasttext_and_gensim_open_fasttext_bin(vectors):
    path = export(vectors, "fasttext-bin")
    original, gensim = fasttext.load_model(path), load_facebook_vectors(path)
    assert original.get_words() == gensim.index_to_key == list(vectors.words)
    for word in [*vectors.words, *unknown_words(vectors)]:
        np.testing.assert_allclose(original.get_word_vector(word), vectors[word], atol=1e-6)
        np.testing.assert_allclose(gensim[word], vectors[word], atol=1e-6)


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_reads_back(vectors, form):
    path = Path(export(vectors, form))
    opened = read_vectors(path)
    assert list(opened.words) == list(vectors.words)
    np.testing.assert_allclose(opened.matrix, vectors.matrix, atol=1e-6)
    last = vectors.words[-1]
    np.testing.assert_array_equal(read_vectors(path, last.__eq__).matrix, [opened[last]])


@pytest.mark.parametrize("form", WRITERS)
def test_a_cut_file_is_an_error(vectors, form):
    path = Path(export(vectors, form))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(EmbeddingError, match="exported"):
        read_vectors(path)


def test_a_folder_is_memory_mapped(vectors):
    save_folder(vectors, Path())
    opened = read_vectors(Path())
    assert isinstance(opened.matrix, np.memmap)
    for word in [*vectors.words, *unknown_words(vectors)]:
        np.testing.assert_array_equal(opened[word], vectors[word])


def test_a_model_saved_by_fasttext_itself():
    Path("text").write_text("the café sells 猫 food\n" * 50, "utf-8")
    with zeroed_allocations():
        model = fasttext.train_unsupervised("text", dim=8, bucket=500, thread=1, verbose=0)
    model.save_model("model.bin")
    opened = read_vectors(Path("model.bin"))
    for word in [*model.get_words(), "cafés"]:
        np.testing.assert_allclose(opened[word], model.get_word_vector(word), atol=1e-6)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b".\xc2\xa0.\xc2\xa0. 1 2\n\xc2\xa0 3 4\n", {".\xa0.\xa0.": [1, 2], "\xa0": [3, 4]}),
        (
            b"cat 1 2\n. . . 3 4\nat a@b.org 5 6\n",
            {"cat": [1, 2], ". . .": [3, 4], "at a@b.org": [5, 6]},
        ),
        (b"1 2\ncat 1 2 \n", {"cat": [1, 2]}),
        (b"\xef\xbb\xbf2 2\r\n\r\n2011\t1\t2\r\ndog  3 4e0", {"2011": [1, 2], "dog": [3, 4]}),
        (b"1 2\n" + b"a" * 97 + b"\xd1 1 2\n", {"a" * 97 + "\ufffd": [1, 2]}),
        (b"1 1\n" + b"a" * 97 + b"\xd1 \0\0\x80\x3f", {"a" * 97 + "\ufffd": [1]}),
        (b"2 1\ncat \0\0\x80\x3fdog \0\0\0\x40", {"cat": [1], "dog": [2]}),
    ],
)
def test_files_as_other_tools_write_them(content, expected):
    assert read(content) == expected


def test_compressed_files():
    Path("v.vec.gz").write_bytes(gzip.compress(b"1 2\ncat 1 2\n"))
    assert read_vectors(Path("v.vec.gz"))["cat"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is not a word2vec, GloVe or fastText file"),
        (b"name,split\n", "is not a word2vec, GloVe or fastText file"),
        (b"cat 1 2\ndog 1\n", "line 2: expected a word and 2 numbers"),
        (b"cat 1 2\ndog 1 2 3\n", "line 2: expected a word and 2 numbers"),
        (b"1 2\n\ncat 0,1 0,2\n", "line 3: expected a word and 2 numbers"),
        (b"3 2\ncat 1 2\n", "announces 3 words but holds 1"),
        (b"cat 1 nan\n", "'cat' holds NaN"),
        (b"PK\x03\x04", "zip archive"),
    ],
)
def test_bad_files_name_the_cause(content, cause):
    with pytest.raises(EmbeddingError, match=cause):
        read(content)


@pytest.mark.parametrize("dim", [3, 50])
def test_binary_keys_may_hold_spaces(dim):
    words = ["otter", "sea lion", "sea cow", "bird of prey", "café au lait", "zebra"]
    words += [f"w{number}" for number in range(2000)]
    written = KeyedVectors(dim)
    written.add_vectors(words, np.random.default_rng(0).normal(size=(len(words), dim)))
    written.save_word2vec_format("v.bin", binary=True)
    found = read_vectors(Path("v.bin"))
    assert list(found.words) == words
    np.testing.assert_array_equal(found.matrix, written.vectors)
    kept = read_vectors(Path("v.bin"), lambda word: word == "zebra")
    np.testing.assert_array_equal(kept.matrix, [written["zebra"]])


def test_numbers_are_not_taken_for_words_nor_a_header_for_a_vector():
    Path("v.tsv").write_text("0.91\t0.1\t0.2\n0\t0.9\t0.3\n-1.5e-3\t0.2\t0.1\n")
    with pytest.raises(EmbeddingError, match="only numbers, and no words"):
        read_vectors(Path("v.tsv"))
    Path("v.tsv").write_text("word\t" + "\t".join(map(str, range(12))) + "\nfox" + "\t0.5" * 12)
    assert list(read_vectors(Path("v.tsv")).words) == ["fox"]
