"""A Sphinx extension that executes the notebooks side by side, with options that MyST-NB does not offer."""

import os
from tempfile import TemporaryDirectory
from typing import Any

from jupyter_cache.executors.utils import single_nb_execution
from myst_nb.core.execute import direct
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from traitlets.config import Config

MOST_KERNELS = 3
# These keep no state while pages are read, but do not say so, and Sphinx would then read one page at a time.
STATELESS = ("sphinx-mathjax-offline", "sphinx_jupyterbook_latex", "sphinx_multitoc_numbering")


def execute(*arguments: Any, **options: Any) -> Any:
    """Run one notebook, and join the pieces of what each cell prints.

    MyST-NB's own ``nb_merge_streams`` leaves the later pieces twice in the downloaded notebook.
    """
    # Kernels that start together race for TCP ports, but not for socket files.
    with TemporaryDirectory() as sockets:
        config = Config(KernelManager={"transport": "ipc", "ip": f"{sockets}/ipc"})
        return single_nb_execution(*arguments, **options, config=config, coalesce_streams=True)


def spread_notebooks(app: Sphinx, env: BuildEnvironment, pages: list[str]) -> None:
    """Sphinx gives each process a run of consecutive pages, so spread the notebooks evenly among the rest."""
    notebooks = [page for page in pages if str(env.doc2path(page)).endswith(".py")]
    kinds = (notebooks, [page for page in pages if page not in notebooks])
    pages.sort(key={page: place / len(kind) for kind in kinds for place, page in enumerate(kind)}.__getitem__)


def setup(app: Sphinx) -> dict[str, bool]:
    """Kernels get one thread unless ``$OMP_NUM_THREADS`` is set.

    The chapters' tensors are small, and on a busy machine several threads spend most of their time waiting
    for each other.
    """
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    app.parallel = min(MOST_KERNELS, os.cpu_count() or 1)  # Jupyter Book's command has no flag for this.
    for name in STATELESS:
        app.extensions[name].parallel_read_safe = True
    app.connect("env-before-read-docs", spread_notebooks)
    direct.single_nb_execution = execute
    return {"parallel_read_safe": True, "parallel_write_safe": True}
