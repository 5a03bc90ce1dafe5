"""The cache of what is slow to compute from images. Each entry starts with its own checksum."""

import os
from contextlib import suppress
from pathlib import Path

from hproto._support.files import atomic, user_folder
from hproto._support.hashing import digest


def cache_folder() -> Path:
    """``$HPROTO_CACHE``, or the user's cache folder. Safe to delete."""
    return Path(os.environ.get("HPROTO_CACHE") or user_folder() / "cache").expanduser()


def _checksum(entry: Path, content: bytes) -> bytes:
    return digest(entry.name.encode() + content).encode()


def remember(entry: Path, content: bytes) -> None:
    """Cache ``content``. A cache that is full or read-only costs time, never a run."""
    with suppress(OSError), atomic(entry, durable=False) as partial:
        partial.write_bytes(_checksum(entry, content) + b"\n" + content)


def recall(entry: Path) -> bytes | None:
    """What was cached, or None if the entry is missing or damaged and has to be made again."""
    try:
        checksum, _, content = entry.read_bytes().partition(b"\n")
    except OSError:
        return None
    return content if checksum == _checksum(entry, content) else None
