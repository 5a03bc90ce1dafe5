"""``hproto report``: a sweep's results as a small Jupyter Book, and its tables as LaTeX and CSV."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import jupytext
import yaml

from hproto._support.bundled import notebook_source
from hproto.cli.sweep_report.downloads import EXPORTS
from hproto.results import add_rows, folder_rows, read_rows, table_rows
from hproto.summaries import Section, sections

REPORT = "report"
JUPYTER_BOOK = "from jupyter_book.cli.main import main; main()"
LINES_OF_LOG_SHOWN = 12
CONFIG = {
    "title": "Sweep report",
    "author": "hproto",
    "execute": {"execute_notebooks": "force", "timeout": -1, "stderr_output": "remove"},
    "sphinx": {
        "recursive_update": True,
        "config": {
            # The whole list, since Jupyter Book's own has sphinx_thebe, which leaves a script error.
            "extensions": ["myst_nb", "jupyter_book", "sphinx_external_toc", "sphinx_book_theme"],
            "nb_custom_formats": {".py": ["jupytext.reads", {"fmt": "py:percent"}]},
            "nb_execution_raise_on_error": True,
            "nb_execution_show_tb": True,
            "numfig_format": {"figure": "Figure %s"},  # "Fig." is kept for the paper's own.
            "html_copy_source": False,
            "html_show_copyright": False,
            # With the theme's default, the page has two search boxes and a dead sidebar button.
            "html_theme_options": {"navbar_persistent": [], "use_download_button": False},
        },
    },
}


def _write_notebook(file: Path, tables: list[Section]) -> None:
    """Copy the report notebook, without its heading on the paper if no table has a cell of the paper's."""
    notebook = jupytext.read(notebook_source("report"))
    if not any(section.paper for section in tables):
        notebook.cells = [
            cell for cell in notebook.cells if "beside-paper" not in cell.metadata.get("tags", ())
        ]
    jupytext.write(notebook, file, fmt="py:percent")


def _render(book: Path) -> Path:
    """Run the report notebook on the table in ``book``, and return the folder of HTML."""
    # Jupyter Book adds the styles and scripts in _static to the page.
    shutil.copytree(Path(__file__).with_name("static"), book / "_static")
    (book / "_config.yml").write_text(yaml.safe_dump(CONFIG), encoding="utf-8")
    (book / "_toc.yml").write_text("format: jb-book\nroot: index\n", encoding="utf-8")
    # A kernel named python3 that the user installed elsewhere may lack hproto.
    environment = os.environ | {"JUPYTER_PREFER_ENV_PATH": "1"}
    environment.pop("MPLBACKEND", None)  # Any backend but the kernel's own would show no figure.
    command = [sys.executable, "-c", JUPYTER_BOOK, "build", "."]
    built = subprocess.run(
        command, cwd=book, env=environment, capture_output=True, text=True, errors="replace"
    )
    if built.returncode:
        log = (built.stdout + built.stderr).splitlines()[-LINES_OF_LOG_SHOWN:]
        raise ChildProcessError("\n".join(["jupyter-book could not build the report:", *log]))
    return book / "_build" / "html"


def build_report(folder: Path) -> Path:
    """Render a sweep, finished or not, under ``folder/report``, and return the path of its ``index.html``.

    It covers the table and the finished runs that the table lacks. An earlier report stays as it is unless
    the new one builds.

    Raises:
        ValueError: If there is no such folder, or its table cannot be read.
        OSError: If the report cannot be built or written.
    """
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder; give the one that was passed to hproto sweep as --out")
    rows = [*table_rows(folder), *folder_rows(folder)]
    target = folder / REPORT
    with TemporaryDirectory(prefix="hproto-report-") as temporary:
        # The page and the exports come from one copy of the table, since the sweep may still be adding to it.
        book = Path(temporary)
        add_rows(book, rows)
        tables = sections(read_rows(book))
        _write_notebook(book / "index.py", tables)
        pages = _render(book)
        for name, export in EXPORTS.items():
            (pages / name).write_text(export(tables), encoding="utf-8")
        shutil.rmtree(target / "_images", ignore_errors=True)
        shutil.copytree(pages, target, dirs_exist_ok=True)
    return target / "index.html"
