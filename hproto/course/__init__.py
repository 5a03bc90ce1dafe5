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

# Each chapter's checks, by the name of the function that its exercise asks for.
CHAPTERS: list[dict[str, Callable[[Answer], None]]] = [
    {name.removeprefix("check_"): value for name, value in vars(module).items() if name.startswith("check_")}
    for module in (cost_checks, prototype_checks, loss_checks, training_checks, study_checks, tree_checks)
]
CHECKS = {name: function for chapter in CHAPTERS for name, function in chapter.items()}


def misnamed(name: str) -> str:
    """The advice for a name that no exercise has."""
    return f"{name} is not the name of an exercise's function. The nearest is {nearest_name(name, CHECKS)}."


def find_mistake(answer: Callable[..., Any]) -> str | None:
    """What is wrong with an answer to the exercise of the same name, or None if it is right."""
    name = getattr(answer, "__name__", None)
    if name is None or not callable(answer):
        return "check needs the function itself, as in check(severity), and not what it returns."
    if name not in CHECKS:
        return misnamed(name)
    try:
        CHECKS[name](guarded(name, answer))
    except Mistake as mistake:
        return f"{name} {mistake}"
    return None


def check(answer: Callable[..., Any]) -> None:
    """Try a function written for an exercise, and print whether it is right or what is wrong with it."""
    mistake = find_mistake(answer)
    print(f"Not yet: {mistake}" if mistake else f"Correct: {answer.__name__} passes.")
