"""The experiment notebook's parameters cell, from ``Settings``: ``python -m book.extensions.parameters``."""

import json
import re

from book.extensions.plain import ROOT
from hproto.settings import PARAMETERS

NOTEBOOK = ROOT / "notebooks" / "experiment.py"
CELL = re.compile(r'(?<=# %% tags=\["parameters"\]\n).*?(?=\n\n# %%)', re.DOTALL)


def with_parameters(source: str) -> str:
    """The notebook's source, with a line for each parameter in its parameters cell."""
    lines = []
    for name, parameter in PARAMETERS.items():
        default = None if parameter.metadata["varies"] else parameter.default
        value = json.dumps(default) if isinstance(default, str) else default
        lines.append(f"{name} = {value}  # {parameter.metadata['about']}")
    return CELL.sub(lambda _: "\n".join(lines), source)


if __name__ == "__main__":
    before = NOTEBOOK.read_text(encoding="utf-8")
    if (after := with_parameters(before)) != before:
        NOTEBOOK.write_text(after, encoding="utf-8")
