"""The picture of the review page, from drawn fruit: ``python -m tools.review_picture``.

It runs ``hproto fit`` and ``hproto review`` with the default network, and needs Playwright and Chromium.
"""

import shutil
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw
from playwright.sync_api import sync_playwright

import hproto
from hproto.photos.review import review

PICTURE = Path(__file__).parents[1] / "book" / "pictures" / "review.png"
# Each fruit's colour, and its width over its height.
FRUIT = {
    "Apple/Red apple": ((200, 45, 45), 1.05),
    "Apple/Green apple": ((125, 185, 60), 1.05),
    "Citrus/Orange": ((240, 145, 30), 1.0),
    "Citrus/Lemon": ((240, 215, 60), 1.4),
}
PLUM = ((95, 50, 130), 0.75)


def draw_fruit(file: Path, colour: tuple[int, ...], stretch: float, random: np.random.Generator) -> None:
    """One fruit with a stalk and a leaf, on a table, at a random place and angle."""
    wall, table = (tuple(random.integers(low, low + 35, 3).tolist()) for low in (215, 165))
    picture = Image.new("RGB", (448, 448), wall)
    ImageDraw.Draw(picture).rectangle((0, int(random.integers(220, 330)), 448, 448), table)
    fruit = Image.new("RGBA", picture.size)
    pen = ImageDraw.Draw(fruit)
    height = random.uniform(85, 125)
    width = height * stretch
    top = 224 - height
    shade = tuple((colour + random.integers(-14, 15, 3)).tolist())
    pen.ellipse((224 - width, top, 224 + width, 224 + height), shade)
    pen.ellipse((224 - width / 2, top + 40, 250 - width / 2, top + 76), (255, 250, 235))
    pen.line((224, top + 12, 232, top - 34), (90, 60, 30), 9)
    pen.ellipse((232, top - 38, 296, top - 10), (50, 125, 55))
    fruit = fruit.rotate(random.uniform(-40, 40), translate=tuple(random.integers(-40, 40, 2).tolist()))
    picture.paste(fruit, mask=fruit)
    file.parent.mkdir(parents=True, exist_ok=True)
    picture.reduce(2).save(file)


def make_page(folder: Path) -> Path:
    """Draw labelled and new fruit, with one apple misfiled, and return their review page."""
    random = np.random.default_rng(0)
    for name, fruit in FRUIT.items():
        for number in range(8):
            draw_fruit(folder / "fruit" / name / f"{number}.png", *fruit, random)
    draw_fruit(folder / "fruit" / "Apple/Red apple" / "8.png", *FRUIT["Apple/Green apple"], random)
    new = [*FRUIT.values()] * 4 + [FRUIT["Citrus/Orange"]] * 10 + [PLUM] * 6
    for number, fruit in enumerate(new):
        draw_fruit(folder / "new" / f"IMG_{number:04}.png", *fruit, random)
    hproto.fit(folder / "fruit", folder / "model", features="last")
    review(folder / "model", folder / "review.html", [str(folder / "new")])
    return folder / "review.html"


def main() -> None:
    """Photograph the screen of oranges, with one of them selected."""
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 650})
        page.goto(make_page(Path(scratch)).as_uri())
        page.get_by_role("button", name="Photos to sort").click()
        titles = page.locator("#jump option").all_inner_texts()
        page.locator("#jump").select_option(next(title for title in titles if "Orange" in title))
        page.locator(".photo").last.click()
        Image.open(BytesIO(page.screenshot())).convert("RGB").quantize(256).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
