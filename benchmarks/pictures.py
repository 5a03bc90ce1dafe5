"""Made-up images in CIFAR-100's shape and tree, for a machine that cannot download the real ones."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from hproto import Taxonomy


def made_up_cifar(folder: Path, classes: int, shots: int) -> dict[str, Any]:
    """Write ``shots`` training images and one test image per class, and return the settings that use them."""
    random, names = np.random.default_rng(0), Taxonomy.load("cifar100").classes
    for name in names[:: len(names) // classes][:classes]:
        for part, count in (("train", shots), ("test", 1)):
            (place := folder / part / name).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                patches = random.integers(40, 216, (4, 4, 3)).repeat(8, axis=0).repeat(8, axis=1)
                pixels = patches + random.integers(-40, 41, patches.shape)
                Image.fromarray(pixels.astype(np.uint8)).save(place / f"{number}.png")
    return {"dataset": str(folder), "taxonomy": "cifar100", "shots": shots, "mirror": True, "crop": True}
