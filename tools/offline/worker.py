"""One run of an unpacked pack: ``python -m tools.offline.worker PACK_FOLDER RUN_ID OUT DEVICE THREADS``."""

import os
import sys
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

from hproto import Experiment
from hproto.images.splits import fingerprint
from tools.offline.packs import read_pack


def train(folder: str, run_id: str, out: str, device: str, threads: str) -> None:
    """Train, from the last checkpoint if there is one, and store the run in ``out``."""
    packed = read_pack(Path(folder))[run_id]
    settings = replace(packed.run.settings, out=out, device=device, threads=int(threads))
    experiment = Experiment(settings, sources=packed.sources())
    if (experiment.plan.run_id, fingerprint(experiment.plan.drawn)) != (run_id, packed.draw_id):
        raise ValueError("its loss or draw differs from the packed one; use the same code on both machines")
    experiment.train(partial(print, flush=True))
    experiment.finish(experiment.measure(*experiment.evaluate()))


def _end_with_parent() -> None:
    """Standard input is a pipe that nobody writes to. It ends when the parent does, even by kill -9."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    train(*sys.argv[1:])
