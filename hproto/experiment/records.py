"""A run's folder: ``weights.pt``, and ``result.json``, which is written last and marks it finished."""

import io
import json
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import nn

from hproto._support.files import atomic

FORMAT = 1
RECORD = "result.json"
WEIGHTS = "weights.pt"
PRUNING = ("survivors", "gradient_share", "above_chance")

Record = dict[str, Any]


def read_record(folder: Path) -> Record:
    """The record of a finished run.

    Raises:
        ValueError: If the folder holds none that this version can read.
    """
    file = folder / RECORD
    try:
        record = json.loads(file.read_bytes())
        newer = record["format"] > FORMAT
    except FileNotFoundError:
        raise ValueError(f"{folder} is not a finished run: it has no {RECORD}") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{file} is not a run's record: {error!r}") from error
    if newer:
        raise ValueError(f"{file} has format {record['format']}, from a newer hproto; upgrade to read it")
    return record


def save_tensors(file: Path, content: dict[str, Any]) -> None:
    """Write atomically, by way of memory: ``torch.save`` itself reports a full disk as a wrong position."""
    torch.save(content, buffer := io.BytesIO())
    with atomic(file) as partial:
        partial.write_bytes(buffer.getbuffer())


def write_run(folder: Path, record: Record, model: nn.Module) -> None:
    """Store a finished run. Another run found in the folder moves to ``earlier/<its id>/``."""
    if (folder / RECORD).exists() and (earlier := read_record(folder)["run_id"]) != record["run_id"]:
        aside = folder / "earlier" / earlier
        aside.mkdir(parents=True, exist_ok=True)
        for name in (RECORD, WEIGHTS):
            if (folder / name).exists():
                (folder / name).replace(aside / name)
    save_tensors(folder / WEIGHTS, {name: values.cpu() for name, values in model.state_dict().items()})
    with atomic(folder / RECORD) as partial:
        partial.write_text(json.dumps(record, indent=1, allow_nan=False), encoding="utf-8")


def table_row(record: Record) -> dict[str, Any]:
    """A record as one flat row of ``results.csv``.

    Pruning is summarised by tree distance: ``survivors_d4`` is the mean over all epochs at distance 4,
    and ``survivors_last_d4`` the last epoch's.
    """
    history = record["history"]
    row = record["settings"] | record["metrics"] | {"seconds": record["seconds"]}
    row |= {"train_loss": history[-1]["loss"], "train_accuracy": history[-1]["accuracy"]}
    row |= {name: record[name] for name in ("device", "hardware", "threads", "precision")}
    row |= {"torch": record["versions"]["torch"], "draw_id": record["data"]["draw_id"]}
    row |= {name: record[name] for name in ("images_id", "tree_id", "run_id")}
    for name in PRUNING:
        by_distance = history[-1].get(name, {})
        row |= {f"{name}_d{at}": fmean(epoch[name][at] for epoch in history) for at in by_distance}
        row |= {f"{name}_last_d{at}": value for at, value in by_distance.items()}
    return row
