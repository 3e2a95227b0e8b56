"""The page, in a browser."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.helpers import reports
from tests.helpers.reports import LEFT, RIGHT

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
MARKUP = "<b>x</b>", '"><img src=y onerror=alert(1)>', "{{ 7 * 7 }}&amp;"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs a browser: install Chromium, with `chromium` on the PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report on a phone's screen, and checks what must hold for every page."""
    page = browser.new_page(viewport={"width": 375, "height": 700}, offline=True)
    page.set_default_timeout(120_000)
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def show(planted):
        address = Path(planted.metric().report(tmp_path / "report")).as_uri()
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(it => it.open = true)")
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert widths
        assert all(widths)
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert page.evaluate("[...document.querySelectorAll('nav a')].every(it => document.querySelector(it.hash))")
        assert complaints == []
        assert [url for url in requests if not url.startswith("data:")] == [address]
        return page

    yield show
    page.close()


@pytest.mark.parametrize(
    ("task", "pictures"),
    [("classification", 3), ("multi_label", 1), ("detection", 2), ("segmentation", 3), ("stereo", 4)],
)
def test_each_tasks_page_opens_offline(show, task, pictures, tmp_path):
    page = show(reports.PLANTED[task](tmp_path / "data"))
    first = page.locator("#suspects figure").first
    assert "wrong_label" in first.locator("code").inner_text()
    assert first.locator("img").count() == pictures


def test_names_are_text(show, tmp_path):
    stem = "<b>x</b>"  # a folder and a file
    truth = [(MARKUP[0], LEFT), (MARKUP[2], RIGHT)]
    found = [(MARKUP[1], LEFT, 0.9), (MARKUP[2], RIGHT, 0.8), (MARKUP[0], (40, 0, 50, 8), 0.1)]
    planted = reports.detector(tmp_path / "data", {stem: (truth, found)}, MARKUP)
    planted.by_stem = {"b>": planted.by_stem[stem]}
    page = show(planted)
    assert sorted(page.locator("#classes td.text").all_inner_texts()) == sorted(MARKUP)
    assert set(MARKUP) <= set(page.locator("#confusion th").all_inner_texts())
    assert page.locator("#suspects code").inner_text() == "valid/<b>x</b>.png"
    assert page.locator("#suspects dd").all_inner_texts() == [MARKUP[0], f"{MARKUP[1]} (0.90)"]
    assert "x" not in page.locator("b").all_inner_texts()


def test_200_classes_stay_readable(show, tmp_path):
    names = [f"class {number:03}" for number in range(200)]
    answers = {f"a{label}": (name, np.eye(200)[label]) for label, name in enumerate(names)}
    answers |= {f"b{label}": (names[label], np.eye(200)[label + 1]) for label in range(0, 60, 2)}
    answers |= {f"c{number}": (names[150], np.eye(200)[190]) for number in range(3)}
    page = show(reports.classifier(tmp_path / "data", answers))
    assert page.locator("#classes td.text").count() == 200
    assert page.locator("#confusion svg rect").count() == 200 + 30 + 1
    rows = page.locator(".matrix tbody tr")
    assert rows.count() == 24
    assert rows.first.locator("th, td").all_inner_texts()[:4] == ["class 150", "1", "3", ""]
    assert rows.first.locator("td").first.bounding_box()["width"] > 25
