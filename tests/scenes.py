"""Small distinct pictures, written wherever a test needs them."""

from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

NOISE = np.random.default_rng(0)


def save(picture, file):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    picture.save(file)


def write(*files):
    """Write a new smooth picture to each file."""
    for file in files:
        save(Image.fromarray(NOISE.integers(256, size=(6, 8, 3), dtype=np.uint8)).resize((64, 48)), file)


def fill(folder, counts):
    """Write so many pictures into each of these folders under ``folder``."""
    for name, count in counts.items():
        write(*(Path(folder, name, f"{number}.png") for number in range(count)))


def counts(samples):
    return dict(Counter(sample.name for sample in samples))
