"""What each recipe's training costs, on one machine and at one precision."""

from collections.abc import Callable
from functools import partial
from statistics import median

import pandas as pd

from benchmarks.measure import in_turn, ratio, seconds
from hproto import Experiment
from hproto.training.devices import hardware_name
from hproto.training.loop import Trainer

RECIPES = ("quick", "strong", "ensemble", "mixed", "mixed-ensemble", "paper")


def _training_seconds(trainer: Trainer) -> float:
    """A network's training time, from that of one epoch. Reading the loss waits for a GPU."""
    return trainer.recipe.epochs * seconds(lambda: float(trainer.run_epoch(0)[0]))


def _whole_run(trainers: list[Trainer]) -> float:
    return sum(map(_training_seconds, trainers))


def recipe_times(experiment: Callable[..., Experiment], rounds: int) -> pd.DataFrame:
    """Print each recipe's training time, and return a row for each."""
    runs = {name: experiment(recipe=name, hierarchy="frame", dim=99) for name in RECIPES}
    rivals: dict[str, Callable[[], float]] = {
        name: partial(_whole_run, list(map(run.learner.trainer, range(len(run.plan.recipe.networks)))))
        for name, run in runs.items()
    }
    in_turn(rivals, 1)  # Warming up.
    times = in_turn(rivals, rounds)
    for name in RECIPES:
        print(f"{name}: {median(times[name]):,.0f} s a run, {ratio(times[name], times['quick'])} quick's")
    return pd.DataFrame(
        {
            "recipe": name,
            "shots": run.settings.shots,
            "seconds": round(median(times[name]), 1),
            "hardware": hardware_name(run.device),
            "precision": run.precision,
        }
        for name, run in runs.items()
    )
