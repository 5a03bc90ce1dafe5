"""A Sphinx extension that shows a default by its value, where the source names a constant."""

import inspect
import re
from typing import Any

from sphinx.application import Sphinx

CONSTANT = re.compile(r"(?<==)[A-Z][A-Z_0-9]+\b")


def with_values(
    app: Sphinx,
    what: str,
    name: str,
    member: Any,
    options: object,
    signature: str | None,
    returns: str | None,
) -> tuple[str, str | None] | None:
    """The signature with its constants filled in. A function such as ``print`` keeps its name."""
    if not signature or not CONSTANT.search(signature):
        return None
    module = inspect.getmodule(member)
    return CONSTANT.sub(lambda constant: repr(getattr(module, constant[0])), signature), returns


def setup(app: Sphinx) -> dict[str, bool]:
    """It needs autodoc, with ``autodoc_preserve_defaults`` on."""
    app.connect("autodoc-process-signature", with_values)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
