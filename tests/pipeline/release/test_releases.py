import itertools
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors

import pipeline
from pipeline.release.index import Index, Origin, Validation
from pipeline.release.promotion import Gate
from pipeline.release.series import Series
from pipeline.release.targets import open_target
from pipeline.store import open_store
from tests.support import ANIMALS, COLOURS, read_corpus

PUBLISH = "publish run.toml --to out"
PUBLISH_FLAGS = "--classes classes.tsv --features features.npz --name animals"


def write_vectors(name, good=True, seed=0):
    """Good vectors tell the ten words apart; bad ones confuse all the animals."""
    rows = np.random.default_rng(seed).normal(size=(10, 12))
    if not good:
        rows[5:] = rows[5]
    lines = (f"{w} {' '.join(map(str, r))}\n" for w, r in zip(COLOURS + ANIMALS, rows, strict=True))
    Path(name).write_text("".join(lines))
    return name


def listed(tagvec, target="out", name="animals"):
    return tagvec("releases --json", target).json()["lists"][name]


def store_package(target, package):
    """The steps of publishing that touch the target."""
    series = Series(open_target(target), "animals")
    version = series.reserve(package, Origin()).version
    series.upload(package, version)
    series.judge(version, None, 1, Gate(compare=False))
    return version


def test_a_config_becomes_a_whole_release_without_owners(tagvec, world):
    config = world / "run.toml"
    config.write_text(config.read_text().replace("embeddings.word2vec]", "embeddings.fasttext]"))
    config.write_text(
        config.read_text() + '[publish]\nembedding = "fasttext"\nterms = "<b>Ours</b>"'
    )
    assert tagvec(PUBLISH).out == "out/animals/v1\n"
    folder = world / "out/animals/v1"
    release = pipeline.load_release("out/animals")
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=folder, check=True)
    assert (release.name, release.version, len(release.ids)) == ("animals", 1, 25)
    assert isinstance(release.vectors.matrix, np.memmap)
    assert release.vectors["tigerish"].any()
    assert release.about["vectors"]["counts"]["sources"] == ["jsonl"]
    for name, binary in (("vectors.txt", False), ("vectors.bin", True)):
        opened = KeyedVectors.load_word2vec_format(folder / name, binary=binary)
        np.testing.assert_allclose(opened["tiger"], release.vectors["tiger"], atol=1e-5)
    tagvec("prototypes classes.tsv --vectors out/animals --out p.npz")
    np.testing.assert_allclose(np.load("p.npz")["vectors"], release.prototypes, atol=1e-6)
    assert "tigera" in tagvec("neighbours out/animals/latest tiger").out
    card = (folder / "README.md").read_text()
    assert "| animals | eszsl |" in card
    assert r"\<b\>Ours" in card
    tagvec("import photos.jsonl --out corpus")

    secrets = {record["owner"] for record in read_corpus()} | {"user1", str(world)}
    everything = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert not [secret for secret in secrets if secret.encode() in everything]
    assert "nothing new" in tagvec(PUBLISH).err
    assert len(listed(tagvec)["releases"]) == 1


@pytest.mark.slow
def test_the_life_of_a_series(tagvec, world, target):
    def publish(good=True, seed=0):
        return tagvec(
            "publish", write_vectors("v.txt", good, seed), PUBLISH_FLAGS, "--to", target
        ).err

    assert "now latest: first release" in publish()
    assert "not promoted: more than 1 below" in publish(good=False)
    assert pipeline.load_release(f"{target}/animals").version == 1
    assert pipeline.load_release(f"{target}/animals/v2").version == 2
    assert "now latest" in publish(seed=1)
    assert tagvec("rollback", f"{target}/animals").out.endswith("animals/v1\n")
    assert "nothing new" in publish(seed=1)
    assert listed(tagvec, target)["latest"] == 1
    tagvec("promote", f"{target}/animals/v3")
    withdrawal = tagvec.run(["withdraw", f"{target}/animals/v3", "--reason asked"])
    assert "animals/v1" in withdrawal.out
    stays_in_history = target.startswith("hf://")
    assert (withdrawal.code, "history" in withdrawal.err) == (stays_in_history, stays_in_history)
    assert "withdrawn: asked" in tagvec.error("verify", f"{target}/animals/v3")
    assert open_target(target).read("animals/v3/vectors.bin") is None
    assert "animals/v1 is whole" in tagvec("verify", f"{target}/animals").out
    assert "no earlier release" in tagvec.error("rollback", f"{target}/animals")
    lines = tagvec("releases", f"{target}/animals").out.splitlines()
    assert [line.split()[1] for line in lines] == ["state", "latest", "not", "withdrawn"]


