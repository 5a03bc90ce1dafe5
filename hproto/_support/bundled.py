"""The notebooks and stored studies that hproto reads, in a checkout or in an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


def notebook_source(name: str) -> Path:
    """The jupytext source ``notebooks/NAME.py``: the copy that a wheel carries, or else the checkout's."""
    carried = PACKAGE / "notebooks"
    source = (carried if carried.is_dir() else PACKAGE.parent / "notebooks") / f"{name}.py"
    if not source.is_file():
        raise FileNotFoundError(f"this installation of hproto lacks the notebook {source}")
    return source


def stored_studies() -> Path:
    """The folder of the book's grids and results: the copy that a wheel carries, or else the checkout's."""
    carried = PACKAGE / "stored_studies"
    return carried if carried.is_dir() else PACKAGE.parent / "book" / "results"
