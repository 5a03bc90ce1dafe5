"""How a self-check calls an answer, and how it words what is wrong."""

import copy
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hproto.course.rules import Watch

Answer = Callable[..., Any]

MOST_VALUES_SHOWN = 12
TOLERANCE = 1e-4
EVERY_ROW = (
    "[:, labels] takes every label of the batch in every row. Give each row its own label, with "
    "[torch.arange(len(labels)), labels]."
)


class Mistake(Exception):
    """What is wrong with an answer, in words that follow the function's name."""


def guarded(name: str, answer: Answer) -> Answer:
    """The answer to this exercise, made to raise a :class:`Mistake` for what is wrong whatever its result.

    That is an error, a broken rule, a missing result or a changed argument.
    """

    def call(*arguments: Any) -> Any:
        given = [value.clone() if isinstance(value, Tensor) else copy.deepcopy(value) for value in arguments]
        watch = Watch(name, answer)
        try:
            result = watch(given)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame.line for frame in frames if frame.name == name and frame.line]
            place = f" at `{own[-1]}`" if own else ""
            raise Mistake(f"raises {type(error).__name__}{place}: {error}") from error
        if watch.breach:
            raise Mistake(watch.breach)
        if result is None or result is Ellipsis:
            raise Mistake("returns nothing. Replace the dots with your code, and return the result.")
        for before, after in zip(arguments, given, strict=True):
            if isinstance(before, Tensor) and not torch.equal(before, after):
                raise Mistake("changes a tensor that it was given. Work on a copy.")
        return result

    return call


def require(condition: object, message: str) -> None:
    """Raise a :class:`Mistake` with this message unless the condition holds."""
    if not condition:
        raise Mistake(message)


def numbers(result: Any, shape: tuple[int, ...] | None = None) -> Tensor:
    """A result as a float64 tensor, of this shape if one is given."""
    try:
        values = torch.as_tensor(result, dtype=torch.float64).detach()
    except (TypeError, ValueError, RuntimeError):
        raise Mistake(f"returns a {type(result).__name__}, where numbers are expected.") from None
    if shape is not None and values.shape != shape:
        wanted = f"shape {tuple(shape)}" if shape else "a single number"
        raise Mistake(f"returns shape {tuple(values.shape)}, where {wanted} is expected.")
    return values


def expect(
    result: Any, right: Any, case: str, slips: Mapping[str, Any] | None = None, hint: str = ""
) -> None:
    """Compare a result with the right one.

    Args:
        result: What the answer returned.
        right: What it should have returned.
        case: The input, in words.
        slips: Advice on known slips, each with the result that gives it away.
        hint: Advice for any other wrong result.
    """
    right = numbers(right)
    result = numbers(result, right.shape)

    def matches(other: Any) -> Tensor:
        return torch.isclose(result, numbers(other), TOLERANCE, TOLERANCE, equal_nan=True)

    def equals(other: Any) -> bool:
        return bool(matches(other).all())

    if not equals(right):
        advice = next((advice for advice, wrong in (slips or {}).items() if equals(wrong)), hint)
        if right.numel() > MOST_VALUES_SHOWN:
            index = (~matches(right)).nonzero()[0].tolist()
            result, right, case = result[*index], right[*index], f"entry {index} of {case}"
        got, wanted = (np.round(values.numpy(), 4).tolist() for values in (result, right))
        raise Mistake(f"gives {got} for {case}, but the right result is {wanted}. {advice}".strip())


def expect_gradient(answer: Answer, reference: Answer, first: Tensor, *others: Any) -> None:
    """Require that gradients flow to the first argument as they do through the reference."""
    first = first.clone().requires_grad_()
    loss = answer(first, *others)
    require(
        isinstance(loss, Tensor) and loss.requires_grad,
        "has the right value but no gradient. Keep to tensor operations, without .item() or .detach().",
    )
    (got,), (wanted,) = (
        torch.autograd.grad(value, first, materialize_grads=True)
        for value in (loss, reference(first, *others))
    )
    require(
        torch.allclose(got, wanted, TOLERANCE, TOLERANCE),
        "has the right value but the wrong gradient. Look for a part that is detached, or a NaN.",
    )


def on_circle(*degrees: float) -> Tensor:
    """Unit vectors at these angles: N × 2."""
    angles = torch.tensor(degrees, dtype=torch.float32).deg2rad()
    return torch.stack([angles.cos(), angles.sin()], dim=1)
