"""Sidecars, as exiftool reads them."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from pipeline.errors import InputError
from pipeline.files.xmp import add_keywords, sidecars_of
from pipeline.labelling.keeping import write_links, write_sidecars
from tests.support import unavailable

AWKWARD = ["café & <crème>", "猫", 'a "b"']


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        unavailable("exiftool is absent; install Debian's libimage-exiftool-perl")
    return subprocess.run(["exiftool", *arguments], capture_output=True, check=True).stdout


def tags(path):
    return json.loads(exiftool("-json", "-xmp:all", "-warning", path))[0]


def test_a_new_sidecar_holds_any_text_once():
    add_keywords(Path("a.xmp"), AWKWARD)
    add_keywords(Path("a.xmp"), ["CAFÉ & <crème>", "otter\x00"])
    added = [*AWKWARD, "otter "]
    assert tags("a.xmp") == {"SourceFile": "a.xmp", "Subject": added, "Suggested": added}


@pytest.mark.parametrize("earlier", [[], ["-Subject=old", "-HierarchicalSubject=Places|old"]])
@pytest.mark.parametrize("layout", ["none", "shorthand"])
def test_a_sidecar_keeps_all_that_it_held(earlier, layout):
    settings = ["-Rating=4", "-Title=Zoo\nday", "-xmp-crs:Exposure2012=0.5", *earlier]
    exiftool("-api", f"compact={layout}", *settings, "a.xmp")
    before = tags("a.xmp")
    add_keywords(Path("a.xmp"), ["otter"])
    added = {"Subject": "otter"}
    if earlier:
        added = {"Subject": ["old", "otter"], "HierarchicalSubject": ["Places|old", "otter"]}
    assert tags("a.xmp") == before | added | {"Suggested": "otter"}


@pytest.mark.parametrize("content", [b"", b"<notes/>", b"<x:xmpmeta", b"\xff\xd8\xff"])
def test_what_is_no_sidecar_is_left_alone_and_named_after_the_rest(content):
    Path("a.jpg.xmp").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.jpg\.xmp"):
        write_sidecars({Path("a.jpg"): ["otter"], Path("b.jpg"): ["gull"]}, short=False)
    assert Path("a.jpg.xmp").read_bytes() == content
    assert tags("b.jpg.xmp")["Subject"] == "gull"


def test_an_existing_sidecar_is_used_whatever_its_style():
    assert sidecars_of(Path("a.jpg"), short=True) == [Path("a.xmp")]
    Path("b.jpg.xmp").touch()
    assert sidecars_of(Path("b.jpg"), short=True) == [Path("b.jpg.xmp"), Path("b.xmp")]
    Path("a.XMP").touch()
    assert [path.name.lower() for path in sidecars_of(Path("a.jpg"), short=False)] == ["a.xmp"]


def test_links_stay_in_their_folder_and_replace_only_their_own():
    photos = [Path("1/a.jpg"), Path("2/a.jpg")]
    write_links({photo: ["../up", "otter"] for photo in photos}, Path("links"))
    assert (
        sorted(path.name for path in Path("links").glob("*/*")) == ["a-2.jpg"] * 2 + ["a.jpg"] * 2
    )
    assert not Path("up").exists()
    Path("links/otter/mine.jpg").symlink_to("elsewhere")
    write_links({photos[1]: ["gull"]}, Path("links"))
    assert sorted(map(str, Path("links").glob("*/*"))) == [
        "links/gull/a.jpg",
        "links/otter/mine.jpg",
    ]
    assert Path("links/gull/a.jpg").readlink() == photos[1].resolve()
