import re
import shutil

import pytest
from bs4 import BeautifulSoup

from backpass.explain.exercise import exercise
from backpass.explain.explanation import explain


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not path:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens an explanation's page offline, and fails the test if the page raises or fetches anything."""
    pages, faults = [], []

    def open_page(explanation, fragment="", **options):
        explanation.save(path := tmp_path / "page.html")
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request", lambda request: request.url.startswith(path.as_uri()) or faults.append(request.url)
        )
        page.goto(path.as_uri() + fragment)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def title(page):
    return page.locator("h2:visible").inner_text()


def lit(page, how):
    return set(page.eval_on_selector_all(f"svg .{how}", "parts => parts.map(part => part.dataset.place)"))


def test_buttons_and_keys_step_through_the_pass_and_light_what_it_uses(visit):
    page = visit(explain(exercise(), notation="theta"))
    assert title(page) == "1. The example" and page.is_disabled("#back")
    page.click("#next")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    assert title(page) == "4. Weighted sums of layer 2"
    assert lit(page, "finds") == {"unit 1 0", "unit 1 1", "unit 1 2"}
    assert {"unit 0 2", "bias unit 0", "weight 1 2 1", "bias 1 0"} <= lit(page, "uses")
    assert not any(place.startswith("weight 2") for place in lit(page, "uses"))
    assert page.locator("svg .finds .number").all_text_contents() == ["-0.71", "1.16", "1.14"]

    page.click("button[value=layer]")
    assert title(page) == "3. Weighted sums of layer 1"
    page.keyboard.press("ArrowLeft")
    assert title(page) == "2. The weights"
    page.keyboard.press("End")
    assert title(page).endswith("The cost after the update") and page.is_disabled("#next")
    page.check("#all")
    assert page.locator("h2:visible").count() == int(page.get_attribute("#position", "max"))


def test_a_dark_phone_never_scrolls_sideways(visit, deep_spec):
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    page = visit(explain(deep_spec, derive=True), "#index-2", **phone)
    assert title(page) == "2. Backpropagation"
    page.check("#all")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", colour))) < 60


@pytest.mark.parametrize("seed", [2, 5, 6])
def test_all_tex_becomes_mathml(varied_spec, seed):
    html = explain(varied_spec(seed, 3, 1), derive=True, blank=seed == 2).html()
    body = html[html.index("<body") : html.index("<script>")]
    assert "<mfrac>" in body and "\\" not in body and "4pt" not in re.sub("<.*?>", "", body)


def test_the_drawing_of_a_wide_layer_is_elided_but_keeps_a_followed_weight():
    html = explain(exercise([200, 50, 1]), weight="W1[20,100]").html()
    drawing = BeautifulSoup(html[html.index("<svg") : html.index("</svg>")], "html.parser")
    assert len(drawing.select("circle")) == 6 + 6 + 1
    assert drawing.select('[data-place="weight 1 19 99"]')
