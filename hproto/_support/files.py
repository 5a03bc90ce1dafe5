"""Where hproto keeps its files, and how it writes them."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def user_folder() -> Path:
    """Where downloads and the cache go by default."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hproto"


def data_folder() -> Path:
    """Where datasets live: ``$HPROTO_DATA``, or the user's cache folder."""
    return Path(os.environ.get("HPROTO_DATA") or user_folder() / "data").expanduser()


@contextmanager
def atomic(target: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path that replaces ``target`` if the block succeeds.

    Readers see the old file or the whole new one. With ``durable``, that also holds after a power cut.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        if durable:
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
