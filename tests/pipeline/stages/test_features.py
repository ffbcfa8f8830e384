import io
import tarfile
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import ExifTags, Image
from torchvision.transforms import TenCrop

from pipeline.classes import imagenet
from tests.pictures import BACKBONE, cosines, encoded, picture, write_files
from tests.support import read_manifest
from zsl.features import listing
from zsl.features.backbone import Backbone
from zsl.features.decoding import decode

FEATURES = f"features images --out f.npz --backbone {BACKBONE}"
NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
NEEDS_MPS = pytest.mark.skipif(
    not torch.backends.mps.is_available(), reason="there is no MPS device"
)


def extracted(path="f.npz"):
    """Read the feature vectors, keyed by image path."""
    arrays = np.load(path)
    return dict(zip(arrays["paths"].tolist(), arrays["features"], strict=True))


def plain_timm(name, images, crops=1):
    """Compute the expected features with timm alone."""
    model = timm.create_model(name, pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    resize, centre, to_tensor, normalise = transform.transforms
    rows = []
    for image in images:
        resized = resize(image)
        views = TenCrop(centre.size)(resized) if crops == 10 else [centre(resized)]
        batch = torch.stack([normalise(to_tensor(view)) for view in views])
        with torch.no_grad():
            rows.append(model(batch).mean(dim=0))
    return np.array(rows)


def tar_of(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=NEEDS_CUDA), pytest.param("mps", marks=NEEDS_MPS)]
)
@pytest.mark.parametrize(
    ("name", "crops", "count"), [("resnet50.a1_in1k", 1, 20), (BACKBONE, 10, 3)]
)
@pytest.mark.downloads_model
@pytest.mark.slow
def test_real_photos_match_plain_timm(tagvec, shared, device, name, crops, count):
    photos = sorted((shared / "images").glob("*/*"))[::7][:count]
    write_files({f"{photo.parent.name}/{photo.name}": photo.read_bytes() for photo in photos})
    tagvec(f"features images --out f.npz --backbone {name} --crops {crops} --device {device}")
    arrays = np.load("f.npz")
    expected = plain_timm(name, [Image.open(photo).convert("RGB") for photo in photos], crops)
    assert arrays["labels"].tolist() == [photo.parent.name for photo in photos]
    assert (str(arrays["backbone"]), int(arrays["crops"])) == (name, crops)
    assert cosines(arrays["features"], expected).min() > 0.999
    np.testing.assert_allclose(arrays["features"].sum(axis=1), expected.sum(axis=1), rtol=0.02)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.downloads_model
def test_odd_images_work_and_broken_ones_leave_the_labels_aligned(tagvec):
    upright = picture(0)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # to be shown turned 90 degrees clockwise
    grey = upright.convert("L")
    write_files(
        {
            "a/plain.png": encoded(upright, "PNG"),
            "a/cut.jpg": encoded(picture(1, (600, 600)))[:-3000],
            "a/misnamed.JPEG": encoded(upright, "PNG"),
            "a/cmyk.jpg": encoded(upright.convert("CMYK"), quality=100),
            "a/rotated.png": encoded(upright.rotate(90, expand=True), "PNG", exif=exif),
            "a/deep/no-suffix": encoded(upright.convert("RGBA"), "PNG"),
            "a/.DS_Store": b"",
            "b/empty.jpg": b"",
            "b/grey.png": encoded(grey, "PNG"),
            "b/grey16.png": encoded(Image.fromarray(np.asarray(grey, np.uint16) * 257), "PNG"),
            "b/huge.png": encoded(Image.new("1", (13_000, 13_000)), "PNG"),
            "b/notes.txt": b"mine",
            "b/strip.png": encoded(picture(2, (30_000, 1)), "PNG"),
        }
    )
    Path("images/b/dangling.jpg").symlink_to("nowhere")
    Path("images/b/loop").symlink_to("..")
    stderr = tagvec(FEATURES).err
    rows = extracted()
    assert np.load("f.npz")["labels"].tolist() == [name[0] for name in rows] == list("aaaaabbb")
    for name in ("a/misnamed.JPEG", "a/rotated.png", "a/deep/no-suffix"):
        np.testing.assert_allclose(rows[name], rows["a/plain.png"], atol=1e-4)
    np.testing.assert_allclose(rows["b/grey16.png"], rows["b/grey.png"], atol=1e-4)
    assert cosines(rows["a/cmyk.jpg"], rows["a/plain.png"]) > 0.99
    assert "damaged images (1): a/cut.jpg" in stderr
    [home] = Path("tagvec-store/artifacts/features").iterdir()
    assert read_manifest(home)["dropped"] == {
        "damaged images": 1,
        "files that are not images": 1,
        "text and data files": 1,
        "files that could not be read": 1,
        "images of over 150 megapixels": 1,
    }


@pytest.mark.downloads_model
def test_tar_files_equal_folders_and_a_cut_one_keeps_its_start(tagvec):
    files = {f"{number}.JPEG": encoded(picture(number)) for number in range(3)}
    write_files({f"n01/{name}": content for name, content in files.items()})
    write_files({"n02.tar": tar_of(files), "n03.tar": tar_of(files)[:3500]})
    assert "damaged tar files" in tagvec(FEATURES).err
    arrays = np.load("f.npz")
    assert arrays["labels"].tolist() == ["n01"] * 3 + ["n02"] * 3 + ["n03"]
    np.testing.assert_allclose(arrays["features"][3:], arrays["features"][[0, 1, 2, 0]], atol=1e-4)


