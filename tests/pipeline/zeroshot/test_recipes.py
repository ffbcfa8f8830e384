import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.classes import imagenet, wordnet
from tests.support import ANIMALS, COLOURS

WORDS = "gull white bird seabird flying greyhound hound racer crane lifts wading".split()  # noqa: SIM905
GULL = "name,definition,parent\ngull,A white bird.,seabird\n"


def mix(*shares):
    """A unit vector from (share, word or vector) pairs; every word has its own axis."""
    total = np.zeros(len(WORDS))
    for share, part in shares:
        if isinstance(part, str):
            total[WORDS.index(part)] += share
        else:
            total += share * part
    return total / np.linalg.norm(total)


DEFINITION = mix((1, "white"), (1, "bird"))
BOTH = mix((0.7, DEFINITION), (0.3, "gull"))


@pytest.fixture
def build(tagvec):
    """A function that builds prototypes from a class list's text, and returns them and stderr."""
    rows = 3 * np.eye(len(WORDS))
    lines = (f"{word} {' '.join(map(str, row))}\n" for word, row in zip(WORDS, rows, strict=True))
    Path("v.txt").write_text("".join(lines))
    Path("scores.csv").write_text("Word;Visualness\nwhite;-10,0\nbird;-5\n")

    def build(classes, recipe):
        Path("c.csv").write_text(classes)
        said = tagvec("prototypes c.csv --vectors v.txt --out p.npz --recipe", recipe).err
        return np.load("p.npz")["vectors"], said

    return build


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        ("definition", DEFINITION),
        ("name+definition", BOTH),
        ("Definition+Name --mu 0.2", mix((0.2, DEFINITION), (0.8, "gull"))),
        ("name+parent", mix((0.75, "gull"), (0.25, "seabird"))),
        ("parent", mix((1, "seabird"))),
        ("name+definition+parent", mix((0.75, BOTH), (0.25, "seabird"))),
        ("visualness --visualness scores.csv", mix((1, "white"), (np.e, "bird"))),
        ("definition --visualness scores.csv --tau 2.5", mix((1, "white"), (np.e**2, "bird"))),
    ],
)
def test_the_thesis_equations(build, recipe, expected):
    np.testing.assert_allclose(build(GULL, recipe)[0], [expected], atol=1e-6)


def test_a_listed_parent_brings_its_definition_and_gaps_are_named(build):
    classes = f"{GULL}seabird,flying,x\nquokka,flying,x\nracer,unheard of,gull\n"
    vectors, said = build(classes, "name+definition+parent")
    parent = mix((0.7, "flying"), (0.3, "seabird"))
    np.testing.assert_allclose(vectors[0], mix((0.75, BOTH), (0.25, parent)), atol=1e-6)
    np.testing.assert_allclose(vectors[2], mix((1, "flying")), atol=1e-6)
    assert "no known word in their name (1): quokka" in said
    assert "no known word in it (1): racer" in said
    assert "no known word in its name (2): seabird; quokka" in said


def test_an_unscored_word_is_neutral_and_named(build):
    _, said = build(
        GULL.replace("white", "white flying"), "visualness --visualness scores.csv --weights w"
    )
    weights = dict(json.loads(Path("w").read_text())["gull"])
    assert weights["white"] < weights["flying"] < weights["bird"]
    assert "given the neutral -7.50 (1): flying" in said


def test_the_parent_is_on_the_longest_path(build, wordnet_folder):
    vectors, _ = build("n02090827\n", "name+parent")
    np.testing.assert_allclose(vectors, [mix((0.75, "greyhound"), (0.25, "hound"))], atol=1e-6)


def test_the_database_agrees_with_timms_tables(wordnet_folder):
    database = wordnet.WordNet(wordnet_folder)
    for synset in imagenet.imagenet_ids():
        assert ", ".join(database[synset].lemmas) == imagenet.lemmas()[synset]
        assert database.parent(synset)
    assert database["n02084071"].definition.endswith("occurs in many breeds")
    assert database.parent("n00001740") is None


