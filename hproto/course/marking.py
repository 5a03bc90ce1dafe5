"""``hproto mark``: the self-checks' verdicts on a folder of handed-in notebooks, as a table."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from textwrap import shorten
from typing import Any

import pandas as pd

from hproto._support.files import atomic
from hproto._support.spreadsheets import to_csv
from hproto.course import CHECKS
from hproto.course.checking import Mistake
from hproto.course.student_process import Stopped, StudentProcess, student_process

COLUMNS = ["notebook", "correct", *CHECKS, "problems", "feedback"]
LONGEST_FEEDBACK = 400
LONGEST_LIMIT = 86_400


def _code_cells(file: Path) -> dict[int, str]:
    """The code by cell number, from 1. Stored outputs, tags and the kernel's name are not read."""
    cells = enumerate(json.loads(file.read_bytes())["cells"], 1)
    return {number: "".join(cell["source"]) for number, cell in cells if cell["cell_type"] == "code"}


def _mistake(process: StudentProcess, name: str) -> str | None:
    try:
        CHECKS[name](partial(process.call, name))
    except Mistake as mistake:
        return str(mistake)
    except Stopped:
        raise
    except Exception as error:  # No result, however odd, may stop the marking.
        return f"cannot be checked: {type(error).__name__}: {error}"
    return None


def mark_notebook(file: Path, seconds: float) -> dict[str, Any]:
    """Run a notebook's cells, going on past errors, and check the last definition of each answer.

    An answer is checked as soon as it is defined, so it keeps its mark if a later cell never ends.
    """
    try:
        cells = _code_cells(file)
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return {"correct": 0, "problems": "it cannot be read as a notebook"}
    mistakes: dict[str, str | None] = {}
    problems = []
    with student_process(seconds) as process:
        try:
            for number, source in cells.items():
                place = f"cell {number}"
                failure, defined = process.run_cell(number, source)
                problems += [f"{place} raised {failure}"] if failure else []
                for name in defined:
                    place, mistakes[name] = name, "did not finish."
                    mistakes[name] = _mistake(process, name)
            # An answer may call a helper that a later cell defines.
            for place in [name for name, mistake in mistakes.items() if mistake]:
                mistakes[place] = _mistake(process, place)
        except Stopped as stop:
            problems.append(f"{stop} in {place}")
    marks = {name: int(mistake is None) for name, mistake in mistakes.items()}
    feedback = [shorten(f"{name} {text}", LONGEST_FEEDBACK) for name, text in mistakes.items() if text]
    return marks | {
        "correct": sum(marks.values()),
        "problems": "; ".join(problems),
        "feedback": " | ".join(feedback),
    }


def mark_folder(folder: Path, out: Path, seconds: float, progress: Callable[[str], object] = print) -> None:
    """Mark each notebook under ``folder`` into the CSV file ``out``. **This runs the students' code.**

    The file is written again after each notebook, so an interruption keeps the rows so far.

    Raises:
        ValueError: If the folder holds no notebook, or ``out`` or ``seconds`` cannot be used.
    """
    if not 0 < seconds <= LONGEST_LIMIT:
        raise ValueError(
            f"the time limit is {seconds:g}; give more than 0 and at most {LONGEST_LIMIT} seconds"
        )
    if out.is_dir() or out.suffix.lower() != ".csv":
        raise ValueError(f"--out is {out}; give a file whose name ends in .csv")
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder; give the one that holds the notebooks")
    names = sorted(file.relative_to(folder) for file in folder.rglob("*") if file.suffix.lower() == ".ipynb")
    # Hidden folders hold Jupyter's checkpoints and students' environments.
    names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    if not names:
        raise ValueError(f"{folder} holds no .ipynb file; unpack any archives first")
    rows = []
    for name in names:
        row = {"notebook": name.as_posix()} | mark_notebook(folder / name, seconds)
        rows.append([row.get(column) for column in COLUMNS])
        text = to_csv(pd.DataFrame(rows, columns=COLUMNS, dtype=object))
        with atomic(out) as temporary:  # Excel needs the byte-order mark to show accents in names.
            temporary.write_bytes(text.encode("utf-8-sig", errors="backslashreplace"))
        progress("; ".join(filter(None, [f"{name}: {row['correct']} correct", row["problems"]])))
