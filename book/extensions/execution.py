"""A Sphinx extension that executes the notebooks with options for which MyST-NB has no setting."""

import os
from functools import partial

from jupyter_cache.executors.utils import single_nb_execution
from myst_nb.core.execute import direct
from sphinx.application import Sphinx
from traitlets.config import Config


def setup(app: Sphinx) -> dict[str, bool]:
    """Encrypt each kernel's connection, or it warns of that, and join the pieces of what a cell prints.

    MyST-NB's own ``nb_merge_streams`` leaves the later pieces twice in the downloaded notebook.

    Kernels get one thread unless ``$OMP_NUM_THREADS`` is set. The chapters' tensors are small, and on a busy
    machine several threads spend most of their time waiting for each other.
    """
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    config = Config(KernelManager={"transport_encryption": "auto"})
    direct.single_nb_execution = partial(single_nb_execution, config=config, coalesce_streams=True)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
