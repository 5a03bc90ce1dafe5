"""What the commands share."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

LEVELS_HELP = "a table's columns, coarse to fine, such as 'order > family > species'"

# From a command's name, function, summary and further help to the function that adds its arguments.
AddCommand = Callable[[str, Callable[..., int], str, str], Callable[..., object]]


def say(message: object) -> None:
    """One line on standard error, above the progress bar if there is one."""
    tqdm.write(f"hproto: {' '.join(str(message).splitlines())}", file=sys.stderr)


def path(text: str) -> Path:
    """An argument that names a file or a folder."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib's raises on a name such as ~draft.csv)
