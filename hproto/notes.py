"""Warnings that are also kept in a list, such as the notes of a run's record."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


def note(notes: list[str], text: str) -> None:
    """Add a text to ``notes`` and warn of it, unless it is there already."""
    if text not in notes:
        notes.append(text)
        warnings.warn(text, stacklevel=3)


@contextmanager
def noting(notes: list[str]) -> Iterator[None]:
    """Hold back a block's warnings, and ``note`` each when the block ends, even with an error."""
    caught = None
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            yield
    finally:
        for warning in caught or ():
            note(notes, str(warning.message))
