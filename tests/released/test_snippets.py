"""The Python in the README and the book's prose pages runs as printed."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from photos import write_network
from PIL import Image

from hproto.cli import main
from hproto.images.datasets import DATASETS, load_dataset
from hproto.recipes import RECIPES

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "book").rglob("*.md"))]
SNIPPETS = {
    f"{page.stem}-{number}": code
    for page in filter(Path.exists, PAGES)
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
}


def write_what_the_pages_assume():
    """A sweep, a taxonomy, prototypes, and three classes of noise that stand in for CIFAR-100."""
    shutil.unpack_archive(ROOT / "tests" / "released" / "format1.zip")
    shutil.copytree("study", "DIR")
    Path("prototypes.csv").write_text("name,x0,x1\nred,1,0\nblue,0,1\n")
    random = np.random.default_rng(0)
    for split in ("train", "test"):
        for name in ("apple", "pear", "bus"):
            (place := Path("noise", split, name)).mkdir(parents=True)
            for number in range(10):
                Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(
                    place / f"{number}.png"
                )


def write_a_model(monkeypatch, exported):
    """What the page on fitting assumes, with a tiny network in place of the default."""
    monkeypatch.setitem(RECIPES["probe"].defaults, "backbone", write_network("network"))
    pd.read_csv("tree.csv").to_excel("tree.xlsx", index=False)
    shutil.copytree("photos/test", "new_photos")
    Image.open("photos/test/red/0.png").save("photo.jpg")
    if exported:
        assert (
            main(["fit", "photos", "--out", "model"]) == main(["export", "model", "--out", "model.onnx"]) == 0
        )


def test_the_snippets_are_found():
    assert {"api-0", "parameters-0", "extending-0", "reports-0"} <= set(SNIPPETS)


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_runs(name, monkeypatch):
    code = compile(SNIPPETS[name], name, "exec")
    if "SLURMCluster" in SNIPPETS[name]:
        pytest.skip("needs a Slurm cluster; only its syntax is checked")
    write_what_the_pages_assume()
    if name.startswith("fit-"):
        write_a_model(monkeypatch, exported="onnx" in SNIPPETS[name])
    stand_in = replace(DATASETS["cifar100"], read=lambda remember: load_dataset("noise"))
    monkeypatch.setitem(DATASETS, "cifar100", stand_in)
    variables = {"class_names": ["blue", "red"]}
    with plt.rc_context():
        exec(code, variables)
    plt.close("all")
    assert variables.keys() - {"class_names", "__builtins__"}
