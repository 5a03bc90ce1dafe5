"""Writes probes.zip. Run it with the hproto of commit 01e04d1 first on the path, and no other.

The archive holds made-up photos, a probe for each head, an ensemble, and their predictions. The probes stand
on timm's smallest test network. Kernels are rounded to three values, so that the archive stays small.
"""

import contextlib
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import hproto
from hproto.experiment.models import build_model

ARCHIVE = Path(__file__).resolve().with_name("probes.zip")
COLOURS = {"red": (200, 60, 60), "amber": (200, 120, 50), "blue": (60, 80, 200), "teal": (50, 140, 170)}
TREE = "group,class\nwarm,red\nwarm,amber\ncool,blue\ncool,teal\n"


@torch.no_grad()
def coarsen(model):
    for kernel in (values for values in model.parameters() if values.ndim > 1):
        step = kernel.abs().max()
        kernel.copy_((kernel / step / 1.3).round() * step + 0.0)


def store(name, **given):
    common = {"dataset": "photos", "taxonomy": "tree.csv", "device": "cpu", "precision": "float32"}
    run = hproto.Experiment(hproto.Settings.parse(common | given | {"out": f"runs/{name}"}))
    run.model = build_model(run.settings, run.plan.recipe, run.plan.tree, run.prototypes, pretrained=False)
    if run.settings.frozen:
        coarsen(run.model.body)
    run.train(None)
    if not run.settings.frozen:
        coarsen(run.model)
    run.finish(run.measure(*run.evaluate()))
    table = hproto.predict(f"runs/{name}", ["photos/test", "other"], "cpu", confidence=0.7, top=2)
    table.to_csv(f"{name}.csv", index=False)


with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    random = np.random.default_rng(0)
    for split, count in (("train", 6), ("test", 3)):
        for name, colour in COLOURS.items():
            (place := Path("photos", split, name)).mkdir(parents=True)
            for number in range(count):
                pixels = random.normal(random.normal(colour, 20), 30, (10, 16, 3)).clip(0, 255)
                Image.fromarray(pixels.astype(np.uint8)).save(place / f"{number}.png")
    Path("other").mkdir()
    Image.new("RGB", (16, 10), "lime").save("other/lime.png")
    Path("tree.csv").write_text(TREE)
    for head in ("ridge", "logistic", "means"):
        store(head, recipe="probe", loss=head, backbone="test_vit.r160_in1k", image_size=32)
    store("ensemble", recipe="ensemble", hierarchy="frame", epochs=4)
    with zipfile.ZipFile(ARCHIVE, "w", zipfile.ZIP_LZMA) as archive:
        for file in sorted(Path().rglob("*.*")):
            archive.write(file)
