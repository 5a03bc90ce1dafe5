"""Where hproto keeps its files, and how it writes them."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile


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


def check_writable(file: Path) -> None:
    """Refuse a file that could not be written, before the work that would fill it. Nothing is created."""
    folder = next(place for place in file.absolute().parents if place.exists())
    try:
        if file.exists():
            file.open("r+b").close()
        TemporaryFile(dir=folder).close()
    except OSError as error:
        advice = "close it if it is open in another program, or give another place"
        raise ValueError(f"cannot write {file} ({error.strerror}); {advice}") from error
