"""A small folder of generated photos, and its taxonomy, as a user would bring them."""

import numpy as np
from PIL import Image

COLOURS = {
    ("warm", "red"): (220, 40, 40),
    ("warm", "=amber"): (230, 170, 30),
    ("cool", "007"): (40, 60, 220),
    ("cool", "<b>teal"): (30, 170, 160),
}


def write_photos(folder, train=6, test=4):
    """Write ``photos/`` and ``tree.csv``: noisy colours that any network can tell apart."""
    random = np.random.default_rng(0)
    for (_, name), colour in COLOURS.items():
        for split, count in (("train", train), ("test", test)):
            (folder / "photos" / split / name).mkdir(parents=True)
            for number in range(count):
                pixels = random.normal(colour, 40, (random.integers(60, 90), 80, 3)).clip(0, 255)
                Image.fromarray(pixels.astype(np.uint8)).save(
                    folder / "photos" / split / name / f"{number}.jpg"
                )
    (folder / "tree.csv").write_text("group,class\n" + "".join(f"{tone},{name}\n" for tone, name in COLOURS))
    return {"dataset": folder / "photos", "taxonomy": folder / "tree.csv"}
