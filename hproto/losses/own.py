"""A user's own loss: a function, passed from Python or named as ``module:function``."""

import inspect
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn

from hproto._support.code import code_digest
from hproto.losses.base import FixedPrototypes, LossEntry, Setup

PASSED = "custom:"  # Before the name of a function that was passed from Python.

Function = Callable[..., Tensor]


class OwnLoss(FixedPrototypes):
    """A function of embeddings, labels and fixed prototypes. Predicting needs only the prototypes."""

    def __init__(self, setup: Setup, function: Function | None = None) -> None:
        super().__init__(setup.prototypes)
        self.function = function

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        if self.function is None:
            raise ValueError("a stored run does not hold the function of its loss")
        return self.function(outputs, labels, self.prototypes)


ENTRY = LossEntry("", OwnLoss)


@dataclass(frozen=True)
class OwnFunction:
    """A user's function, ready to call.

    Attributes:
        call: With its options bound.
        loss_id: A hash of its code and of the values that the code uses.
        options: The plain values that tell it from its variants in a table.
        package: The package that it was named from, if any.
    """

    call: "partial[Tensor]"
    loss_id: str
    options: dict[str, Any]
    package: str

    def remember_state(self) -> None:
        """After training: what the function did to its own logs and counters does not make it another."""
        _AFTER_TRAINING[code_digest(self.call, self.package)] = self.loss_id, self.options


# From the hash of a function that has been trained with, to its id and options from before that.
_AFTER_TRAINING: dict[str, tuple[str, dict[str, Any]]] = {}


def passed_name(function: Function) -> str:
    """The ``loss`` setting of a function that is passed from Python."""
    inner = function.func if isinstance(function, partial) else function
    return PASSED + getattr(inner, "__name__", type(inner).__name__)


def source_file(module: str) -> Path:
    """The file that the part of ``module:function`` before the colon would mean."""
    return Path(module if module.endswith(".py") else f"{module}.py").expanduser()


def _run_file(file: Path) -> ModuleType:
    """Run the file afresh, so that an edit counts at once. It may import the files beside it."""
    module = sys.modules[f"hproto_own_{file.stem}"] = ModuleType(f"hproto_own_{file.stem}")
    module.__file__ = str(file)
    sys.path.append(str(file.parent))
    try:
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    finally:
        sys.path.remove(str(file.parent))
    return module


def _import_function(name: str) -> Function:
    if name.startswith(PASSED):
        raise ValueError(f"loss is {name!r}; pass the function to hproto.run, or name it as module:function")
    module, _, attribute = name.rpartition(":")
    file = source_file(module)
    try:
        is_file = file.is_file() or module.endswith(".py")
        function = getattr(_run_file(file.resolve()) if is_file else import_module(module), attribute)
    except Exception as error:  # The user's file may raise anything.
        place = "" if file.is_file() else f". There is no file {file} in {Path.cwd()}"
        raise ValueError(f"cannot load the loss {name}: {type(error).__name__}: {error}{place}") from error
    if not callable(function) or inspect.isclass(function):
        raise ValueError(f"the loss {name} is not a function; name one, or an instance that can be called")
    return function


def _plain_values(function: Function) -> dict[str, Any]:
    """The numbers and words that a partial, a closure or an object has bound."""
    if isinstance(function, partial):
        bound = _plain_values(function.func) | function.keywords
    elif inspect.isfunction(function):
        bound = dict(inspect.getclosurevars(function).nonlocals)
    else:
        bound = {
            name: value for name, value in getattr(function, "__dict__", {}).items() if name != "training"
        }
    bound = {name: value.item() if isinstance(value, np.generic) else value for name, value in bound.items()}
    return {name: value for name, value in bound.items() if type(value) in (bool, int, float, str)}


def own_function(name: str, options: Mapping[str, Any], passed: Function | None = None) -> OwnFunction:
    """Load the function that a ``loss`` setting names, unless it was ``passed``, and bind its options."""
    function = passed or _import_function(name)
    try:
        inspect.signature(function).bind("embeddings", "labels", "prototypes", **options)
    except TypeError as error:
        raise ValueError(
            f"the loss {name} must take embeddings, labels, prototypes and its loss_options: {error}"
        ) from None
    module = getattr(function, "__self__", getattr(function, "func", function))
    if isinstance(module, nn.Module) and any(values.requires_grad for values in module.parameters()):
        raise ValueError(
            f"the loss {name} has parameters, which would not be trained. Freeze them with "
            "requires_grad_(False), or add the loss to hproto as an entry, as 'Editing and extending' shows"
        )
    package = "" if passed else re.split(r"[.:]", name)[0]
    loss_id, call = code_digest(function, package), partial(function, **options)
    if not passed and loss_id != code_digest(_import_function(name), package):
        raise ValueError(
            f"the loss {name} uses a value that differs each time its file is run, so no run could be "
            "repeated; seed any random numbers in that file"
        )
    fresh = loss_id, (_plain_values(passed) if passed else {}) | dict(options)
    return OwnFunction(call, *_AFTER_TRAINING.get(code_digest(call, package), fresh), package)
