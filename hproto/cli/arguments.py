"""What the commands share."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

from hproto._support.files import check_writable
from hproto.experiment.folder import RECORD, RUN_FILES, whole_run

LEVELS_HELP = "a table's columns, coarse to fine, such as 'order > family > species'"

# From a command's name, function, summary and further help to the function that adds its arguments.
AddCommand = Callable[[str, Callable[..., int], str, str], Callable[..., object]]


def say(message: object) -> None:
    """One line on standard error, above the progress bar if there is one."""
    tqdm.write(f"hproto: {' '.join(str(message).splitlines())}", file=sys.stderr)


def path(text: str) -> Path:
    """An argument that names a file or a folder."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib's raises on a name such as ~draft.csv)


def check_inputs(run: Path, images: list[str]) -> None:
    """Refuse a run or images that are not there."""
    if not (whole_run(run) / RECORD).exists():
        raise ValueError(f"{run} is not a finished run: it has no {RECORD}")
    if missing := [name for name in images if not path(name).exists()]:
        raise ValueError(f"there is no image or folder {', '.join(missing)}")


def check_out(out: Path, run: Path, *suffixes: str) -> None:
    """Refuse a file of another kind, one of the run's own, or one that cannot be written."""
    if out.suffix.lower() not in suffixes:
        raise ValueError(f"--out is {out}; give a file whose name ends in {' or '.join(suffixes)}")
    if out.name in RUN_FILES and out.resolve().parent == run.resolve():
        raise ValueError(f"--out would overwrite the model's own {out.name}; give another name")
    check_writable(out)
