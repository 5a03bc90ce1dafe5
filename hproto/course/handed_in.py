"""What students hand in: which files there are, whose they are, and the code in them."""

import json
import re
import warnings
from pathlib import Path

import jupytext

LITTER = ("__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini")
TEXT_CELL = re.compile(r"^# ?%%.*\[(?:markdown|md|raw)\].*", re.MULTILINE)


def _is_searched(entry: Path) -> bool:
    """Whether this is a folder, and neither a link nor a Python environment."""
    environment = (entry / "pyvenv.cfg").exists() or (entry / "conda-meta").exists()
    return entry.is_dir() and not entry.is_symlink() and not environment


def find_files(folder: Path) -> list[Path]:
    """The files at any depth, and the folders that are empty or not searched. Hidden ones are left out."""
    found = []
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or entry.name in LITTER:
            continue
        try:
            inside = find_files(entry) if _is_searched(entry) else []
        except PermissionError:
            inside = []
        found += inside or [entry]
    return found


def is_notebook(file: Path) -> bool:
    """Whether this is a file of a kind that is marked."""
    return file.suffix.lower() in (".ipynb", ".py") and file.is_file()


def student_of(file: Path, folder: Path) -> str:
    """The name of the file's folder directly under ``folder``, or else its own without the ending."""
    top = folder / file.relative_to(folder).parts[0]
    return top.name if top.is_dir() else top.stem


def code_cells(file: Path) -> dict[int, str]:
    """The code by cell number, from 1. Stored outputs, tags and the kernel's name are not read.

    Raises:
        ValueError: If the file cannot be read as a notebook.
    """
    try:
        if file.suffix.lower() == ".py":
            # Python runs an answer that is typed under a text cell's comments, so those cells count as code.
            text = TEXT_CELL.sub("# %%", file.read_text("utf-8-sig", errors="replace"))
            with warnings.catch_warnings(action="ignore"):
                notebook = jupytext.reads(text, "py")
        else:
            notebook = json.loads(file.read_bytes())
        cells = enumerate(notebook["cells"], 1)
        return {number: "".join(cell["source"]) for number, cell in cells if cell["cell_type"] == "code"}
    except Exception as error:  # A damaged header raises whatever YAML, jupytext or nbformat choose.
        raise ValueError("it cannot be read as a notebook") from error
