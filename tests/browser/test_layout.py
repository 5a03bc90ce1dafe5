"""Code and tables in the column, on a laptop and on a phone."""

import pytest
from book_pages import SOURCES, address
from playwright.sync_api import expect

from hproto.reporting.markup import Table

# A window of 1280 pixels, less the scroll bar that a headless browser leaves out.
LAPTOP = {"width": 1265, "height": 720}
PHONE = {"width": 390, "height": 664}
UNFOLD = """() => {
  document.querySelectorAll("details").forEach((details) => details.open = true);
  document.querySelectorAll(".toggle-hidden").forEach((box) => box.classList.remove("toggle-hidden"));
}"""
CODE = """blocks => blocks.map((block) => {
  const style = getComputedStyle(block), padding = parseFloat(style.paddingTop) * 2;
  block.scrollLeft = 10000;
  return {shown: Math.round((block.clientHeight - padding) / parseFloat(style.lineHeight)),
          lines: block.textContent.trimEnd().split("\\n").length, scrolled: block.scrollLeft,
          size: parseFloat(style.fontSize), text: block.textContent};
})"""
# Each table whose headings are out of sight or cover a row, with its first or its last row on screen.
LOST_HEADINGS = """tables => tables.filter((table) => {
  const heading = table.tHead.rows[0].cells[0];
  const covered = (cell) => {
    const box = cell.getBoundingClientRect();
    return !cell.contains(document.elementFromPoint(box.left + 5, box.top + box.height / 2));
  };
  return [table.tBodies[0].rows[0], table.rows[table.rows.length - 1]].some((row) => {
    row.scrollIntoView({block: "end", behavior: "instant"});
    return covered(heading) || covered(row.cells[0]);
  });
}).map((table) => table.tHead.textContent)"""
# A pseudo-element counts as its owner, so this is true while the notice is on top at the frame's foot.
NOTICE_SHOWS = """frame => {
  frame.scrollIntoView({block: "center", behavior: "instant"});
  const box = frame.getBoundingClientRect();
  return document.elementFromPoint(box.left + box.width / 2, box.bottom - 10) === frame;
}"""

expect.set_options(timeout=30_000)


def opened(page, source, size):
    page.set_viewport_size(size)
    page.goto(address(source))
    page.evaluate(UNFOLD)
    expect(page.locator("article .math:not(:has(mjx-container))")).to_have_count(0)


def after_resizing(page):
    page.evaluate("async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame); }")
    # The sidebar covers the text until it has slid away.
    page.wait_for_function("document.getAnimations().every((one) => !(one instanceof CSSTransition))")


@pytest.mark.parametrize("source", SOURCES)
def test_code_fits_a_laptop_and_tables_keep_their_headings(page, source):
    opened(page, source, LAPTOP)
    blocks = page.locator("article pre").evaluate_all(CODE)
    assert [block["text"] for block in blocks if block["scrolled"] or block["size"] < 11] == []
    for size in (LAPTOP, PHONE):
        page.set_viewport_size(size)
        after_resizing(page)
        assert page.locator("article table:has(thead):not(.live *)").evaluate_all(LOST_HEADINGS) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]


def test_the_longest_line_that_ruff_allows_fits_in_any_cell(page):
    opened(page, "notebooks/pruned_loss.py", LAPTOP)
    cells = page.locator(".cell_input pre")
    cells.evaluate_all("blocks => blocks.forEach((block) => block.textContent = 'm'.repeat(110))")
    assert {(block["shown"], block["scrolled"]) for block in cells.evaluate_all(CODE)} == {(1, 0)}


def test_on_a_phone_a_long_line_of_code_scrolls_and_does_not_wrap(page):
    opened(page, "notebooks/own_data.py", PHONE)
    blocks = page.locator(".cell_input pre").evaluate_all(CODE)
    assert [block["shown"] for block in blocks] == [block["lines"] for block in blocks]
    assert any(block["scrolled"] for block in blocks)


def test_a_tall_table_that_fits_the_column_is_shown_whole(page):
    opened(page, "notebooks/results.py", PHONE)
    after_resizing(page)
    frames = page.locator(".hproto-table > div.fits")
    heights = frames.evaluate_all("all => all.map((frame) => [frame.clientHeight, frame.scrollHeight])")
    assert max(heights)[0] > PHONE["height"]
    assert all(whole - shown <= 1 for shown, whole in heights)


@pytest.mark.parametrize("rows", [2, 60])
def test_a_framed_table_says_so_while_rows_are_hidden(page, rows):
    """A sweep's report has only the table's own style, and no script, as has this late table."""
    opened(page, "book/bibliography.md", PHONE)
    table = Table("Wide", ["heading"] * 12, [[["cell"] * 12] * rows])
    page.locator("article").evaluate("(article, html) => article.innerHTML = html", table._repr_html_())
    frame = page.locator(".hproto-table > div")
    assert frame.evaluate(NOTICE_SHOWS) == (rows == 60)
    frame.evaluate("frame => frame.scrollTo(10000, frame.scrollHeight - frame.clientHeight - 25)")
    assert frame.evaluate(NOTICE_SHOWS) == (rows == 60)
    frame.evaluate("frame => frame.scrollTo(10000, 10000)")
    assert not frame.evaluate(NOTICE_SHOWS)
    for cell in ("td", "thead th", "tbody th"):
        expect(frame.locator(cell).last).to_be_in_viewport(ratio=0.9)


def test_a_table_gets_its_frame_when_it_outgrows_the_column(page):
    opened(page, "book/manual/data.md", PHONE)  # It has a table that fits, and is taller than a frame.
    tables = page.locator("article .table-frame.fits table")
    table = max(tables.element_handles(), key=lambda one: one.bounding_box()["height"])
    frame = table.evaluate_handle("table => table.parentElement")
    assert not frame.evaluate(NOTICE_SHOWS)
    table.evaluate("table => table.style.width = '400px'")
    after_resizing(page)
    assert frame.evaluate(NOTICE_SHOWS)
