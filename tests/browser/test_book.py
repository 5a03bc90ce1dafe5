"""The built book as a reader meets it. ``make test-book`` builds it and runs these."""

import re
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

import jupytext
import nbformat
import papermill
import pytest
from book_pages import SOURCES, TOC, address
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from book.extensions.pages import BOOK_ONLY, tags
from book.extensions.plain import ROOT

PHONE = {"width": 360, "height": 740}
# Each formula with a part that lies past an edge, once the boxes around it are scrolled as far as they go.
CUT_OFF_MATH = """() => [...document.querySelectorAll("article mjx-math")].filter((math) => {
  const parts = [...math.querySelectorAll("mjx-c")].map((part) => part.getBoundingClientRect());
  let left = Math.min(...parts.map((part) => part.left));
  let right = Math.max(...parts.map((part) => part.right));
  for (let box = math.parentElement; box !== document.body; box = box.parentElement) {
    const overflow = getComputedStyle(box).overflowX, edges = box.getBoundingClientRect();
    if (overflow === "visible" || !box.clientWidth) continue;
    if (overflow === "auto" || overflow === "scroll") right -= box.scrollWidth - box.clientWidth;
    if (left < edges.left - 1 || right > edges.right + 1) return true;
  }
  return right > innerWidth;
}).map((math) => math.parentElement.textContent)"""
RAW_MYST = r"\{[a-z][a-z:-]*\}`|```\{"

expect.set_options(timeout=30_000)


def contents(cells):
    return [(cell.cell_type, cell.source, tags(cell)) for cell in cells]


def code(cells):
    return [cell.source for cell in cells if cell.cell_type == "code"]


@cache
def parsed(file):
    return BeautifulSoup(file.read_bytes(), "html.parser")


@pytest.mark.parametrize("source", SOURCES)
def test_math_and_images_show_and_fit_a_phone(page, source):
    page.set_viewport_size(PHONE)
    page.goto(address(source))
    expect(page.locator("article .math:not(:has(mjx-container))")).to_have_count(0)
    assert page.locator("mjx-merror, mjx-mtext[style*=red]").all_inner_texts() == []
    for width, alt in page.evaluate("[...document.images].map(image => [image.naturalWidth, image.alt])"):
        assert width > 0
        assert alt and "_images/" not in alt
    page.evaluate(
        "document.querySelectorAll('.toggle-hidden > .admonition-title').forEach((bar) => bar.click())"
    )
    expect(page.locator(".admonition.toggle-hidden")).to_have_count(0)
    page.evaluate("document.fonts.ready")
    assert page.evaluate(CUT_OFF_MATH) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_formula_longer_than_the_line_breaks_and_would_be_noticed_if_it_did_not(page):
    page.set_viewport_size(PHONE)
    page.goto("notebooks/training.html")
    expect(page.locator("article .math:not(:has(mjx-container))")).to_have_count(0)
    formula = rf'<span class="math">\({" + ".join("abcdefghijklmnopqrstuvwxyz")}\)</span>'
    page.locator("#exercise-4-4 p").last.evaluate("(text, formula) => text.innerHTML = formula", formula)
    page.evaluate("MathJax.typesetPromise()")
    assert page.evaluate(CUT_OFF_MATH) == []
    page.add_style_tag(content="mjx-math { white-space: nowrap !important; }")
    assert any(cut.endswith("y+z") for cut in page.evaluate(CUT_OFF_MATH))


@pytest.mark.parametrize("source", SOURCES)
def test_every_figure_has_a_caption(html, source):
    images = parsed(html / address(source)).select("article img:not(.idea img)")  # Those have titles.
    assert [image["alt"] for image in images if not image.css.closest("figure:has(figcaption)")] == []


def test_a_computed_number_is_set_like_the_prose_around_it(page):
    page.goto(address(TOC["root"]))
    numbers = page.locator(".pasted-text").all()
    assert numbers
    for number in numbers:
        expect(number).to_have_text(re.compile(r"^\d+(\.\d)?$"))
        expect(number).to_have_css("font-weight", "400")


@pytest.mark.parametrize("source", SOURCES)
def test_every_internal_link_leads_somewhere(html, source):
    file = html / address(source)
    for link in parsed(file).select("a[href]"):
        url = urlsplit(link["href"])
        if not url.scheme:
            target = (file.parent / unquote(url.path)).resolve() if url.path else file
            assert target.is_file(), link["href"]
            assert not url.fragment or parsed(target).find(id=unquote(url.fragment)), link["href"]


