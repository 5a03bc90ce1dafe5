"""The loop of fit, review, save and fit again, with the page opened from disk. It needs no built book."""

from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect
from reviewing import (
    AMBER,
    BLUE,
    HOSTILE,
    MISFILED,
    RED,
    TEAL,
    files_in,
    fit,
    fit_with_a_misfiled_photo,
    review,
    run_command,
    write_classes,
    write_new,
)

import hproto
from hproto._support.spreadsheets import restore

PHONE = {"viewport": {"width": 390, "height": 664}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def open_page(browser, faults):
    contexts = []

    def opened(file="review.html", **options):
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(f"script error: {error}"))
        page.on("console", lambda message: faults.append(message.text))
        page.on("dialog", lambda dialog: faults.append(f"dialog: {dialog.message}"))
        page.goto(Path(file).resolve().as_uri())
        return page

    yield opened
    for context in contexts:
        context.close()


@pytest.fixture
def data():
    fit_with_a_misfiled_photo()
    write_new()
    return review("model", "new")


def save(page, how=None):
    """Save into the working folder. Returns the table by file, and the command that the page shows."""
    with page.expect_download() as started:
        (how or page.locator("#save").click)()
    name = started.value.suggested_filename
    started.value.save_as(name)
    command = page.locator("#command").inner_text()
    page.keyboard.press("Escape")
    table = pd.read_csv(name, dtype=str, na_filter=False)
    assert not table.map(lambda cell: cell.startswith("=")).any(axis=None)
    return table.map(restore).set_index("file"), command


def decided(table):
    return table["label"][table["hproto review"] != ""].to_dict()


def go_to(page, data, label):
    """Show the screen to sort that has this label, and return its files."""
    place = [screen["label"] for screen in data["parts"]["sort"]].index(label)
    page.get_by_role("button", name="Photos to sort").click()
    page.locator("#jump").select_option(index=place)
    return files_in(data, "sort")[place]


def test_a_misfiled_photo_is_found_corrected_saved_and_learned_by_keyboard(
    data, open_page, monkeypatch, tmp_path
):
    project = Path.cwd()
    photos = {file: file.read_bytes() for file in project.rglob("*.png")}
    page = open_page()
    expect(page.locator("#heading")).to_contain_text("Labelled red")
    expect(page.locator("#examples figcaption")).to_have_text(["Its label: red", "The suggestion: amber"])
    page.keyboard.press("1")
    page.get_by_role("button", name="Perhaps new").press("Enter")
    page.keyboard.press("a")
    page.keyboard.type('Cool > violet, "deep"')
    page.keyboard.press("Enter")
    blue = go_to(page, data, BLUE)
    for key in ("ArrowRight", "Space", "x", "a"):
        page.keyboard.press(key)
    monkeypatch.chdir(tmp_path)
    table, command = save(page, lambda: page.keyboard.press("s"))
    violet = dict.fromkeys(files_in(data, "new")[0], 'cool > violet, "deep"')
    assert decided(table) == {MISFILED: AMBER, **dict.fromkeys(blue, BLUE), blue[1]: "", **violet}
    assert table["label"]["../new/red0.png"] == "" and table["label"]["=warm/red/0.png"] == RED

    record = run_command(command)
    sizes = dict(zip(record["classes"], record["class_sizes"], strict=True))
    assert sizes == {"red": 8, "amber": 9, "007": 11, HOSTILE: 8, 'violet, "deep"': 6}
    guesses = hproto.predict(project / "model", [project / "photos" / MISFILED, project / "new/violet0.png"])
    assert guesses["class"].tolist() == ["amber", 'violet, "deep"']
    report = open_page(project / "model/report.html").locator("main")
    expect(report).to_contain_text("The label has changed on 1 of those photos")
    again = review(project / "model", project / "new")
    assert sorted(sum(files_in(again, "sort"), [])) == [f"../new/red{number}.png" for number in range(4)]
    assert [MISFILED] not in files_in(again, "doubtful")
    assert {file: file.read_bytes() for file in project.rglob("*.png")} == photos


def test_by_mouse_with_a_reload_and_undo(data, open_page):
    page = open_page()
    page.get_by_role("button", name="Keep red").dblclick()
    red = go_to(page, data, RED)
    page.locator(".photo").nth(1).click()
    page.locator(".photo").nth(2).click()
    page.get_by_role("button", name="Other").click()
    page.get_by_role("button", name="Group: =warm").click()
    page.get_by_role("button", name="Accept 2 photos as red").click()
    page.reload()
    moved = {MISFILED: RED, red[1]: "=warm", red[2]: "=warm"}
    assert decided(save(page)[0]) == moved | {red[0]: RED, red[3]: RED}
    page.locator("#undo").click()
    expect(page.locator(".photo.decided")).to_have_count(2)
    page.reload()
    table, command = save(page)
    assert decided(table) == moved
    for _ in range(2):
        page.keyboard.press("Control+z")
    expect(page.locator("#undo")).to_be_disabled()
    expect(page.locator("#heading")).to_contain_text("Labelled red")
    assert run_command(command)["data"]["grouped"] == 2


def test_by_touch_on_a_dark_phone_where_names_stay_text(data, open_page):
    page = open_page(color_scheme="dark", **PHONE)
    page.locator(".photo").tap()
    expect(page.locator("#large img")).to_have_js_property("naturalWidth", 32)
    page.get_by_role("button", name="Close").tap()
    blue = go_to(page, data, BLUE)
    page.locator(".photo").first.tap()
    page.locator("#guesses").get_by_role("button", name=HOSTILE).tap()
    expect(page.locator(".photo.decided")).to_have_text(f"✓ {HOSTILE}")
    assert decided(save(page, page.locator("#save").tap)[0]) == {blue[0]: TEAL}
    for shown in (page, open_page("model/report.html", color_scheme="dark", **PHONE)):
        expect(shown.locator("body")).to_have_css("background-color", "rgb(21, 25, 29)")
        expect(shown.locator("img[src=x]")).to_have_count(0)
        assert shown.evaluate("document.documentElement.scrollWidth") == 390


def test_labels_that_fit_could_not_use_are_kept_out_of_the_table(open_page):
    write_classes("photos/train", 4)
    write_classes("photos/test", 2)
    fit()
    place, (file,) = next(
        pair for pair in enumerate(files_in(review("model"), "doubtful")) if pair[1][0].startswith("test/")
    )
    page = open_page()
    page.locator("#jump").select_option(index=place)
    page.keyboard.press("m")
    for name, refusal in (("cool > 007 > navy", "is a class"), ("Larus sp.", "would not read")):
        page.locator("#typed").fill(name)
        expect(page.locator("#refusal")).to_contain_text(refusal)
        expect(page.locator("#choices button")).to_have_count(0)
    page.locator("#typed").fill("cool > navy")
    page.keyboard.press("Enter")
    table, command = save(page)
    assert table.loc[file].tolist() == ["", "no training photo of cool > navy"]
    expect(page.locator("#saved-warning")).to_contain_text(file)
    assert run_command(command)["data"]["evaluated"] == 7
