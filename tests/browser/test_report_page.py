"""A sweep's report on a phone, opened from disk. It needs no built book."""

import pytest
from made_up_results import row, stored
from playwright.sync_api import expect

from hproto.cli.sweep_report import build_report

WIDTH = 390


@pytest.fixture(scope="module")
def report(browser, tmp_path_factory):
    """On CIFAR-100, but with no row that the paper has."""
    folder = tmp_path_factory.mktemp("sweep")
    stored(folder, [row(30, 4, dataset="cifar100", loss="hxe"), row(25, 5, dataset="cifar100", loss="soft")])
    with browser.new_context(viewport={"width": WIDTH, "height": 664}, has_touch=True) as context:
        page = context.new_page()
        page.goto(build_report(folder).as_uri())
        yield page


def test_it_opens_with_the_best_row(report):
    first = report.locator("article p").first
    expect(first).to_contain_text("The best row at 10 images per class is “HXE”")
    expect(first).to_be_in_viewport()


def test_it_says_nothing_of_the_paper_where_no_row_matches(report):
    text = report.locator("body").text_content()
    assert "Paired differences" in text and "Beside the paper" not in text and "dashed" not in text


def test_a_tap_enlarges_a_figure_and_another_puts_it_back(report):
    image = report.locator("article figure img").first
    before = image.bounding_box()["width"]
    image.tap()
    assert before < WIDTH and image.bounding_box()["width"] > 2 * before
    assert report.evaluate("document.documentElement.scrollWidth") <= WIDTH
    image.tap()
    assert image.bounding_box()["width"] == before
