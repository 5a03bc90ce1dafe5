"""A student's code in a process of its own, whose functions the self-checks call from outside.

The checks stay in the marker's process, so a cell that replaces them, or prints what they print, changes
nothing. This is no sandbox: the cells have all the rights of the user who marks them.
"""

import linecache
import multiprocessing
import os
import pickle
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import psutil
import torch
from torch import Tensor
from tqdm import tqdm

from hproto.course import CHECKS
from hproto.course.checking import Mistake, guarded

# Jupyter's own lines, such as "%pip install" or "!ls".
MAGIC = re.compile(r"^([ \t]*)[%!].*", re.MULTILINE)


class Stopped(Exception):
    """The process ran out of time or ended. The message says which."""


def _needs_gradient(value: Any) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _run_cell(variables: dict[str, Any], name: str, source: str) -> tuple[str | None, list[str]]:
    """Run a cell. Return the type of its error, if any, and the answers that it defined."""
    before, failure = {exercise: variables.get(exercise) for exercise in CHECKS}, None
    try:
        try:
            code = compile(source, name, "exec")
        except SyntaxError:
            source = MAGIC.sub(r"\1pass", source)
            code = compile(source, name, "exec")
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        exec(code, variables)
    except (Exception, SystemExit) as error:
        failure = type(error).__name__
    changed = (exercise for exercise in CHECKS if variables.get(exercise) is not before[exercise])
    return failure, [exercise for exercise in changed if callable(variables.get(exercise))]


def _call(answer: Any, arguments: tuple[Any, ...]) -> tuple[Any, Tensor | None]:
    """An answer's result and, where the check asks for it, its gradient by the first argument."""
    result = guarded(answer)(*arguments)
    if _needs_gradient(arguments[0]) and _needs_gradient(result):
        return result.detach(), torch.autograd.grad(result, arguments[0], materialize_grads=True)[0]
    # The marker does not know a named tuple that the notebook defines.
    return tuple(result) if isinstance(result, tuple) else result, None


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _serve(connection: Connection, folder: str) -> None:
    """Answer the marker's requests, in an empty working folder and with all output discarded."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    tqdm.set_lock(threading.RLock())  # Its own lock is a semaphore, which a killed process would leak.
    os.chdir(folder)
    os.environ.update(MPLBACKEND="agg", TMPDIR=folder)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    notebook = sys.modules["__main__"] = ModuleType("__main__")
    variables = vars(notebook)
    variables["display"] = print
    connection.send_bytes(b"ready")
    while True:
        kind, name, content = pickle.loads(connection.recv_bytes())
        try:
            reply = pickle.dumps(
                _run_cell(variables, name, content) if kind == "cell" else _call(variables[name], content)
            )
        except Mistake as mistake:
            reply = pickle.dumps(mistake)
        except (Exception, SystemExit) as error:
            reply = pickle.dumps(Mistake(f"cannot be checked: {type(error).__name__}: {error}"))
        connection.send_bytes(reply)


class StudentProcess:
    """The marker's end of the connection. Each method raises :class:`Stopped` once the time is up."""

    def __init__(self, connection: Connection, seconds: float) -> None:
        self.connection, self.deadline = connection, time.monotonic() + seconds

    def _ask(self, kind: str, name: str, content: Any) -> Any:
        try:
            self.connection.send_bytes(pickle.dumps((kind, name, content)))
            if not self.connection.poll(max(0, self.deadline - time.monotonic())):
                raise Stopped("the time limit was reached")
            reply = pickle.loads(self.connection.recv_bytes())
        except (EOFError, OSError):
            raise Stopped("Python crashed or was ended") from None
        if isinstance(reply, Mistake):
            raise reply
        return reply

    def run_cell(self, number: int, source: str) -> tuple[str | None, list[str]]:
        """Run a cell. Return the type of its error, if any, and the answers that it defined."""
        return self._ask("cell", f"<cell {number}>", source)

    def call(self, name: str, *arguments: Any) -> Any:
        """The result of one of the student's functions, with the gradient that it has over there."""
        result, gradient = self._ask("call", name, arguments)
        if gradient is None:
            return result
        return result + ((arguments[0] - arguments[0].detach()) * gradient).sum()


@contextmanager
def student_process(seconds: float) -> Iterator[StudentProcess]:
    """A fresh Python, whose time counts from when it is ready. It ends with the block, as do its children."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with TemporaryDirectory(prefix="hproto-", ignore_cleanup_errors=True) as folder, ours:
        process = context.Process(target=_serve, args=(theirs, folder))
        with theirs:
            process.start()
        try:
            try:
                ours.recv_bytes()
            except EOFError:
                raise ChildProcessError("could not start a Python to run the notebook in") from None
            yield StudentProcess(ours, seconds)
        finally:
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
            process.kill()
            process.join()
