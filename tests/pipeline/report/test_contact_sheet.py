import io
import json
import re
import tarfile
from base64 import b64decode
from pathlib import Path

import pytest
from PIL import Image

from pipeline.classes.class_list import ClassEntry
from pipeline.labelling.labels import Label, Labels
from pipeline.report import labels
from pipeline.report.labels import labels_text, thumbnails

MARKUP = "<script>alert(1)</script>"
ODD_FILE = '"><img src=x onerror=alert(1)>' + "long" * 30 + ".jpg"
NAMES = {"a": "gull", "b": MARKUP, "c": "tern"}
PHOTOS = [
    ("sure.jpg", "a", 0.99),
    ("fair.jpg", "a", 0.7),
    ("doubtful.jpg", "a", 0.4),
    ("lost.jpg", "a", 0.1),
    (ODD_FILE, "b", 0.8),
]


@pytest.fixture
def labelling(tmp_path):
    images = []
    for name, class_id, confidence in PHOTOS:
        Image.new("RGB", (300, 200), "teal").save(tmp_path / name)
        best = Label(class_id, NAMES[class_id], 2, confidence)
        images.append((name, [best, Label("c", "tern", 1, 0.01)]))
    classes = [ClassEntry(class_id, (name,)) for class_id, name in NAMES.items()]
    notes = {"a": "matched to <gull>", "c": "predicted (zero-shot)"}
    names, ranked = map(list, zip(*images, strict=True))
    found = Labels(names, ranked, classes, notes, top=1, min_confidence=0.2)
    found.doubts = lambda: [f"beware of {MARKUP}"]
    return found


def test_thumbnails_are_small_upright_and_read_from_heic_and_tars(tmp_path):
    image = Image.new("RGB", (300, 150), "teal")
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was turned
    image.save(tmp_path / "turned.jpg", exif=exif, comment="private")
    with tarfile.open(tmp_path / "some.tar", "w") as archive:
        archive.add(tmp_path / "turned.jpg", "inner.jpg")
    pytest.importorskip("pillow_heif").from_pillow(image).save(tmp_path / "phone.heic")
    (tmp_path / "broken.jpg").write_text("no image")
    names = {"turned.jpg", "some.tar/inner.jpg", "phone.heic", "broken.jpg"}
    sizes = {}
    for name, url in thumbnails(tmp_path, names, 1).items():
        content = b64decode(url.partition(",")[2])
        assert b"private" not in content
        sizes[name] = Image.open(io.BytesIO(content)).size
    upright = (72, 144)
    assert sizes == {"turned.jpg": upright, "some.tar/inner.jpg": upright, "phone.heic": (144, 72)}


def test_past_the_limit_the_most_doubtful_are_shown(labelling, tmp_path, monkeypatch):
    monkeypatch.setattr(labels, "MAX_PHOTOS", 3)
    page = labels_text(labelling, "html", tmp_path, 1)
    assert re.findall(r'alt="(.*?)"', page) == ["lost.jpg", "doubtful.jpg", "fair.jpg"]
    assert "the 3 most doubtful" in page
    assert page.count("1 photo not shown") == 2


def test_json_lists_the_classes_with_their_notes(labelling):
    classes = json.loads(labels_text(labelling, "json", None, 1))["classes"]
    assert classes[1:] == [
        {"id": "b", "name": MARKUP, "note": None},
        {"id": "c", "name": "tern", "note": "predicted (zero-shot)"},
    ]


@pytest.mark.slow
def test_the_sheet_in_a_browser(labelling, tmp_path, browser):
    page = Path(tmp_path, "labels.html")
    page.write_text(labels_text(labelling, "html", tmp_path, 1), "utf-8")
    for name, _, _ in PHOTOS:
        (tmp_path / name).unlink()

    backgrounds = set()
    for width, scheme in ((360, "dark"), (1280, "light")):
        screen = {"width": width, "height": 2000, "deviceScaleFactor": 1, "mobile": width < 500}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        browser.get(page.as_uri())
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        body = browser.find_element("css selector", "body")
        backgrounds.add(body.value_of_css_property("background-color"))
    assert len(backgrounds) == 2

    def texts(selector):
        return [each.text for each in browser.find_elements("css selector", selector)]

    widths = (
        "return Promise.all([...document.images].map(i => i.decode().then(() => i.naturalWidth)))"
    )
    assert browser.execute_script(widths) == [144] * 5
    assert texts("h2") == [
        "Unlabelled 1 photo",
        "Doubtful 1 photo",
        "gull 3 photos",
        f"{MARKUP} 1 photo",
        "Classes without a photo 1",
    ]
    assert texts(".file") == ["lost.jpg", "doubtful.jpg", "fair.jpg", "sure.jpg", ODD_FILE]
    assert texts("figcaption")[1] == "gull 40%\nor tern 1%\ndoubtful.jpg"
    assert "matched to <gull>" in texts("p")
    assert texts("li") == ["tern predicted (zero-shot)"]
    assert not texts("script")
    assert not browser.get_log("browser")
