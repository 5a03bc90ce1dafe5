"""The probe's time and memory, on made-up photos."""

import argparse
import os
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks.folder_memory import CLASSES, make_folder
from benchmarks.measure import peak_gigabytes, seconds
from hproto import Experiment, Settings

ROUNDS = 5
# Small inputs keep this short. The features are as wide as ever, and only one batch of images is in memory.
PROBE = {"recipe": "probe", "shots": "all", "image_size": 32, "device": "cpu"}


def fitting(scratch: Path) -> None:
    """The whole of ``train`` for 810 photos in 81 classes, once the network is loaded and features cached."""
    make_folder(scratch / "photos", 12, classes=81)
    settings, times = Settings.parse(PROBE | {"dataset": scratch / "photos", "out": scratch / "run"}), []
    for _ in range(1 + ROUNDS):
        experiment = Experiment(settings)
        experiment.model.eval()
        times.append(seconds(partial(experiment.train, None)))
    cached = times[1:]
    print(
        f"fitting {len(experiment.plan.drawn)} photos from the cache: {median(cached):.2f} s "
        f"({min(cached):.2f} to {max(cached):.2f})"
    )


def memory(scratch: Path, photos: int) -> None:
    """The peak of a whole run on this many training photos, in a new process with an empty cache."""
    make_folder(scratch / "photos", photos // CLASSES * 5 // 4)
    given = PROBE | {"dataset": str(scratch / "photos"), "out": str(scratch / "run")}
    program = f"import hproto; assert hproto.run(**{given}, progress=None)['data']['drawn'] == {photos}"
    print(f"a probe on {photos:,} photos: peak {peak_gigabytes(program):.2f} GB", flush=True)


def probe(options: argparse.Namespace, scratch: Path) -> None:
    """The time to fit from cached features, and the memory at two sizes, each with a cache of its own."""
    for number, part in enumerate((fitting, partial(memory, photos=2_000), partial(memory, photos=20_000))):
        with patch.dict(os.environ, HPROTO_CACHE=str(scratch / f"cache-{number}")):
            part(scratch / str(number))
