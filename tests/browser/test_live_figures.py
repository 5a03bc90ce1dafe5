"""The figures that a reader can move. Each control is moved, and what shows is compared with hproto."""

import json
import math
import posixpath
from urllib.request import urlopen

import pytest
import torch
from bs4 import BeautifulSoup
from matplotlib import colormaps
from matplotlib.image import imread
from playwright.sync_api import expect
from sphinx.util.inventory import InventoryFile

import hproto
from hproto.course import on_circle
from hproto.studies import load_studies, weakened

PAGES = {"weakening": "prototypes", "pruning": "pruned_loss", "answers": "other_uses"}
PHONE = {"width": 360, "height": 740}
# What the figure of answers shows at each position of its slider.
AT_EVERY_STEP = """(figure) => {
  const slider = figure.querySelector("[type=range]");
  const parts = [".value", "[data-value=answer]", ".answer text"];
  parts.push(...["right", "exact", "empty"].map((name) => `[data-value=${name}]`));
  return Array.from({length: Number(slider.max) + 1}, (_, step) => {
    slider.value = step;
    slider.dispatchEvent(new Event("input"));
    return parts.map((part) => figure.querySelector(part).textContent).join("|");
  });
}"""

expect.set_options(timeout=30_000)


def opened(page, name, root=""):
    page.goto(f"{root}notebooks/{PAGES[name]}.html")
    return page.locator(f"#live-{name}")


def data_of(html, name):
    text = (html / "notebooks" / f"{PAGES[name]}.html").read_bytes()
    return json.loads(BeautifulSoup(text, "html.parser").select_one(f"script[data-live={name}]").text)


def shown(figure):
    return dict(
        figure.locator("[data-value]").evaluate_all("all => all.map(b => [b.dataset.value, b.textContent])")
    )


@pytest.mark.parametrize(("step", "name"), [(0, "tiger"), (6, "bus"), (17, "rose"), (20, "tiger")])
def test_weakening_shows_hprotos_prototypes_and_the_stored_results(page, step, name):
    figure, weakening, tree = opened(page, "weakening"), step / 20, hproto.Taxonomy.load("cifar100")
    figure.get_by_label("Weakening", exact=True).fill(str(step))
    figure.get_by_label("Seen from").select_option(label=name)
    values, cost, own, order = shown(figure), tree.cost_matrix(), tree.classes.index(name), tree.tree_order()

    hierarchy = weakened("cHPS 0", weakening)["hierarchy"]
    prototypes = hproto.learn_prototypes(cost, hierarchy, weakening=weakening)
    cosines = hproto.cosines(prototypes, prototypes)
    angles = cosines[own].clamp(-1, 1).acos().rad2deg()
    assert float(values["siblings"]) == pytest.approx(angles[cost[own] == 2].mean(), abs=1)
    assert float(values["farthest"]) == pytest.approx(angles[cost[own] == 10].mean(), abs=1)
    places = figure.locator(".dot").evaluate_all(
        "all => all.map(dot => dot.style.translate.split(' ').map(parseFloat))"
    )
    assert [math.hypot(*place) / 1.15 for place in places] == pytest.approx(angles[order].tolist(), abs=1)
    with urlopen(figure.locator("canvas").evaluate("canvas => canvas.toDataURL()")) as picture:
        pixels = imread(picture)
    colours = colormaps["viridis"](((cosines[order][:, order] + 0.4) / 1.4).numpy())
    assert abs(pixels - colours).max() < 0.05

    ablations = load_studies()["ablations"]
    for title, metric in (("Accuracy (%)", "accuracy"), ("Hierarchical cost", "hierarchical_cost")):
        for words, loss in (("with pruning", "cHPS 1/K"), ("without", "cHPS 0")):
            stored = ablations.mean(weakened(loss, weakening), 10, metric)
            assert float(values[f"{title}, {words}"]) == pytest.approx(stored, abs=0.0051)


def test_a_weakening_that_was_not_trained_shows_no_result(page):
    figure = opened(page, "weakening")
    figure.get_by_label("Weakening", exact=True).press("ArrowRight")
    expect(figure.locator(".value")).to_have_text("0.05")
    assert list(shown(figure).values()).count("not run") == 4


