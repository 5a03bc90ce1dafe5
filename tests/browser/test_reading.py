"""Saving, following links and reading on a phone, from a server and from disk."""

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


def test_back_closes_an_enlarged_figure_and_stays_in_the_chapter(page, root):
    page.set_viewport_size(PHONE)
    page.goto(root + "book/bibliography.html")
    page.goto(root + "notebooks/cost_matrices.html")
    figure, enlarged = page.locator("button.enlarge").last, page.locator("dialog.enlarged img")
    expect(page.locator("article .math:not(:has(mjx-container))")).to_have_count(0)
    figure.click()
    expect(enlarged).to_be_visible()
    page.go_back()
    expect(enlarged).to_be_hidden()
    expect(figure).to_be_in_viewport()
    page.go_forward()
    expect(enlarged).to_be_visible()

    page.get_by_role("button", name="Close", exact=True).click()
    page.wait_for_function("history.state?.figure === undefined")
    page.go_back()
    expect(page.locator("article h1")).to_contain_text("Bibliography")


def test_choosing_a_section_on_a_phone_closes_the_drawer(page):
    page.set_viewport_size(PHONE)
    page.goto("notebooks/pruned_loss.html")
    for section in ("The two competitors", "The gradient", "The gradient"):
        page.locator("button.secondary-toggle").click()
        page.locator("dialog[open]").get_by_role("link", name=section).click()
        expect(page.locator("dialog[open]")).to_have_count(0)
        expect(page.locator("#pst-secondary-sidebar a", has_text=section)).to_be_attached()
        heading = page.locator("article h2", has_text=section)
        expect(heading).to_be_in_viewport()
        assert heading.bounding_box()["y"] < PHONE["height"] / 4


def test_a_link_to_a_solution_unfolds_it(page):
    page.goto("notebooks/pruned_loss.html#exercise-3-4-solution")
    unfolded = page.locator(".solution:not(.toggle-hidden)")
    expect(unfolded).to_have_id("exercise-3-4-solution")
    page.goto("notebooks/pruned_loss.html#exercise-3-6-solution")
    expect(unfolded).to_have_count(2)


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
