"""Saving, searching, following links and reading on a phone, from a server and from disk."""

from pathlib import Path

import pytest
from made_up_results import row, stored
from playwright.sync_api import expect

from hproto.cli.sweep_report import build_report

PHONE = {"width": 390, "height": 664}

expect.set_options(timeout=30_000)


@pytest.mark.parametrize("name", ["notebooks/training.ipynb", "notebooks/training.py", "book/instructors.md"])
def test_a_download_is_saved_as_a_file(page, root, html, name):
    file = Path(name)
    page.goto(root + file.with_suffix(".html").as_posix())
    page.get_by_label("Download this page").click()
    with page.expect_download() as download:
        page.locator(".dropdown-download-buttons a", has_text=file.suffix).click()
    assert download.value.suggested_filename == file.name
    assert download.value.path().read_bytes() == (html / "_sources" / name).read_bytes()
    assert page.context.pages == [page]


def test_every_search_result_quotes_the_text_around_the_word(page, root):
    page.goto(root + "search.html?q=taxonomy")
    expect(page.locator(".search-summary")).to_contain_text("Search finished")
    results = page.locator("ul.search > li")
    assert results.count() > 10
    for result in results.all():
        assert "taxonom" in result.inner_text().lower()
    quotes = page.locator("ul.search p.context").all_inner_texts()
    assert len(quotes) > 10
    assert not [quote for quote in quotes if ".ipynb .py" in " ".join(quote.split()) or "Contents" in quote]


def test_a_search_result_leads_to_the_section_that_it_quotes(page):
    page.goto("search.html?q=jaegers")
    result = page.locator("ul.search > li", has_text="Cost matrices")
    expect(result.locator("p.context")).to_contain_text("The 8 auks and jaegers of the same order")
    expect(result.locator(".highlighted")).to_have_text("jaegers")
    result.locator("a").click()
    expect(page.get_by_role("heading", name="A gull among the kingfishers")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("start", "words", "target"),
    [
        ("book/manual/parameters.html", "learning can stop", "The other settings"),
        ("notebooks/training.html", "tree of digits", "The tree of digits"),
        ("notebooks/pruned_loss.html", "Full prototypes", "Full, weak and uniform"),
    ],
)
def test_a_link_to_a_topic_lands_on_its_section(page, start, words, target):
    page.goto(start)
    page.locator("article").get_by_role("link", name=words, exact=True).click()
    page.wait_for_url("**/*#*")
    expect(page.locator("article .math:not(:has(mjx-container))")).to_have_count(0)
    expect(page.locator("article :is(h2, h3)", has_text=target)).to_be_in_viewport()


@pytest.mark.parametrize("chapter", ["cost_matrices", "prototypes", "pruned_loss", "training"])
def test_each_figure_opens_at_full_size_on_a_phone(page, chapter):
    page.set_viewport_size(PHONE)
    page.goto(f"notebooks/{chapter}.html")
    figures, enlarged = page.locator("article figure img:visible").all(), page.locator("dialog.enlarged img")
    assert figures
    for figure in figures:
        figure.click()
        expect(enlarged).to_have_js_property("width", figure.evaluate("image => image.naturalWidth"))
        expect(enlarged).to_have_attribute("alt", figure.get_attribute("alt"))
        assert enlarged.bounding_box()["x"] >= 0
        page.locator("dialog.enlarged > div").evaluate("frame => frame.scrollLeft = 10000")
        assert enlarged.evaluate("image => image.getBoundingClientRect().right") <= PHONE["width"] + 1
        page.get_by_role("button", name="Close", exact=True).click()
        expect(enlarged).to_be_hidden()


def test_a_figure_opens_and_closes_by_keyboard(page):
    page.goto("notebooks/cost_matrices.html")
    button = page.locator("button.enlarge").first
    button.press("Enter")
    expect(page.locator("dialog.enlarged img")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("dialog.enlarged img")).to_be_hidden()
    expect(button).to_be_focused()


def test_a_large_table_keeps_its_headings_in_view_on_a_phone(page):
    page.set_viewport_size(PHONE)
    page.goto("notebooks/results.html")
    frame = page.locator(".hproto-table > div", has=page.locator("small.aside"), has_text="cHPS 0, weak")
    frame = max(frame.all(), key=lambda table: table.locator("td").count())
    frame.evaluate("frame => { frame.scrollIntoView({block: 'center'}); frame.scrollTo(10000, 10000); }")
    assert frame.evaluate("frame => frame.scrollTop") > 0
    for cell in ("td", "thead th", "tbody th"):
        expect(frame.locator(cell).last).to_be_in_viewport(ratio=0.9)


def test_a_long_line_of_code_scrolls_and_does_not_wrap(page):
    page.goto("notebooks/own_data.html")
    page.evaluate("document.querySelectorAll('details').forEach((details) => details.open = true)")
    blocks = page.locator(".cell_input pre").evaluate_all(
        """blocks => blocks.map((block) => {
          const style = getComputedStyle(block), padding = parseFloat(style.paddingTop) * 2;
          block.scrollLeft = 10000;
          return {shown: Math.round((block.clientHeight - padding) / parseFloat(style.lineHeight)),
                  lines: block.textContent.trimEnd().split("\\n").length, scrolled: block.scrollLeft};
        })"""
    )
    assert [block["shown"] for block in blocks] == [block["lines"] for block in blocks]
    assert any(block["scrolled"] for block in blocks)


def test_a_sweeps_report_opens_from_disk_without_a_script_error(page, faults, tmp_path):
    stored(tmp_path, [row(50, 1, hierarchy=name) for name in ("full", "weak")])
    index = build_report(tmp_path)
    page.goto(index.as_uri())
    for name in ("cHPS", "full", "weak"):
        expect(page.get_by_label("The names of the rows").get_by_text(name, exact=True)).to_be_visible()
    for name in ("table.tex", "table.csv", "differences.tex", "differences.csv"):
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        assert download.value.path().read_bytes() == (index.parent / name).read_bytes()
    assert faults == []