@pytest.mark.filterwarnings("ignore:gamma prunes every")
@pytest.mark.parametrize(
    ("angle", "multiple", "temperature", "label"),
    [(200, 1, 1, 0), (10, 0, 1, 0), (95, 1, 0.2, 3), (300, 0.5, 2, 7), (45, 3, 1, 1), (130, 1.5, 0.1, 5)],
)
def test_the_loss_and_its_forces_are_those_of_hproto(page, html, angle, multiple, temperature, label):
    figure, prototypes = opened(page, "pruning"), torch.tensor(data_of(html, "pruning")["prototypes"])
    for name, value in (("Embedding", angle), ("Threshold γ", multiple), ("Temperature", temperature)):
        figure.get_by_label(name, exact=True).fill(str(value))
    figure.get_by_label("True class").select_option(index=label)
    values = {name: float(text) for name, text in shown(figure).items()}

    free = prototypes.double().requires_grad_()
    embedding, labels = on_circle(angle).double(), torch.tensor([label])
    loss = hproto.contrastive_loss(embedding, labels, free, multiple / 8, temperature)
    assert values["loss"] == pytest.approx(loss.item(), abs=6e-4)
    # Turning a prototype changes its score by the sine of its angle to the embedding.
    cosines = hproto.cosines(embedding, prototypes)[0]
    forces = torch.autograd.grad(loss, free)[0].norm(dim=1) * temperature / (1 - cosines**2).sqrt()
    assert [values.get(f"force {k}", 0) for k in range(8)] == pytest.approx(forces.tolist(), abs=0.006)
    probabilities = (cosines / temperature).softmax(dim=0).tolist()
    assert [values[f"probability {k}"] for k in range(8)] == pytest.approx(probabilities, abs=0.006)
    rivals = sum(bool(force > 0) for k, force in enumerate(forces) if k != label)
    assert values["rivals"] == figure.locator("svg g.pushes").count() == rivals


def test_classes_that_are_closer_in_the_tree_are_closer_on_the_circle(html):
    data, tree = data_of(html, "pruning"), hproto.Taxonomy.load("cifar100")
    names = [name.removesuffix("_tree") for name in tree.classes]
    labels = [names.index(name) for name in data["names"]]
    cost, prototypes = tree.cost_matrix()[labels][:, labels], torch.tensor(data["prototypes"])
    for costs, distances in zip(cost, torch.cdist(prototypes, prototypes), strict=True):
        assert (distances[:, None] < distances)[costs[:, None] < costs].all()


def test_the_threshold_does_what_the_text_says(page):
    figure = opened(page, "pruning")
    expect(figure.locator("tr.pushes th")).to_have_text(["wolf", "trout", "shark"])
    figure.get_by_label("Threshold γ").fill("3")
    for angle in range(0, 360, 20):
        figure.get_by_label("Embedding", exact=True).fill(str(angle))
        assert shown(figure)["rivals"] == "0"


@pytest.mark.parametrize("size", [PHONE, {"width": 1280, "height": 720}], ids=["phone", "laptop"])
@pytest.mark.parametrize("name", PAGES)
def test_a_link_to_a_figure_lands_with_it_on_screen(page, name, size):
    page.set_viewport_size(size)
    # Not every browser holds its place while the text above grows.
    page.add_init_script(
        "addEventListener('DOMContentLoaded', () => document.body.style.overflowAnchor = 'none')"
    )
    page.goto(f"notebooks/{PAGES[name]}.html#play-{name}")
    expect(page.locator("article .math:not(:has(mjx-container))")).to_have_count(0)
    page.evaluate("document.fonts.ready")
    figure = page.locator(f"#play-{name} > .live")
    expect(figure.locator("input[type=range]").first).to_be_in_viewport()
    assert 48 <= figure.bounding_box()["y"] < 100


@pytest.mark.parametrize("name", PAGES)
def test_other_pages_can_refer_to_a_figure_by_its_label(html, name):
    with (html / "objects.inv").open("rb") as file:
        labels = InventoryFile.load(file, "", posixpath.join)["std:label"]
    assert labels[f"play-{name}"][2] == f"notebooks/{PAGES[name]}.html#play-{name}"


def test_the_embedding_follows_the_mouse_and_the_arrow_keys(page):
    figure = opened(page, "pruning")
    circle, direction = figure.locator("svg"), figure.get_by_label("Embedding", exact=True)
    box = circle.bounding_box()
    right, top = {"x": box["width"] - 20, "y": box["height"] / 2}, {"x": box["width"] / 2, "y": 20}
    circle.drag_to(circle, source_position=right, target_position=top)
    expect(direction).to_have_value("90")
    before = shown(figure)["loss"]
    direction.press("ArrowRight")
    expect(direction).to_have_value("91")
    assert shown(figure)["loss"] != before