@pytest.mark.parametrize("source", SOURCES)
def test_no_stray_output_or_local_path(html, source):
    article = parsed(html / address(source)).select_one("article.bd-article")
    assert not article.select(".output.stderr, .output.traceback")
    for output in article.select(".cell_output"):
        assert not re.findall(r"/tmp/|/home/|Not yet:|<Figure|<Axes|<matplotlib| at 0x", output.text)
        assert str(ROOT) not in output.text
    assert not any(re.search(RAW_MYST, paragraph.text) for paragraph in article.select("p"))


@pytest.mark.parametrize("source", [source for source in SOURCES if source.endswith(".py")])
def test_a_chapter_downloads_as_one_notebook_in_two_formats(html, source):
    file = html / address(source)
    offered = [file.parent / link["href"] for link in parsed(file).select(".dropdown-download-buttons a")]
    downloads = {download.suffix: download for download in offered}
    script, notebook = jupytext.read(downloads[".py"]), nbformat.read(downloads[".ipynb"], as_version=4)
    assert contents(script.cells) == contents(notebook.cells)
    assert script.metadata.kernelspec == notebook.metadata.kernelspec
    original = [cell for cell in jupytext.read(ROOT / source).cells if BOOK_ONLY not in tags(cell)]
    assert code(script.cells) == code(original)
    assert re.search("pip install|needs a clone", notebook.cells[0].source)
    nbformat.validate(notebook)
    assert any(cell.get("outputs") for cell in notebook.cells)
    assert not any(
        re.search(RAW_MYST, cell.source) for cell in notebook.cells if cell.cell_type == "markdown"
    )


def test_a_downloaded_script_runs_with_the_value_that_its_text_suggests(html, tmp_path):
    notebook = jupytext.read(html / "_sources" / "notebooks" / "other_uses.py")
    assert any(r"try a $\beta$ of 20" in cell.source for cell in notebook.cells)
    nbformat.write(notebook, tmp_path / "saved.ipynb")
    done = papermill.execute_notebook(
        tmp_path / "saved.ipynb", None, {"beta": 20}, cwd=tmp_path, progress_bar=False
    )
    last = [cell for cell in done.cells if cell.cell_type == "code"][-1]
    assert "answer_depth passes" in str(last.outputs)


@pytest.mark.parametrize("source", SOURCES)
def test_no_two_parts_of_a_page_share_an_id(html, source):
    ids = Counter(part["id"] for part in parsed(html / address(source)).select("article [id]"))
    assert [name for name, count in ids.items() if count > 1] == []


def test_the_front_door_leads_to_a_sidebar_with_every_page(page, site):
    page.goto("index.html")
    page.wait_for_url(site + address(TOC["root"]))
    links = page.locator(".bd-docs-nav a.reference")
    expect(links).to_have_count(len(SOURCES))
    links.filter(has_text="Cost matrices").click()
    expect(page.locator("article h1")).to_contain_text("Cost matrices")


def test_the_sidebar_opens_on_a_phone(page):
    page.set_viewport_size(PHONE)
    page.goto(address(TOC["root"]))
    link = page.locator(".bd-docs-nav a", has_text="For instructors")
    expect(link).not_to_be_in_viewport()
    page.locator("button.primary-toggle:visible").click()
    link.click()
    expect(page.locator("article h1")).to_contain_text("For instructors")


def test_search_finds_a_chapter(page):
    page.goto(address(TOC["root"]))
    page.locator(".search-button-field:visible").click()
    page.keyboard.type("kittiwake")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile(r"search\.html"))
    page.locator("#search-results a[href*='cost_matrices']").first.click()
    expect(page.locator("article h1")).to_contain_text("Cost matrices")


def test_a_solution_is_folded_until_asked_for(page):
    page.goto("notebooks/pruned_loss.html")
    expect(page.locator("#exercise-3-4 .admonition-title")).to_contain_text("Exercise 3.4")
    solution = page.locator("#exercise-3-4-solution")
    expect(solution).to_have_class(re.compile("toggle-hidden"))
    folded = solution.bounding_box()["height"]
    solution.locator(".admonition-title").click()
    expect(solution.get_by_text("Correct: pruned_loss passes.")).to_be_visible()
    assert folded < 100 < solution.bounding_box()["height"]


def test_an_outside_request_would_be_blocked_and_noticed(page, site, faults):
    """The guard itself, tried on this same server under an address that does not start like the book's."""
    page.goto(address(TOC["root"]))
    elsewhere = site.replace("http:", "https:") + "index.html"
    assert page.evaluate("url => fetch(url).then(() => 'sent', () => 'blocked')", elsewhere) == "blocked"
    assert faults.pop() == f"outside request: {elsewhere}"
