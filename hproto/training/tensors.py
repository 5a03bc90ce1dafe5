"""Files of tensors: weights and checkpoints."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from hproto._support.files import atomic


def save_tensors(file: Path, content: dict[str, Any]) -> None:
    """Write atomically, by way of memory: ``torch.save`` itself reports a full disk as a wrong position."""
    torch.save(content, buffer := io.BytesIO())
    with atomic(file) as partial:
        partial.write_bytes(buffer.getbuffer())


def load_tensors(file: Path) -> dict[str, Any]:
    """Read tensors and plain values, never pickled code.

    Raises:
        ValueError: If the file is missing, damaged or of another kind.
    """
    try:
        with zipfile.ZipFile(file) as archive:  # torch.load does not look at the checksums that it wrote.
            intact = archive.testzip() is None
        content = torch.load(file, map_location="cpu", weights_only=True) if intact else None
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, pickle.UnpicklingError):
        content = None
    if not isinstance(content, dict):
        raise ValueError(f"{file} is missing, damaged, or holds something other than weights")
    return content