def test_a_finger_drags_the_embedding_and_does_not_scroll_the_page(page):
    page.set_viewport_size(PHONE)
    figure, touch = opened(page, "pruning"), page.context.new_cdp_session(page)
    touch.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    expect(page.locator("article .math:not(:has(mjx-container))")).to_have_count(0)
    figure.locator("svg").evaluate("circle => circle.scrollIntoView({block: 'center', behavior: 'instant'})")
    box, scrolled = figure.locator("svg").bounding_box(), page.evaluate("scrollY")
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for kind, points in (
        ("Start", [(x, y - 80)]),
        ("Move", [(x - 60, y)]),
        ("Move", [(x, y + 80)]),
        ("End", []),
    ):
        touches = [{"x": across, "y": down} for across, down in points]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})
    expect(figure.get_by_label("Embedding", exact=True)).to_have_value("270")
    assert page.evaluate("scrollY") == scrolled


def test_each_answer_is_hprotos_and_climbs_the_tree(page, html):
    figure, data, tree = opened(page, "answers"), data_of(html, "answers"), hproto.Taxonomy.load("digits")
    depths = set()
    figure.get_by_role("radio").first.focus()
    for image in data["images"]:
        by_node = dict(zip(map(tuple, data["nodes"]), image["probabilities"], strict=True))
        probabilities = torch.tensor([[by_node[path] for path in tree.paths]])
        for step, shares in zip(figure.evaluate(AT_EVERY_STEP), data["shares"], strict=True):
            confidence, words, box, *percentages = step.split("|")
            (answer,) = hproto.hedged_answers(probabilities, tree, float(confidence))
            assert words == (" > ".join(answer).replace("_", " ") or "none")
            assert box.startswith(answer[-1].replace("_", " ") if answer else "root")
            assert list(map(float, percentages)) == pytest.approx(list(shares.values()), abs=0.051)
            depths.add(len(answer))
        page.keyboard.press("ArrowRight")  # To the next image.
    assert depths == {0, 1, 2, 3}


@pytest.mark.parametrize("name", PAGES)
def test_a_figure_moves_by_keyboard_and_prints_as_its_still_picture(page, root, name):
    figure = opened(page, name, root)
    still = page.locator("figure", has=figure).locator("img")
    expect(figure).to_be_visible()
    expect(still).to_be_hidden()
    before = shown(figure)
    figure.locator("input[type=range]").first.press("End")
    assert shown(figure) != before
    page.emulate_media(media="print")
    expect(still).to_be_visible()
    expect(figure).to_be_hidden()


@pytest.mark.parametrize("name", PAGES)
def test_a_download_has_the_still_picture_and_none_of_the_data(html, name):
    text = (html / "_sources" / "notebooks" / f"{PAGES[name]}.ipynb").read_text("utf-8")
    assert "image/png" in text and "data-live" not in text and f"(play-{name})=" not in text


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("name", PAGES)
def test_a_figures_text_can_be_read_on_a_phone(page, name, scheme):
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme=scheme)
    texts = (
        opened(page, name)
        .locator("svg text")
        .evaluate_all(
            """all => all.map((text) => ({size: 12 * text.getScreenCTM().a,
              right: text.getBoundingClientRect().right,
              grey: Number(getComputedStyle(text).fill.match(/\\d+/)[0])}))"""
        )
    )
    assert (
        min(text["size"] for text in texts) >= 9.5 and max(text["right"] for text in texts) < PHONE["width"]
    )
    assert {text["grey"] > 128 for text in texts} == {scheme == "dark"}


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("where the prototypes go", "weakening"),
        ("what pruning does", "pruning"),
        ("chapter 6", "answers"),
        ("chapter 3", "pruning"),
    ],
)
def test_the_front_page_leads_to_each_figure(page, words, name):
    page.goto("book/index.html")
    page.locator("article").get_by_role("link", name=words, exact=True).click()
    expect(page.locator("article .math:not(:has(mjx-container))")).to_have_count(0)
    expect(page.locator(f"#play-{name}")).to_be_in_viewport(ratio=0.5)