@pytest.mark.slow
def test_publishes_at_once_each_get_a_whole_version(tagvec, world, target):
    for seed in range(3):
        tagvec("publish", write_vectors("v.txt", seed=seed), PUBLISH_FLAGS, "--to rehearsal")
    packages = list(open_store(None).all("package"))

    with ThreadPoolExecutor(6) as pool:
        versions = list(pool.map(store_package, [target] * 6, packages * 2))
    assert versions[:3] == versions[3:]
    assert sorted(versions[:3]) == [1, 2, 3]
    assert listed(tagvec, target)["latest"] == 3
    for version in (1, 2, 3):
        tagvec("verify", f"{target}/animals/v{version}")


# Publishes in a child that dies, with no chance to clean up, just before its Nth rename.
KILLED_AT_EACH_STEP = """
import itertools, os, pathlib, shutil, signal, sys
import pipeline
from pipeline.release.loading import locate
from pipeline.release.index import Origin
from pipeline.release.promotion import Gate
from pipeline.release.series import Series
from pipeline.release.targets import open_target
from pipeline.store import open_store

def publish():
    series = Series(open_target("copy"), "animals")
    version = series.reserve(package, Origin(space=series.index().releases[0].space)).version
    series.upload(package, version)
    series.judge(version, None, 1, Gate(compare=False))

package = next(p for p in open_store("second").all("package"))
for step in itertools.count():
    shutil.rmtree("copy", ignore_errors=True)
    shutil.copytree("out", "copy")
    child = os.fork()
    if child == 0:
        renames = itertools.count()
        rename = pathlib.Path.replace

        def rename_or_die(source, destination):
            if next(renames) == step:
                os._exit(9)
            return rename(source, destination)

        pathlib.Path.replace = rename_or_die
        publish()
        os._exit(0)
    was_killed = os.waitpid(child, 0)[1] != 0
    locate("copy/animals").verify()
    assert locate("copy/animals").version == (1 if was_killed else 2)
    publish()
    assert pipeline.load_release("copy/animals").version == 2
    assert not list(pathlib.Path("copy/animals/v2").rglob(".*"))
    if not was_killed:
        print(step)
        break
"""


def test_a_publish_killed_at_any_step_leaves_latest_whole(tagvec, world):
    tagvec("publish", write_vectors("v.txt"), PUBLISH_FLAGS, "--to out")
    tagvec("publish", write_vectors("v.txt", seed=1), PUBLISH_FLAGS, "--to other --store second")
    steps = subprocess.check_output([sys.executable, "-c", KILLED_AT_EACH_STEP])
    assert int(steps) == 2 + sum(path.is_file() for path in Path("other/animals/v1").rglob("*"))


