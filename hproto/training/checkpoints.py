"""Checkpoints: all that a step has learned, with the history and the notes so far."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hproto.losses.base import Epoch
from hproto.training.optimizers import load_state
from hproto.training.step import Step
from hproto.training.tensors import load_tensors, make_room, save_tensors

DAMAGED = ".damaged"
RAN_ON = "ran_on"  # In the history, it holds the conditions of an epoch that was trained under others.


def damaged_message(file: Path) -> str:
    """What the user is told about a checkpoint that was set aside."""
    return f"a damaged checkpoint was set aside as {file}, and the run started again from its first epoch"


def save(file: Path, step: Step, history: list[Epoch], notes: list[str], conditions: dict[str, Any]) -> None:
    """Write a checkpoint. ``conditions`` are those under which the latest epochs were trained."""
    state: dict[str, Any] = {"network": step.network.state_dict(), "loss": step.loss.state_dict()}
    state["projector"] = step.projector.state_dict()
    optimizers = [optimizer.state_dict() for optimizer in step.optimizers]
    state |= {RAN_ON: conditions, "optimizers": optimizers, "history": history, "notes": notes}
    save_tensors(file, state)


def restore(file: Path, step: Step, conditions: dict[str, Any], note: Callable[[str], object]) -> list[Epoch]:
    """Put the step where a checkpoint left it, repeat its notes, and return its history.

    A damaged one is set aside.
    """
    try:
        state = load_tensors(file)
    except ValueError:
        warnings.warn(damaged_message(file.replace(file.with_suffix(DAMAGED))), stacklevel=2)
        return []
    device = next(step.network.parameters()).device
    make_room(step.network, state["network"], device)
    step.network.load_state_dict(state["network"])
    step.loss.load_state_dict(state.get("loss", step.loss.state_dict()))
    step.projector.load_state_dict(state.get("projector", {}))
    for optimizer, saved in zip(step.optimizers, state["optimizers"], strict=True):
        load_state(optimizer, saved)
    for text in state.get("notes", ()):
        note(text)
    earlier = {RAN_ON: state[RAN_ON]} if state.get(RAN_ON, conditions) != conditions else {}
    return [earlier | entry for entry in state["history"]]
