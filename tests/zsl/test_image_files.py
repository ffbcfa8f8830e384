import tarfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.pictures import BACKBONE, encoded, picture, write_files
from zsl.features.decoding import BrokenImageError, decode
from zsl.features.listing import list_shards

ADDED = [
    "@eaDir/1.jpg/SYNOPHOTO_THUMB_M.jpg",
    ".@__thumb/default1.jpg",
    ".thumbnails/1.png",
    "Catalog Previews.lrdata/0/1.lrprev",
    "@Recycle/1.jpg",
    "#recycle/old.tar",
    "$Recycle.Bin/S-1-5/1.jpg",
    "__MACOSX/._1.jpg",
    "#snapshot/GMT-1/1.jpg",
]
COUNTS = {"thumbnails and previews": 4, "files in recycle bins": 3, "system files": 1}


def listed(root):
    dropped = Counter()
    shards = list_shards(Path(root), dropped)
    names = [image.name for shard in shards for image in shard.images(dropped)]
    return names, dict(+dropped)


def test_system_folders_are_counted_in_folders_and_tar_files():
    write_files({f"otter/{name}": b"x" for name in ["1.jpg", ".DS_Store", *ADDED]})
    assert listed("images") == (["otter/1.jpg"], COUNTS | {"snapshot folders": 1})
    assert listed("images/otter") == (["1.jpg"], COUNTS | {"snapshot folders": 1})
    with tarfile.open("otter.tar", "w") as archive:
        archive.add("images/otter", ".")
    assert listed("otter.tar") == (["otter.tar/1.jpg"], COUNTS | {"files in snapshots": 1})


def test_classes_with_similar_names_are_kept():
    names = ["recycle/1.jpg", "snapshot/1.jpg", "thumbnails/1.jpg", "trash/1.jpg"]
    write_files(dict.fromkeys(names, b"x"))
    assert listed("images") == (names, {})


@pytest.mark.parametrize("form", ["HEIF", "AVIF"])
@pytest.mark.parametrize(("orientation", "degrees"), [(1, 0), (3, 180), (6, 90)])
def test_phone_photos_are_turned_upright_once(form, orientation, degrees):
    upright = picture(0, (96, 64))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    content = encoded(upright.rotate(degrees, expand=True), form, exif=exif.tobytes(), quality=90)
    assert (b"irot" in content) == (orientation != 1)
    image = decode(content)
    assert image.size == upright.size
    assert np.abs(np.asarray(image, float) - np.asarray(upright)).mean() < 5
    with pytest.raises(BrokenImageError):
        decode(content[:-200])


@pytest.mark.downloads_model
@pytest.mark.slow
def test_the_command_reads_heic_and_warns_of_a_single_class(tagvec):
    write_files({"val/1.heic": encoded(picture(0), "HEIF"), ADDED[0]: encoded(picture(0))})
    stderr = tagvec(f"features images --out f.npz --backbone {BACKBONE}").err
    assert np.load("f.npz")["paths"].tolist() == ["val/1.heic"]
    assert "a single class" in stderr
    assert "thumbnails and previews" in stderr
