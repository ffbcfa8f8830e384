"""Labels and keywords from the server, with the real networks, and its page in a browser."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import WebDriverWait

from tests.pictures import encoded
from tests.pipeline.workflows.test_image_text import real
from tests.pipeline.workflows.test_tagging import PUBLISH, count
from tests.served import serving
from tests.service.stack import eventually

MARKUP = "<img src=x onerror=alert(1)>"
NAMES = ["dog", "pizza", f"={MARKUP}"]


@pytest.fixture
def photos(tagvec, shared):
    count(tagvec)
    tagvec(PUBLISH)
    Path("photos").mkdir()
    for kind, name in {"dalmatian": f"{MARKUP}.jpg", "pizza": "pizza.jpg"}.items():
        shutil.copyfile(min((shared / "caltech101" / kind).iterdir()), Path("photos", name))
    return sorted(Path("photos").resolve().iterdir())


def same_as_the_commands(client, tagvec, photos):
    files = [("photos", (photo.name, photo.read_bytes())) for photo in photos]
    Path("names.json").write_text(json.dumps(NAMES))
    labels = client.post("/v1/labels", data={"classes": NAMES}, files=files).json()
    command = "classify photos --classes names.json --no-together --json"
    assert labels["images"] == tagvec(command).json()["images"]
    alone = client.post("/v1/labels", data={"classes": json.dumps(NAMES)}, files=files[1:]).json()
    for own, among_others in zip(
        alone["images"][0]["labels"], labels["images"][1]["labels"], strict=True
    ):
        assert own == pytest.approx(among_others, abs=1e-4)
    tags = client.post("/v1/names/tags", data={"given": "zoo"}, files=files).json()
    expected = tagvec("tag photos --from releases/names --given zoo --json").json()
    assert tags == {"version": 1, "images": expected["images"]}

    huge = encoded(Image.new("1", (8000, 8000)), "PNG")
    for content, cause in [
        (b"text", "not images"),
        (huge, "megapixels"),
        (files[0][1][1][:900], "damaged"),
    ]:
        refused = client.post("/v1/names/tags", files={"photos": ("bad.jpg", content)})
        assert (refused.status_code, cause in refused.text) == (422, True)


def the_page_by_keyboard(browser, url, photos):
    def find(selector):
        return browser.find_elements("css selector", selector)

    def wait_for(text):
        WebDriverWait(browser, 120).until(lambda _: text in find("#status")[0].text)

    def press(selector):
        for _ in range(30):
            if browser.switch_to.active_element == find(selector)[0]:
                return ActionChains(browser).send_keys(Keys.ENTER).perform()
            ActionChains(browser).send_keys(Keys.TAB).perform()
        pytest.fail(f"the keyboard does not reach {selector}")

    def fits():
        return browser.execute_script("return document.documentElement.scrollWidth <= 360")

    phone = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    downloads = {"behavior": "allow", "downloadPath": str(Path.cwd())}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
    browser.get(url)
    WebDriverWait(browser, 20).until(lambda _: find("#series option"))
    find("#names")[0].send_keys("\n".join(NAMES))
    find("#files")[0].send_keys("\n".join(map(str, photos)))
    wait_for("Done: 2 of 2")
    assert [each.text.split()[0] for each in find("[aria-pressed=true]")] == ["dog", "pizza"]
    assert "pizza" in find(".keywords")[1].text
    assert len(find("img")) == 2
    assert MARKUP in find("figure small")[0].text
    assert fits()

    press(f'figure button[value="{NAMES[2]}"]')
    wait_for("examples: 1")
    press("#download")
    eventually(Path("labels.csv").exists, "the download", 20)
    rows = list(csv.DictReader(Path("labels.csv").read_text().splitlines()))
    assert [(row["name"], row["corrected"]) for row in rows] == [
        (f"'{NAMES[2]}", "yes"),
        ("pizza", "no"),
    ]

    press("#releases-tab")
    assert "v1 latest" in browser.execute_script("return document.body.innerText").replace(
        "\t", " "
    )
    assert find("svg circle")
    assert fits()
    browser.get(f"{url}/docs")
    WebDriverWait(browser, 20).until(lambda _: "/v1/labels" in find("body")[0].text)
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


@real
def test_photos_through_the_routes_and_the_page(tagvec, photos, browser):
    """One test, since a server takes long to load its networks."""
    with serving("releases", "--store", "served") as client:
        same_as_the_commands(client, tagvec, photos)
        the_page_by_keyboard(browser, str(client.base_url), photos)
    assert [path.name for path in Path("served/artifacts").iterdir()] == ["classifier-rows"]
    assert not Path("served/state/cache").exists()
