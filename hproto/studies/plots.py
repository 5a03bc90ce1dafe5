"""The chart of what each recipe reaches, against what its training costs."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from hproto.figures import HIERARCHY_COLOURS
from hproto.metrics import METRICS
from hproto.studies import (
    BEST_PUBLISHED,
    CROSS_ENTROPY,
    FRAME,
    HXE,
    PROPOSAL,
    RESULTS,
    ROWS,
    Choice,
    Study,
    printed,
    under,
)

SHOTS = 10
# Each recipe's name in the chart, and each row's name and marker. The plus is large, to show in a tie.
RECIPES = {
    "quick": "quick",
    "strong": "strong",
    "ensemble": "ensemble",
    "mixed": "mixed",
    "mixed-ensemble": "mixed-ensemble",
    "paper": "the paper's\nrecipe",
}
MARKS: dict[str, tuple[Choice, dict[str, Any]]] = {
    "frame prototypes": (FRAME, {"marker": "o", "color": HIERARCHY_COLOURS["frame"]}),
    "the paper's method": (
        PROPOSAL,
        {"marker": "D", "color": HIERARCHY_COLOURS["full"], "fillstyle": "none"},
    ),
    "hierarchical cross-entropy": (HXE, {"marker": "+", "color": "0.2", "markersize": 13}),
    "cross-entropy": (CROSS_ENTROPY, {"marker": "x", "color": "0.2"}),
}
CHARTED = ("table1", "baselines", "record", "controls", "mixed", "table1-paper")


def training_minutes() -> dict[str, float]:
    """Each recipe's training time at 10 per class, as the benchmark measured it on one core."""
    seconds = pd.read_csv(RESULTS / "record" / "times.csv", index_col="recipe")["seconds"]
    return (seconds / 60).to_dict()


def against_time(studies: Mapping[str, Study]) -> Figure:
    """Each recipe's mean accuracy at 10 per class on CIFAR-100, with lines for others' figures."""
    figure, axes = plt.subplots(figsize=(6, 4))
    minutes, marks = training_minutes(), {}
    runs = reduce(Study.joined, (studies[name] for name in CHARTED)).at(SHOTS)
    for recipe, title in RECIPES.items():
        x, means = minutes[recipe], []
        for name, (choice, style) in MARKS.items():
            if runs.has(one := under(recipe, choice)):
                means.append(runs.mean(one, SHOTS))
                (marks[name],) = axes.plot(x, means[-1], linestyle="", **style)
        axes.annotate(title, (x, max(means)), (0, 9), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlim=(0.5, 300), xlabel="minutes of training on one CPU core")
    axes.set_xticks([1, 10, 100], ["1", "10", "100"])
    axes.set_ylabel(f"test {METRICS['accuracy'].label}")
    papers_best = max(printed("cifar100", one)[SHOTS] for one in ROWS)
    for name, level, x in (
        ("the paper's best", papers_best, 0.55),
        ("ChimeraMix", BEST_PUBLISHED, 50),
    ):
        axes.axhline(level, color="0.5", linestyle="--", linewidth=1)
        axes.text(x, level + 0.4, f"{name}: {level:.1f}%", color="0.3")
    axes.set_ylim(10, 45)
    figure.legend(marks.values(), marks.keys(), loc="outside lower center", ncols=2, frameon=False)
    return figure
