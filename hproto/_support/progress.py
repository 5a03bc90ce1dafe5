"""Progress through long loops. A loop only counts, and whoever started the work decides how that is shown."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

SECONDS_BETWEEN_LINES = 2.0
BAR = "{desc} {n_fmt}/{total_fmt} |{bar}| {elapsed} spent, {remaining} left"

Item = TypeVar("Item")
Progress = Callable[[str], object] | None
Display = Callable[[Iterable[Any], str, int], Iterable[Any]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def counted(items: Iterable[Item], what: str, total: int) -> Iterable[Item]:
    """The same items. Inside :func:`bars` or :func:`lines`, going through them shows progress."""
    display = _display.get()
    return display(items, what, total) if display and total else items


@contextmanager
def _showing(display: Display | None) -> Iterator[None]:
    token = _display.set(display or _display.get())
    try:
        yield
    finally:
        _display.reset(token)


def _bar(delay: float, items: Iterable[Item], what: str, total: int) -> Iterable[Item]:
    from tqdm import tqdm

    return tqdm(items, what, total, bar_format=BAR, delay=delay, mininterval=0.5)


def _lines(write: Callable[[str], object], items: Iterable[Item], what: str, total: int) -> Iterator[Item]:
    written = -math.inf
    for done, item in enumerate(items, 1):
        if time.monotonic() - written >= SECONDS_BETWEEN_LINES or done == total:
            write(f"{what} {done}/{total}")
            written = time.monotonic()
        yield item


def bars(delay: float = 0.0) -> AbstractContextManager[None]:
    """Show a bar on standard error for each loop that outlasts ``delay`` seconds."""
    return _showing(partial(_bar, delay))


def lines(write: Progress) -> AbstractContextManager[None]:
    """Pass a line to ``write`` every few seconds. None changes nothing."""
    return _showing(partial(_lines, write) if write else None)
