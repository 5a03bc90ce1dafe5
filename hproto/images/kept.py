"""Keeping each photo's network input from when it is checked, so that it need not be opened again."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from hproto.images.decoding import View

MOST_BYTES = 4_000_000_000  # About 26,000 photos at 224 pixels. Those past it are opened a second time.


@dataclass
class Kept:
    """Pixels in one view, by their image's digest. They lie in a temporary file, so memory stays flat."""

    view: View
    file: IO[bytes]
    places: dict[str, int] = field(default_factory=dict)

    def put(self, digest: str, pixels: np.ndarray) -> None:
        """Keep these pixels, if there is room."""
        place = len(self.places) * pixels.nbytes
        if digest not in self.places and place < MOST_BYTES:
            with suppress(OSError):  # A full disk costs time, never a run.
                self.file.seek(place)
                if self.file.write(pixels.tobytes()) == pixels.nbytes:
                    self.places[digest] = place

    def get(self, digest: str, view: View) -> bytes | None:
        """The pixels, if they were kept in this view."""
        if view != self.view or digest not in self.places:
            return None
        self.file.seek(self.places[digest])
        return self.file.read(3 * view.size**2)


KEPT: ContextVar[Kept | None] = ContextVar("kept", default=None)


@contextmanager
def keeping(view: View, folder: Path) -> Iterator[None]:
    """Within this block, ``index_files`` keeps what ``load_images`` will need in this view.

    The file lies in ``folder``, since the system's temporary folder may itself be in memory.
    """
    with TemporaryFile(buffering=0, dir=folder) as file:
        token = KEPT.set(Kept(view, file))
        try:
            yield
        finally:
            KEPT.reset(token)
