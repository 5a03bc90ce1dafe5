"""What the tests of sweeps share: a small study on photos, and ways to drive and watch the command.

Test modules both import it and load it as a plugin, for its fixtures: PYTEST_DONT_REWRITE.
"""

import csv
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir, contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from filelock import FileLock
from PIL import Image

from hproto.cli import main

PATIENCE = 600
COLOURS = {"=1+1": (200, 40, 40), "<b>": (170, 90, 40), "007": (40, 40, 200), "é, $x$": (40, 110, 170)}
TREE = 'group,class\nwarm,=1+1\nwarm,<b>\ncold,007\ncold,"é, $x$"\n'
GRID = "dataset: photos\ntaxonomy: tree.csv\nshots: 4\nepochs: 12\nseed: [0, 1]\ndevice: cpu\nthreads: 1\n"
SWEEP = ("sweep", "grid.yml", "--out", "out")


def write_study(folder=Path()):
    """Noisy squares of four colours, their tree, and a grid of two runs."""
    random = np.random.default_rng(0)
    for part in ("train", "test"):
        for name, colour in COLOURS.items():
            (place := folder / "photos" / part / name).mkdir(parents=True)
            for number in range(5):
                pixels = random.normal(random.normal(colour, 30), 30, (8, 8, 3)).clip(0, 255)
                Image.fromarray(pixels.astype(np.uint8)).save(place / f"{number}.png")
    (folder / "tree.csv").write_text(TREE, encoding="utf-8")
    (folder / "grid.yml").write_text(GRID)


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory, request):
    """The study's folder after one sweep by two jobs on a cold cache. Parallel test workers share it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if hasattr(request.config, "workerinput") else base) / "unbroken"
    folder.mkdir(exist_ok=True)
    with FileLock(folder / ".lock"), chdir(folder), pytest.MonkeyPatch.context() as patch:
        if not (folder / "grid.yml").exists():
            patch.setenv("HPROTO_CACHE", str(folder / "cache"))
            write_study()
            assert main([*SWEEP, "--jobs", "2"]) == 0
    return folder


@pytest.fixture
def finished(unbroken):
    """A copy of the swept study in the working folder. Gives its two run folders."""
    shutil.copytree(unbroken, Path(), dirs_exist_ok=True)
    return sorted(Path("out/runs").iterdir())


@pytest.fixture
def command(capsys):
    """Run hproto in this process, and give its status, output and errors."""

    def run(*words):
        capsys.readouterr()
        return main([str(word) for word in words]), *capsys.readouterr()

    return run


def table(folder="out"):
    """The rows of a results table as text, but for the one column that is a timing."""
    with Path(folder, "results.csv").open(encoding="utf-8") as file:
        return [row | {"seconds": None} for row in csv.DictReader(file)]


def until(found):
    """Wait for a function to give something true, and return that."""
    deadline = time.monotonic() + PATIENCE
    while not (value := found()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def kernels(parent):
    """The live kernels that a process started."""
    found = []
    for child in parent.children():
        with suppress(psutil.Error):
            found += [child] * any(word.endswith("kernel.json") for word in child.cmdline())
    return found


@contextmanager
def started(module, *words, **options):
    """``python -m module`` in a process that ends with the block."""
    with psutil.Popen([sys.executable, "-m", module, *words], text=True, **options) as process:
        try:
            yield process
        finally:
            if alive(process):
                process.kill()


def sweeping(*more):
    """The study's sweep in a process of its own, as a terminal would start it."""
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job ignores it.
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return started("hproto", *SWEEP, *more, start_new_session=True, preexec_fn=heed_ctrl_c, **pipes)
