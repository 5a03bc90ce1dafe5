"""Peak memory against the size of a folder: ``python -m benchmarks.folder_memory``. Linux only.

Two folders of 100 classes give the same size of draw, 10 per class. One holds 1,200 photos and one 50,000.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measure import peak_gigabytes

CLASSES, WIDTH, HEIGHT = 100, 128, 96


def make_folder(folder: Path, a_class: int, classes: int = CLASSES) -> None:
    """Write distinct JPEG photos: each is another window onto one large blurred picture."""
    noise = np.random.default_rng(0).integers(256, size=(100, 100, 3), dtype=np.uint8)
    picture = Image.fromarray(noise).resize((1200, 1200), Image.Resampling.BICUBIC)
    for label in range(classes):
        (folder / str(label)).mkdir(parents=True)
        for number in range(a_class):
            left, top = 10 * label, 2 * number
            picture.crop((left, top, left + WIDTH, top + HEIGHT)).save(folder / str(label) / f"{number}.jpg")


def main() -> None:
    """Print the peak of a one-epoch run on each folder, in a process of its own and with an empty cache."""
    for a_class in (12, 500):
        with tempfile.TemporaryDirectory() as scratch:
            folder, os.environ["HPROTO_CACHE"] = Path(scratch, "photos"), f"{scratch}/cache"
            make_folder(folder, a_class)
            settings = {"dataset": str(folder), "out": f"{scratch}/run", "hierarchy": "uniform", "epochs": 1}
            peak = peak_gigabytes(
                f"import hproto\ndata = hproto.run(**{settings}, shots=10, device='cpu')['data']\n"
                f"assert (data['drawn'], data['evaluated']) == {(CLASSES * 10, CLASSES * (a_class // 5))}"
            )
        print(f"{CLASSES * a_class:,} photos: {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
