"""What the course's notebooks import: the self-checks of the exercises, and their drawings."""

from collections.abc import Callable
from typing import Any

from hproto._support.names import nearest_name
from hproto.course import (
    cost_checks,
    loss_checks,
    prototype_checks,
    study_checks,
    training_checks,
    tree_checks,
)
from hproto.course.checking import Answer, Mistake, guarded, on_circle

__all__ = ["check", "on_circle"]

CHECKS: dict[str, Callable[[Answer], None]] = {
    name.removeprefix("check_"): function
    for module in (cost_checks, prototype_checks, loss_checks, training_checks, study_checks, tree_checks)
    for name, function in vars(module).items()
    if name.startswith("check_")
}


def find_mistake(answer: Callable[..., Any]) -> str | None:
    """What is wrong with an answer to the exercise of the same name, or None if it is right."""
    name = getattr(answer, "__name__", repr(answer))
    if name not in CHECKS:
        raise ValueError(f"no exercise asks for {name!r}; the nearest is {nearest_name(name, CHECKS)!r}")
    try:
        CHECKS[name](guarded(answer))
    except Mistake as mistake:
        return str(mistake)
    return None


def check(answer: Callable[..., Any]) -> None:
    """Try a function written for an exercise, and print whether it is right or what is wrong with it."""
    mistake = find_mistake(answer)
    print(f"Not yet: {answer.__name__} {mistake}" if mistake else f"Correct: {answer.__name__} passes.")
