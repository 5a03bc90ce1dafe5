"""The command that repeats a stored run."""

import shlex

from hproto.results.rows import Row
from hproto.settings import DEFINING, Settings

ALWAYS_GIVEN = ("dataset", "recipe", "loss", "hierarchy", "shots", "seed")


def repeat_command(run: Row) -> str:
    """papermill's command for a row, at its precision and threads. It leaves out the usual settings."""
    given = {name: run[name] for name in ALWAYS_GIVEN if run[name] is not None}
    # One setting can change another's default, as features changes that of crop.
    while unusual := _unusual(run, Settings.parse(given)):
        given |= unusual
    if run["precision"] in ("float32", "bfloat16"):  # A resumed run may have had both.
        given["precision"] = run["precision"]
    given["threads"] = int(run["threads"])
    words = [word for name, value in given.items() for word in ("-p", name, str(value))]
    return shlex.join(["papermill", "notebooks/experiment.ipynb", "out.ipynb", *words])


def _unusual(run: Row, settings: Settings) -> Row:
    return {name: run[name] for name in DEFINING if run[name] not in (None, getattr(settings, name))}