def test_plain_names_are_resolved_and_the_user_can_correct_them(tagvec, build, wordnet_folder):
    Path("names.txt").write_text("crane\nGreyhounds\nzzyzx\n=1+1\nbulldozer\n")
    said = tagvec("resolve names.txt --out resolved.csv").err
    rows = list(csv.DictReader(Path("resolved.csv").read_text().splitlines()))
    assert [row["wordnet"] for row in rows] == ["n02012849", "n02090827", "", "", "n02916179"]
    assert rows[3]["name"] == "'=1+1"
    assert "crane is ambiguous" in said
    assert "n03126707: lifts and moves heavy objects" in said

    vectors, said = build("crane\n", "definition")
    assert "several senses" in said
    np.testing.assert_allclose(vectors[0], mix((1, "lifts")), atol=1e-6)
    vectors, _ = build(Path("resolved.csv").read_text(), "definition")
    np.testing.assert_allclose(vectors[0], mix((1, "wading"), (1, "bird")), atol=1e-6)
    corrected = Path("resolved.csv").read_text().replace(",n02012849,", ",n03126707,")
    vectors, said = build(corrected, "definition")
    assert "several senses" not in said
    np.testing.assert_allclose(vectors[0], mix((1, "lifts")), atol=1e-6)


def test_without_the_database(tagvec, build, monkeypatch, wordnet_folder, web):
    monkeypatch.setattr(wordnet, "INSTALLED", Path("absent"))
    monkeypatch.delenv(wordnet.VARIABLE, raising=False)
    assert build("n02012849\n", "name+definition")[0][0, WORDS.index("wading")] > 0
    command = "prototypes c.csv --vectors v.txt --out p.npz --recipe name+parent"
    assert "WordNet 3.0 is needed for the parent of 'crane" in tagvec.error(command)

    Path("packed/wordnet").mkdir(parents=True)
    for name in ("data.noun", "index.noun"):
        shutil.copy(wordnet_folder / name, "packed/wordnet")
    web.files["/wordnet.zip"] = Path(shutil.make_archive("w", "zip", "packed")).read_bytes()
    tagvec(f"download wordnet --out wordnet --url {web.url}/wordnet.zip")
    tagvec(command)
    Path("packed/wordnet/data.noun").write_bytes(b" " + (wordnet_folder / "data.noun").read_bytes())
    assert "is not WordNet 3.0" in tagvec.error(command, "--wordnet packed/wordnet")


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ("name+defintion", "did you mean 'definition'"),
        ("visualness", "needs --visualness"),
        ("attention", "give features"),
        ("visualness+attention", "not by both"),
        ("name --mu 0.5", "no use for --mu"),
        ("name+definition --mu 2", "--mu: "),
        ("visualness --visualness c.csv", "has no column 'word'"),
    ],
)
def test_mistakes_name_the_cause(tagvec, build, recipe, cause):
    build(GULL, "name")
    assert cause in tagvec.error("prototypes c.csv --vectors v.txt --out p.npz --recipe", recipe)


