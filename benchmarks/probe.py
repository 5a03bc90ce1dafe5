"""The time and memory of ``fit`` and ``predict``. The parts on real photos need the folder ``cub50``."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import torch

from benchmarks.folder_memory import CLASSES, make_folder
from benchmarks.measure import in_turn, peak_gigabytes, ratio, seconds
from hproto import Predictor
from hproto.images.datasets import load_dataset
from hproto.images.splits import draw
from hproto.probe.model import Probe

PREDICTED = 40


def copy_birds(folder: Path, each: int) -> Path:
    """This many photos of each of the 50 birds, or all that a bird has, in a folder for each."""
    birds = load_dataset("cub50")
    for sample in draw(birds.train + birds.test, each, seed=0):
        (folder / sample.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(str(sample.source), folder / sample.name)
    return folder


def timed(cache: Path, *words: str | Path) -> float:
    """The seconds of a module that is run as a command, with this cache."""
    command = [sys.executable, "-m", *words]
    environment = os.environ | {"HPROTO_CACHE": str(cache)}
    return seconds(partial(subprocess.run, command, env=environment, check=True, capture_output=True))


def first_fit(options: argparse.Namespace, scratch: Path) -> None:
    """A first fit of about 2,000 photos against the short script, once each, since they take minutes."""
    photos = copy_birds(scratch / "photos", 40)
    script = timed(scratch / "cache", "benchmarks.short_script", photos)
    fit = timed(scratch / "cache", "hproto", "fit", photos, "--out", scratch / "model")
    views = Predictor(scratch / "model").record["features"]["views"]
    print(f"a first fit of {len(list(photos.glob('*/*'))):,} photos in {len(views)} views: {fit:.0f} s")
    print(f"the short script: {script:.0f} s, so fit takes {fit / script:.2f}× its time")


def _predicting(model: Path, files: list[Path], rounds: int) -> None:
    predictor = Predictor(model, "cpu")
    assert isinstance(predictor.model, Probe)
    body, passes = predictor.model.body, len(predictor.model.choice.views)

    @torch.no_grad()
    def bare() -> None:
        for batch in torch.randn(len(files), 3, 224, 224).split(8):
            body(batch)

    rivals = {"predict": partial(seconds, partial(predictor.predict, files)), "bare": partial(seconds, bare)}
    times = in_turn(rivals, rounds)
    print(
        f"predict, views {passes}: {median(times['predict']) / len(files):.3f} s a photo, "
        f"{ratio(times['predict'], times['bare'])} one pass of the bare network"
    )


def probe(options: argparse.Namespace, scratch: Path) -> None:
    """A repeated fit of 150 photos, and a loaded model's ``predict`` with the chosen views and with one."""
    photos = copy_birds(scratch / "photos", 3)
    fit = partial(timed, scratch / "cache", "hproto", "fit", photos, "--out", scratch / "model")
    first, *again = (fit() for _ in range(1 + options.rounds))
    print(f"150 photos: {first:.1f} s, again {median(again):.1f} s ({min(again):.1f} to {max(again):.1f})")
    files = sorted(photos.glob("*/*"))[:PREDICTED]
    _predicting(scratch / "model", files, options.rounds)
    fit("-p", "features", "last")
    _predicting(scratch / "model", files, options.rounds)


def many_photos(options: argparse.Namespace, scratch: Path) -> None:
    """A first fit's time and peak memory at two sizes. The inputs are small, the features as wide as ever."""
    for count in (2_000, 20_000):
        make_folder(photos := scratch / f"photos-{count}", count // CLASSES)
        program = f"import hproto; hproto.fit({str(photos)!r}, {str(scratch / str(count))!r}, image_size=32)"
        with patch.dict(os.environ, HPROTO_CACHE=str(scratch / f"cache-{count}")):
            started = time.perf_counter()
            peak = peak_gigabytes(program)
        print(
            f"a fit of {count:,} photos: {time.perf_counter() - started:.0f} s, peak {peak:.2f} GB",
            flush=True,
        )
