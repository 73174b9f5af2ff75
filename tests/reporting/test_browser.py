"""The reference run's report as a reader meets it: in Chromium, with no other file beside it."""

import io
import re
import shutil
import unicodedata

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from pypdf import PdfReader
from study import ROOT

FIGURES = ROOT / "figures/reference"
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="needs Chromium"),
    pytest.mark.xdist_group("browser"),
]


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    alone = tmp_path_factory.mktemp("alone") / "report.html"
    shutil.copy(FIGURES / "report.html", alone)
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=CHROMIUM).new_page(offline=True)
        tab.goto(alone.as_uri())
        yield tab


@pytest.fixture
def page(tab):
    tab.set_viewport_size(LAPTOP)
    tab.evaluate("scrollTo(0, 0)")
    return tab


@pytest.fixture(scope="module")
def claims():
    return pd.read_csv(FIGURES / "claims.csv")


def test_the_first_screen_answers_four_questions_in_plain_words(page, claims):
    answers = page.locator(".answers")
    questions = ["What was replicated?", "What held?", "What did not?", "What is new?"]
    assert answers.locator("h2").all_inner_texts() == questions
    box = answers.bounding_box()
    assert box["y"] + box["height"] <= min(
        LAPTOP["height"], page.locator("nav").bounding_box()["y"]
    )
    text = answers.inner_text()
    assert "two classes" in text
    not_compared = (claims["verdict"] == "not comparable").sum()
    assert re.search(rf"{not_compared} of the checks could not be compared\W.*stands in", text)
    assert not re.search(r"RBF|RFF|PGD|SVM|NN|L2|audit|preset|seed|certif|radius|robust|_", text)


def test_each_linked_number_is_visible_in_its_row_with_its_sample_and_settings(page):
    follow = """link => {
        link.click();
        const row = document.querySelector(link.hash).closest("tr");
        const box = row.getBoundingClientRect(), figure = row.closest("figure");
        const onTop = document.elementFromPoint(box.left + 5, (box.top + box.bottom) / 2);
        const settings = document.querySelector(figure.querySelector(".links a:last-child").hash);
        const texts = [link, row, figure, settings].map(each => each.innerText);
        return [...texts, row.contains(onTop)];
    }"""
    followed = page.locator("a.value").evaluate_all(f"links => links.map({follow})")
    assert len(followed) > 30
    for number, row, figure, settings, is_visible in followed:
        assert number in re.findall(r"-?[\d.]+", row)
        assert is_visible, row
        assert re.search(r"[\d,]+ test images|Test images", figure)
        assert re.search(r"snakemake.*Settings: \S", settings, re.DOTALL)


def test_every_measured_number_of_a_finding_is_a_link(page):
    without_links = """items => items.map(item => {
        const copy = item.cloneNode(true);
        copy.querySelectorAll("a").forEach(link => link.remove());
        return copy.textContent;
    })"""
    findings = page.locator(".answers p, #problems ~ .findings li").evaluate_all(without_links)
    assert len(findings) > 20
    assert [text for text in findings if re.search(r"\d%|by -?[\d.]+ points", text)] == []


def test_what_did_not_reproduce_is_one_open_list_with_reasons(page, claims):
    items = page.locator("#failures > li").all_inner_texts()
    failures = claims[claims["verdict"].isin(["differs", "refuted", "inconclusive"])]
    assert len(failures) > 0
    for reason in failures["reason"]:
        assert any(f"Why: {reason}" in item for item in items)
    grouped = re.findall(r"not comparable (\d+) of the checks", " ".join(items))
    assert len(items) == len(failures) + len(grouped)
    assert sum(map(int, grouped)) == (claims["verdict"] == "not comparable").sum()
    # The code's names of models and columns have underscores, and the tables' names have none.
    assert "_" not in " ".join(items)


def test_each_open_problem_has_findings(page):
    for letter in "ABC":
        assert page.locator(f"h3:text-matches('^{letter}\\\\. ') + p + ul > li").count() >= 3


def test_no_link_needs_another_file(page):
    addresses = page.locator("a").evaluate_all("links => links.map(a => a.getAttribute('href'))")
    ids = page.locator("[id]").evaluate_all("items => items.map(item => item.id)")
    assert len(ids) == len(set(ids))
    assert {each[1:] for each in addresses if each.startswith("#")} <= set(ids)
    assert all(each.startswith(("#", "data:", "https://")) for each in addresses)
    assert page.locator("img").evaluate_all("images => images.every(image => image.naturalWidth)")


def test_each_figure_offers_its_pdf_and_each_table_its_csv_and_latex(page):
    offered = page.locator("a[download]").evaluate_all("links => links.map(a => a.download)")
    files = [path.name for path in FIGURES.iterdir() if path.suffix in (".pdf", ".csv", ".tex")]
    assert sorted(offered) == sorted(files)
    largest = max(files, key=lambda name: (FIGURES / name).stat().st_size)
    for name in (largest, "table_4_2.csv", "table_4_2.tex"):
        with page.expect_download() as download:
            page.click(f"a[download='{name}']")
        assert download.value.path().read_bytes() == (FIGURES / name).read_bytes()


def test_it_prints_whole_on_a4(page):
    def squeezed(text):
        """Drop the line breaks, and take ligatures apart."""
        return unicodedata.normalize("NFKC", "".join(text.split()))

    sheets = PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))).pages
    assert [round(float(side)) for side in sheets[0].mediabox[2:]] == [595, 842]
    printed = squeezed("".join(sheet.extract_text() for sheet in sheets))
    # A table that is cut off loses the ends of its rows, or its last rows.
    cells = "rows => rows.map(row => [...row.querySelectorAll('td')].map(td => td.innerText))"
    rows = page.locator("tbody tr").evaluate_all(cells)
    assert [row for row in rows if squeezed("".join(row)) not in printed] == []
    pictures = sum(len(sheet["/Resources"].get("/XObject", ())) for sheet in sheets)
    assert pictures >= page.locator("img").count()
    # Chromium would shrink a page that is too wide, so measure it at the sheet's own width.
    page.set_viewport_size({"width": 680, "height": 1000})
    page.emulate_media(media="print")
    width = page.evaluate("document.documentElement.scrollWidth")
    page.emulate_media(media="null")
    assert width <= 680


def test_on_a_phone_each_table_keeps_the_names_of_its_rows(page):
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    scroll_to_the_end = """boxes => boxes.map(box => {
        box.scrollLeft = box.scrollWidth;
        const names = [...box.querySelectorAll("tbody th")];
        const edges = names[0].getBoundingClientRect();
        return [box.scrollLeft, edges.left, edges.right, names.map(name => name.innerText)];
    })"""
    tables = page.locator(".scroll").evaluate_all(scroll_to_the_end)
    assert sum(scrolled > 0 for scrolled, *_ in tables) > 10
    for _, left, right, names in tables:
        assert 0 <= left < right <= 0.6 * PHONE["width"]
        assert len(set(names)) == len(names), names
