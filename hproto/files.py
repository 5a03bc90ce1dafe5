"""Where hproto keeps its files, and how it writes them."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def _user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hproto"


def data_folder() -> Path:
    """Where datasets live: ``$HPROTO_DATA``, or the user's cache folder."""
    return Path(os.environ.get("HPROTO_DATA") or _user_cache() / "data").expanduser()


def cache_folder() -> Path:
    """Where decoded images are kept: ``$HPROTO_CACHE``, or the user's cache folder. Safe to delete."""
    return Path(os.environ.get("HPROTO_CACHE") or _user_cache() / "cache").expanduser()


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


def remember(entry: Path, content: bytes) -> None:
    """Cache ``content``. A cache that is full or read-only costs time, never a run."""
    with suppress(OSError), atomic(entry, durable=False) as partial:
        partial.write_bytes(content)
