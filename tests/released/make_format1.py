"""Writes format1.zip. Run it with the hproto of commit fb1e97a first on the path, and no other.

The archive holds made-up photos, their tree, a grid, three finished runs, their table and their predictions.
Kernels are rounded to five values before they are scored and stored, so that the archive stays small.
"""

import contextlib
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import hproto
from hproto import cli

ARCHIVE = Path(__file__).resolve().with_name("format1.zip")
COLOURS = {"red": (200, 60, 60), "amber": (200, 120, 50), "blue": (60, 80, 200), "teal": (50, 140, 170)}
TREE = "group,class\nwarm,red\nwarm,amber\ncool,blue\ncool,teal\n"
GRID = """\
- {dataset: photos, taxonomy: tree.csv, hierarchy: weak, shots: 4, epochs: 6}
- {dataset: digits, loss: ce, epochs: 6}
"""


def pull(embeddings, labels, prototypes):
    return hproto.hps_loss(embeddings, labels, prototypes)


def store(name, function=None, **given):
    common = {"epochs": 6, "device": "cpu", "precision": "float32", "out": f"study/runs/{name}"}
    experiment = hproto.Experiment(hproto.Settings.parse(given | common), function)
    experiment.train(None)
    with torch.no_grad():
        for kernel in (values for values in experiment.model.parameters() if values.ndim == 4):
            step = kernel.abs().max() / 2.49
            kernel.copy_((kernel / step).round() * step + 0.0)
    experiment.finish(experiment.measure(*experiment.evaluate()))
    hproto.predict(f"study/runs/{name}", "photos/test", "cpu").to_csv(f"{name}.csv", index=False)


with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    random = np.random.default_rng(0)
    for split, count in (("train", 5), ("test", 3)):
        for name, colour in COLOURS.items():
            (place := Path("photos", split, name)).mkdir(parents=True)
            for number in range(count):
                pixels = random.normal(random.normal(colour, 20), 30, (10, 16, 3)).clip(0, 255)
                pixels[:, :3] = random.integers(256, size=3)  # Only a central crop leaves this out.
                Image.fromarray(pixels.astype(np.uint8)).save(place / f"{number}.png")
    Path("tree.csv").write_text(TREE)
    Path("grid.yml").write_text(GRID)
    photos = {"dataset": "photos", "taxonomy": "tree.csv", "shots": 4}
    store("weak", hierarchy="weak", **photos)
    store("custom", pull, loss="custom:pull", **photos)
    store("ce", loss="ce")
    assert cli.main(["sweep", "grid.yml", "--out", "study"]) == 0
    with zipfile.ZipFile(ARCHIVE, "w", zipfile.ZIP_LZMA) as archive:
        for file in sorted(Path().rglob("*.*")):
            if file.name != ".lock":
                archive.write(file)
