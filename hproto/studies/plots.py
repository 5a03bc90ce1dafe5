"""The chart of what each recipe reaches, against what its training costs."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from hproto.figures import PALETTE
from hproto.metrics import METRICS
from hproto.studies import BEST_PUBLISHED, CROSS_ENTROPY, FRAME, HXE, PROPOSAL, RESULTS, ROWS, Study, printed

SHOTS = 10
# For each recipe: its name in the chart, its study, and its rows with prototypes and without.
CHARTED = {
    "quick": ("quick", "table1", PROPOSAL, CROSS_ENTROPY),
    "strong": ("strong", "record", FRAME, HXE),
    "ensemble": ("ensemble of 4", "record", FRAME, HXE),
    "paper": ("the paper's\ntraining", "table1-paper", PROPOSAL, CROSS_ENTROPY),
}


def training_minutes() -> dict[str, float]:
    """Each recipe's training time at 10 per class, as the benchmark measured it on one core."""
    times = pd.read_csv(RESULTS / "record" / "times.csv")
    return dict(zip(times["recipe"], times["seconds"] / 60, strict=True))


def against_time(studies: Mapping[str, Study], metric: str = "accuracy") -> Figure:
    """Each recipe's mean at 10 per class on CIFAR-100. Accuracy gets lines for others' figures."""
    figure, axes = plt.subplots(figsize=(6, 4))
    minutes, marks = training_minutes(), {}
    for recipe, (name, study, *rows) in CHARTED.items():
        x = minutes[recipe]
        ours, plain = (studies[study].mean(one | {"recipe": recipe}, SHOTS, metric) for one in rows)
        (marks["prototypes from the tree"],) = axes.plot(x, ours, "o", color=PALETTE[0], markersize=9)
        rival, marker = (
            ("a classifier that uses the tree", "+") if HXE in rows else ("an ordinary classifier", "x")
        )
        (marks[rival],) = axes.plot(x, plain, marker, color="0.2", markersize=8, markeredgewidth=1.4)
        axes.annotate(name, (x, max(ours, plain)), (0, 9), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlim=(0.5, 200), xlabel="minutes of training on one CPU core")
    axes.set_xticks([1, 10, 100], ["1", "10", "100"])
    axes.set_ylabel(f"test {METRICS[metric].label}")
    axes.margins(y=0.2)
    if metric == "accuracy":
        papers_best = max(printed("cifar100", one)[SHOTS] for one in ROWS)
        for name, level, x in (
            ("the paper's best", papers_best, 0.55),
            ("best published", BEST_PUBLISHED, 25),
        ):
            axes.axhline(level, color="0.5", linestyle="--", linewidth=1)
            axes.text(x, level + 0.4, f"{name}: {level:.1f}%", color="0.3")
        axes.set_ylim(10, 41)
    figure.legend(marks.values(), marks.keys(), loc="outside lower center", ncols=2, frameon=False)
    return figure
