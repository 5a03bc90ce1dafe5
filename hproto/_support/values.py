"""Readers of values as people type them. Each raises a ValueError that says what to give instead."""

import ast
import math
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

Reader = Callable[[Any], Any]
WORDS = {"true": True, "false": False, "none": None, "null": None}


def is_empty(value: Any) -> bool:
    """Whether a value stands for the default."""
    return value is None or str(value).strip() in ("", "None", "null")


def choice(*choices: str, **aliases: str) -> Reader:
    """One of these words, in any letter case."""

    def read(value: Any) -> str:
        word = str(value).strip().lower()
        if aliases.get(word, word) not in choices:
            raise ValueError(f"choose from {', '.join(choices)}")
        return aliases.get(word, word)

    return read


def number(value: Any) -> float:
    """NaN for what is not a number, so that every range check fails."""
    try:
        return float(str(value))
    except ValueError:
        return math.nan


def whole(lowest: int, highest: int, word: str | None = None) -> Reader:
    """A whole number in this range, or this word."""

    def read(value: Any) -> int | str:
        if word and str(value).strip().lower() == word:
            return word
        if not (lowest <= number(value) <= highest and number(value).is_integer()):
            alternative = f", or {word}" if word else ""
            raise ValueError(f"give a whole number from {lowest} to {highest:,}{alternative}")
        return int(number(value))

    return read


def real(lowest: float, highest: float) -> Reader:
    """A number in this range."""

    def read(value: Any) -> float:
        if not lowest <= number(value) <= highest:
            raise ValueError(f"give a number from {lowest:g} to {highest:g}")
        return number(value)

    return read


def flag(value: Any) -> bool:
    """True or false."""
    spellings = {"yes": "true", "1": "true", "no": "false", "0": "false"}
    return choice("true", "false", **spellings)(value) == "true"


def text(value: Any) -> str:
    """A name or a path."""
    if isinstance(value, bool) or not isinstance(value, str | int | os.PathLike):
        raise ValueError("give a name or a path, in quotes if it looks like something else")
    return str(value)


def typed(word: str) -> Any:
    """The number, flag or text that a word stands for. YAML passes even ``1e-3`` on as text."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(word)
    return WORDS.get(word.lower(), word)


def _literal(node: ast.expr) -> Any:
    """A bare word is text, unless it is a flag or a number such as ``-inf``."""
    return typed(ast.unparse(node)) if isinstance(node, ast.Name | ast.UnaryOp) else ast.literal_eval(node)


def parse_options(given: str | None) -> dict[str, Any]:
    """The options in a text such as ``margin=0.5, kind=hard``. Nothing in it is run."""
    with suppress(SyntaxError, ValueError, TypeError):
        match ast.parse(f"options({given or ''})", mode="eval").body:
            case ast.Call(func=ast.Name(), args=[], keywords=pairs):
                named = {pair.arg: _literal(pair.value) for pair in pairs if pair.arg}
                if len(named) == len(pairs):
                    return named
    raise ValueError("give each name once, with a plain value, such as margin=0.5, kind='hard'")


def options(value: Any) -> str | None:
    """A mapping, or text as :func:`parse_options` takes it, in one spelling."""
    if isinstance(value, Mapping):
        pairs = ((name, typed(item) if isinstance(item, str) else item) for name, item in value.items())
        value = ", ".join(f"{name}={item!r}" for name, item in pairs)
    return ", ".join(f"{name}={item!r}" for name, item in sorted(parse_options(str(value)).items())) or None