@pytest.fixture
def defined(world):
    """Names say nothing. Definitions hold the colour and the animal, among words of noise."""
    rng = np.random.default_rng(0)
    noise = [f"noise{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    vectors = {word: [*rng.normal(size=12), 3] for word in COLOURS + ANIMALS}
    vectors |= {word: [*rng.normal(size=12), -3] for word in noise}
    vector_lines = [f"{word} {' '.join(map(str, row))}\n" for word, row in vectors.items()]
    Path("v.txt").write_text("".join(vector_lines))
    scores = (f"{word},{-12 if word in noise else -10}\n" for word in vectors)
    Path("scores.csv").write_text("word,visualness\n" + "".join(scores))
    rows = [line.split("\t") for line in Path("classes.tsv").read_text().splitlines()[1:]]
    lines = (
        f"{class_id},{noise[n]},{split},{name} {' '.join(rng.choice(noise, 4))}\n"
        for n, (class_id, name, split) in enumerate(rows)
    )
    Path("c.csv").write_text("id,name,split,definition\n" + "".join(lines))
    Path("run.toml").write_text(
        'recipes = ["name+definition", "name+visualness", "attention", "definition"]\n'
        '[visualness]\nfile = "scores.csv"\n[embeddings.given]\nfile = "v.txt"\n'
        '[datasets.animals]\nfeatures = "features.npz"\nclasses = "c.csv"\n'
    )


def test_settings_and_attention_are_learned_from_seen_classes_alone(tagvec, defined):
    def learned():
        tagvec("run run.toml --out out")
        files = Path("out/prototypes/given").glob("*/animals/c.npz")
        return {file.parent.parent.name: dict(np.load(file)) for file in files}

    before = learned()
    assert before["name+visualness"]["mu"] >= 0.7
    assert before["name+visualness"]["tau"] <= 1
    summary = {row["recipe"]: row["validation_top1"] for row in pipeline.run("run.toml")["summary"]}
    assert min(summary["attention"], summary["name+visualness"]) > summary["definition"] + 10

    arrays = dict(np.load("features.npz"))
    unseen = np.isin(arrays["labels"], [f"{c}_{a}" for c, a in zip(COLOURS, ANIMALS, strict=True)])
    arrays["features"][unseen] = np.random.default_rng(1).normal(size=(unseen.sum(), 24))
    np.savez("features.npz", **arrays)
    for recipe, after in learned().items():
        assert np.array_equal(after["vectors"], before[recipe]["vectors"])


@pytest.mark.slow
def test_the_multi_prototype_model_gets_each_classs_words(tagvec, defined):
    tagvec("prototypes c.csv --vectors v.txt --out p.npz --recipe definition")
    arrays = np.load("p.npz")
    table = pipeline.load_vectors("v.txt")
    first_two = arrays["word_vectors"][arrays["word_rows"][1, :2]]
    np.testing.assert_array_equal(first_two, [table["red"], table["horse"]])
    tagvec("prototypes classes.tsv --vectors v.txt --out p.npz")
    evaluate = "evaluate --features features.npz --classes c.csv --prototypes p.npz --json --runs 1"
    assert tagvec(evaluate, "--model multi-prototype").json()["top1"] > 50  # chance is 20


@pytest.mark.slow
@pytest.mark.downloads_model
def test_an_encoder_reads_words_in_their_context(tagvec):
    from sentence_transformers import SentenceTransformer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    texts = ["a crane wades in the marsh", "a crane lifts steel beams"]
    Path("c.csv").write_text(f"name,definition\nbird,{texts[0]}\nmachine,{texts[1]}\n")
    tagvec(f"prototypes c.csv --vectors hf:{name} --out p.npz --recipe definition")
    arrays = np.load("p.npz")
    np.testing.assert_allclose(
        arrays["vectors"], SentenceTransformer(name).encode(texts), atol=1e-5
    )
    assert (arrays["word_rows"] >= 0).sum(axis=1).tolist() == [3, 4]
    bird, machine = arrays["word_vectors"][arrays["word_rows"][:, 0]]
    assert 0.5 < bird @ machine / np.linalg.norm(bird) / np.linalg.norm(machine) < 0.97


@pytest.mark.slow
@pytest.mark.downloads_model
def test_an_encoders_default_prompt_does_not_shift_its_words(tagvec):
    from sentence_transformers import SentenceTransformer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = SentenceTransformer(name, prompts={"query": "query: "}, default_prompt_name="query")
    model.save("prompted")
    Path("c.csv").write_text("name,definition\nbird,a crane wades in the marsh\n")
    tagvec(f"prototypes c.csv --vectors hf:{name} --out plain.npz --recipe definition")
    tagvec("prototypes c.csv --vectors hf:prompted --out p.npz --recipe definition")
    found, plain = np.load("p.npz"), np.load("plain.npz")
    np.testing.assert_allclose(found["word_vectors"], plain["word_vectors"], atol=1e-5)
    whole = model.encode(["a crane wades in the marsh"])
    np.testing.assert_allclose(found["vectors"], whole, atol=1e-5)