def test_one_flipped_bit_in_any_file_is_caught(tagvec, world):
    tagvec("publish", write_vectors("v.txt"), PUBLISH_FLAGS, "--to out")
    shutil.copytree("out/animals/v1", "alone")
    rng = random.Random(0)
    for root in ("out/animals", "alone"):
        for path in sorted(path for path in Path(root).rglob("[!.]*") if path.is_file()):
            whole = path.read_bytes()
            for _ in range(3):
                flipped = bytearray(whole)
                flipped[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
                path.write_bytes(flipped)
                assert "damaged" in tagvec.error("verify", root)
                with pytest.raises(ValueError, match="damaged"):
                    pipeline.load_release(root)
            path.write_bytes(whole)
        tagvec("verify", root)


def test_a_url_is_downloaded_once_and_checked(tagvec, world, web):
    tagvec("publish", write_vectors("v.txt"), PUBLISH_FLAGS, "--to out")
    web.files |= {
        f"/{path}": path.read_bytes() for path in Path("out").rglob("*") if path.is_file()
    }
    url = f"{web.url}/out/animals"
    name = "/out/animals/v1/vectors/vectors.npy"
    whole = web.files[name]
    web.files[name] = whole[:-1] + bytes([whole[-1] ^ 1])
    with pytest.raises(ValueError, match=r"vectors\.npy missing or changed"):
        pipeline.load_release(url)
    web.files[name] = whole
    first = pipeline.load_release(url).vectors
    assert isinstance(first.matrix, np.memmap)
    del web.files[name]
    assert (pipeline.load_release(url).vectors["red"] == first["red"]).all()
    assert "vectors.npy" in tagvec.error("verify", url)
    assert "can only be read" in tagvec.error("publish v.txt", PUBLISH_FLAGS, "--to", web.url)


def test_other_lists_have_their_own_latest(tagvec, world):
    tagvec(PUBLISH)
    Path("My pets.txt").write_text("red tiger\nblue whale\n")
    said = tagvec(PUBLISH, "--quick --classes", Path("My pets.txt")).err
    assert "now latest: first release" in said
    pets = pipeline.load_release("out/My-pets")
    animals = pipeline.load_release("out/animals")
    assert pets.ids == ["red tiger", "blue whale"]
    assert (pets.vectors.matrix == animals.vectors.matrix).all()
    assert (pets.prototypes[0] == animals.prototypes[animals.ids.index("red_tiger")]).all()

    ids = [f"{colour}_{animal}" for colour, animal in itertools.product(COLOURS, ANIMALS[:3])]
    Path("some.txt").write_text("\n".join([*ids, "green_snake_eagle"]))
    assert "first release" in tagvec(PUBLISH, "--classes some.txt").err
    assert listed(tagvec, name="some")["releases"][0]["validation"]["top1"] > 50

    assert "animals/v1, My-pets/v1" in tagvec("withdraw out/animals/v1 --reason asked").out
    assert "no latest release" in tagvec.error("verify out/My-pets")


def test_losing_words_does_not_raise_the_score(tagvec, world):
    tagvec("publish", write_vectors("v.txt"), PUBLISH_FLAGS, "--to out")
    lines = Path("v.txt").read_text().splitlines(keepends=True)
    Path("v.txt").write_text("".join(lines[:3] + lines[5:8]))
    assert "not promoted" in tagvec("publish v.txt", PUBLISH_FLAGS, "--to out").err


def test_the_margin_is_to_the_best_release_so_small_losses_do_not_add_up():
    index = Index()
    for top1 in (50, 49.2, 48.4, 51):
        entry = index.reserve(str(top1), Origin())
        entry.validation = Validation(top1=top1, task="")
        Gate(margin=1).apply(index, entry)
    assert [entry.promoted for entry in index.releases] == [True, True, False, True]


def test_forget_names_the_release_and_its_vectors_are_not_published_again(tagvec, world):
    tagvec(PUBLISH)
    assert f"records: {world}/out/animals/v1" in tagvec("forget user1").out
    assert "forgotten owner" in tagvec.error(PUBLISH, "--quick --classes classes.tsv")
    assert tagvec(PUBLISH).out == "out/animals/v2\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("publish run.toml", "say where to publish"),
        (f"{PUBLISH} --name ../up", "cannot name releases"),
        (f"{PUBLISH} --name v2", "cannot name releases"),
        (f"{PUBLISH} --quick --classes classes.tsv", "publish that one first"),
        ("publish run.toml --to ftp://x/y", "not ftp://x/y"),
        ("publish features.npz --to out", "with --classes"),
        ("verify nowhere", "is not a class list's releases"),
        ("releases nowhere", "holds no releases"),
        ("withdraw out/animals --reason asked", "name the version"),
    ],
)
def test_mistakes_are_named(tagvec, world, arguments, message):
    assert message in tagvec.error(arguments)


