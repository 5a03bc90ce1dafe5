"""A hash of a function: of its code, and of the user's code and values that it refers to.

Comments, layout and file names do not count. Installed libraries count by name alone.
"""

import ast
import inspect
import re
import site
import sys
import sysconfig
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

from hproto._support.hashing import digest

HPROTO = str(Path(__file__).parents[1])
LIBRARIES = (HPROTO, sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())


def _is_library(module: str | None) -> bool:
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    if file is None:  # Either built into Python, or typed into a notebook.
        return (module or "").partition(".")[0] in {*sys.stdlib_module_names, "torch"}
    return any(map(Path(file).is_relative_to, LIBRARIES))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from _nested(constant)


def _code_text(code: CodeType) -> str:
    """The source, which reads the same in every Python. If no file holds this very code, its bytecode."""
    with suppress(OSError, SyntaxError, ValueError):
        tree = ast.parse(Path(code.co_filename).read_bytes())
        if code in _nested(compile(tree, code.co_filename, "exec", dont_inherit=True)):
            (node,) = (
                node
                for node in ast.walk(tree)
                if isinstance(node, ast.FunctionDef | ast.Lambda)
                and min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
                == code.co_firstlineno
            )
            return ast.unparse(node)
    constants = [_code_text(value) if inspect.iscode(value) else repr(value) for value in code.co_consts]
    return repr((code.co_name, code.co_code, code.co_names, code.co_varnames, constants))


def _parts(value: Any, names: Collection[str]) -> tuple[str, list[Any], Collection[str]]:
    """A value's own text, the values that it holds, and the names that the code around those uses."""
    attributes = getattr(value, "__dict__", {})
    named = {name: attributes[name] for name in names if name in attributes}
    if isinstance(value, Mapping):
        return "mapping", sorted(value.items(), key=lambda item: repr(item[0])), names
    if isinstance(value, list | tuple | set | frozenset):
        return "items", list(value) if isinstance(value, list | tuple) else sorted(value, key=repr), names
    if isinstance(value, partial):
        return "partial", [value.func, value.args, value.keywords], names
    if inspect.ismethod(value):
        return "method", [value.__func__, value.__self__], names
    if isinstance(value, property | staticmethod | classmethod):
        return "member", [value.fget if isinstance(value, property) else value.__func__], names
    if inspect.ismodule(value):
        return value.__name__, [] if _is_library(value.__name__) else [named], names
    if inspect.isfunction(value):
        cells = inspect.getclosurevars(value).nonlocals
        if _is_library(value.__globals__.get("__name__")):  # It may be a wrapper round the user's function.
            return value.__qualname__, [attributes.get("__wrapped__")], names
        names = {name for code in _nested(value.__code__) for name in code.co_names}
        used = {name: value.__globals__[name] for name in names if name in value.__globals__}
        return _code_text(value.__code__), [value.__defaults__, value.__kwdefaults__, cells, used], names
    if inspect.isclass(value):
        members = {name: member for name, member in attributes.items() if callable(member) or name[0] != "_"}
        return value.__qualname__, [] if _is_library(value.__module__) else [members, value.__bases__], names
    if hasattr(value, "__array__"):  # The text of a tensor or table would leave out most of its numbers.
        numbers = value.tolist() if hasattr(value, "tolist") else value.__array__().tolist()
        return digest(repr(numbers).encode()), [], names
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
    if not _is_library(type(value).__module__):
        return "object", [type(value), attributes or text], names
    return text, [attributes if callable(value) else named], names


def code_digest(function: Any) -> str:
    """A hash that changes with the function's code, defaults, closure and the globals that it uses."""
    seen: dict[int, Any] = {}

    def describe(value: Any, names: Collection[str]) -> str:
        if value is None or isinstance(value, bool | int | float | str | bytes):
            return repr(value)
        if id(value) in seen:  # It refers to itself.
            return "itself"
        seen[id(value)] = value
        text, held, names = _parts(value, names)
        text = digest(repr([text, *(describe(part, names) for part in held)]).encode())
        del seen[id(value)]
        return text

    return digest(describe(function, ()).encode())