@pytest.mark.downloads_model
def test_only_unfinished_or_changed_shards_are_extracted(tagvec, monkeypatch):
    monkeypatch.setattr(listing, "MIN_SHARD", 2)
    write_files(
        {f"{label}/{n}.jpg": encoded(picture([ord(label), n])) for label in "abc" for n in (0, 1)}
    )
    passes = []
    real_features = Backbone.features

    def features(self, images):
        passes.extend(images)
        if len(passes) == 6:
            raise OSError("the power failed")
        return real_features(self, images)

    monkeypatch.setattr(Backbone, "features", features)
    tagvec.error(FEATURES, "--threads 1")
    tagvec(FEATURES)
    assert len(passes) == 8
    before = extracted()
    write_files({"b/1.jpg": Path("images/a/0.jpg").read_bytes()})
    Path("images").rename("moved")
    tagvec(FEATURES.replace("images", "moved"))
    assert len(passes) == 10
    np.testing.assert_allclose(extracted()["b/1.jpg"], before["a/0.jpg"], atol=1e-4)


@pytest.mark.parametrize(
    ("files", "flags", "cause"),
    [
        ({}, "", "images does not exist"),
        ({"a/notes.txt": b""}, "", "holds no images"),
        ({"a/x.jpg": b"no"}, "", "no image could be read (dropped: 1 files that are not images)"),
        ({"all.tar": tar_of({"n01.tar": b"x"})}, "", "holds tar files; unpack it"),
        ({"a/x.jpg": b""}, "--backbone resnet5000", "timm has no backbone 'resnet5000'"),
        ({"a/x.jpg": b""}, "--device cuda:63", "has no device 'cuda:63'"),
        ({"a/x.jpg": b""}, "--device tpu", "--device: choose from"),
        ({"a/x.jpg": b""}, "--crops 5", "--crops: Input should be 1 or 10"),
    ],
)
@pytest.mark.downloads_model
def test_mistakes_name_the_cause(tagvec, files, flags, cause):
    write_files(files)
    assert cause in tagvec.error(FEATURES, flags)


def test_transparent_and_deep_images_look_as_they_are_shown():
    grey = np.asarray(picture(0).convert("L"))
    black = np.zeros_like(grey)
    transparent = Image.fromarray(np.dstack([black, black, black, 255 - grey]))
    floats = Image.fromarray(grey / np.float32(255))
    twelve_bits = Image.fromarray(grey.astype(np.uint16) * 16)
    files = [encoded(transparent, "PNG"), encoded(floats, "TIFF"), encoded(twelve_bits, "TIFF")]
    for content in files:
        np.testing.assert_allclose(np.asarray(decode(content))[..., 0], grey, atol=1)


@pytest.mark.downloads_model
def test_a_doubtful_layout_is_named(tagvec):
    image = encoded(picture(0))
    write_files({"train/cat/1.jpg": image, "loose.jpg": image, "bad/1.jpg": b"no"})
    stderr = tagvec(FEATURES).err
    assert "subfolders were all given their label (1): train" in stderr
    assert "have no label (1): loose.jpg" in stderr
    assert "without a readable image (1): bad" in stderr


@pytest.mark.downloads_model
@pytest.mark.parametrize("crops", [1, 10])
def test_a_batch_is_halved_until_it_fits_in_memory(crops):
    backbone = Backbone(BACKBONE, crops, "cpu")
    images = [backbone.prepare(picture(seed)) for seed in range(7 if crops == 1 else 1)]
    expected = backbone.features(images)
    network = backbone._model
    room = 3
    sizes = []

    def small_card(batch):
        sizes.append(len(batch))
        if len(batch) > room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return network(batch)

    backbone._model = small_card
    np.testing.assert_allclose(backbone.features(images), expected, atol=1e-4)
    sizes.clear()
    backbone.features(images)
    assert max(sizes) <= room
    room = 0
    with pytest.raises(MemoryError, match="`device` cpu"):
        backbone.features(images)


@pytest.mark.downloads_model
@pytest.mark.slow
def test_classify_does_not_take_folders_for_classes(tagvec, wordnet_folder):
    write_files({"a.jpg": encoded(picture(0)), "holiday/b.jpg": encoded(picture(1))})
    warnings = ("outside any class folder", "a single class")
    said = tagvec(FEATURES).err
    assert all(warning in said for warning in warnings)
    words = {lemmas.split(", ")[0].replace(" ", "_") for lemmas in imagenet.lemmas().values()}
    rows = np.random.default_rng(0).integers(-9, 9, (len(words), 4))
    lines = (f"{word} {a} {b} {c} {d}\n" for word, (a, b, c, d) in zip(words, rows, strict=True))
    Path("v.txt").write_text("".join(lines))
    Path("names.txt").write_text("zebra\notter\n")
    finished = tagvec(f"classify images --classes names.txt --backbone {BACKBONE} --vectors v.txt")
    assert not any(warning in finished.err for warning in warnings)
    assert "a.jpg" in finished.out and "holiday/b.jpg" in finished.out