@pytest.mark.parametrize("store", ["store", "s3://bucket/store"])
@pytest.mark.slow
def test_clean_keeps_what_a_release_or_a_config_needs(tagvec, world, request, store):
    if store.startswith("s3"):
        request.getfixturevalue("bucket")
    flag = f"--store {store}"
    config = Path("run.toml").read_text()
    tagvec(PUBLISH, flag)
    released = pipeline.load_release("out/animals").about["vectors"]["checksum"]
    for dim in (8, 12):
        Path("run.toml").write_text(config.replace("dim = 16", f"dim = {dim}"))
        tagvec("run run.toml", flag)

    def dimensions():
        return sorted(each.manifest.settings["dim"] for each in open_store(store).all("vectors"))

    assert not tagvec("clean run.toml", flag).out  # it is all too new
    planned = tagvec("clean run.toml --older-than 0 --dry-run", flag).out
    assert dimensions() == [8, 8, 12, 12, 16, 16]
    assert tagvec("clean run.toml --older-than 0", flag).out == planned
    assert dimensions() == [12, 12, 16]
    assert released in {each.checksum for each in open_store(store).all("vectors")}
    assert "stages: 0 run" in tagvec("run run.toml", flag).err
    tagvec("withdraw out/animals/v1 --reason asked")
    tagvec("clean run.toml --older-than 0", flag)
    assert dimensions() == [12, 12]
    Path("run.toml").write_text(config)
    assert "run it first" in tagvec.error("clean run.toml --older-than 0", flag)
    assert dimensions() == [12, 12]


def test_publishing_again_repairs_damage_but_not_a_withdrawal(tagvec, world):
    command = "publish run.toml --to out"
    assert "publish that one first" in tagvec.error(command, "--quick")
    tagvec(command)
    Path("out/animals/v1/vectors.txt").write_text("damage")
    assert "whole again" in tagvec(command).err
    tagvec("verify out/animals")
    tagvec("withdraw out/animals/v1 --reason asked")
    assert "was withdrawn (asked)" in tagvec.error(command)


def test_the_card_names_the_model_and_a_backbone_that_knew_the_classes(tagvec, world):
    write_vectors("v.txt")
    Path("classes.tsv").write_text(
        Path("classes.tsv").read_text().replace("\tred tiger", "\ttiger")
    )
    np.savez("named.npz", **np.load("features.npz"), backbone="resnet50.a1_in1k")
    tagvec("publish v.txt --classes classes.tsv --features named.npz --model eszsl --to out")
    card = Path("out/classes/v1/README.md").read_text()
    assert "top-1 of `eszsl`" in card
    assert r"from resnet50.a1\_in1k. It was probably trained on 1 of the unseen classes" in card


@pytest.mark.parametrize("target", ["hub"], indirect=True)
def test_the_first_publish_creates_a_private_hub_repository(tagvec, world, target, monkeypatch):
    for version in (1, 2):
        vectors = write_vectors("v.txt", seed=version)
        published = tagvec("publish", vectors, PUBLISH_FLAGS, "--to", target)
        assert published.out == f"{target}/animals/v{version}\n"
    assert len(listed(tagvec, target)["releases"]) == 2
    monkeypatch.delenv("HF_TOKEN")
    assert "401" in tagvec.error("releases", target)


def test_a_list_that_was_cut_short_is_held_back(tagvec, world):
    vectors = write_vectors("v.txt")
    tagvec("publish", vectors, "--classes classes.tsv --to out")
    Path("classes.tsv").write_text("".join(Path("classes.tsv").read_text().splitlines(True)[:6]))
    said = tagvec("publish", vectors, "--classes classes.tsv --to out").err
    assert "not promoted: its list has only 20% of the classes of v1" in said
