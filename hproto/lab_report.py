"""The tables and figures of the experiment notebook, whose executed copy is a run's lab report."""

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from torch import Tensor

from hproto.decisions import CONFIDENCE
from hproto.experiment.evaluation import Predictions
from hproto.experiment.plan import Plan
from hproto.experiment.records import Record
from hproto.figures import PALETTE
from hproto.metrics import METRICS, given_answers_right, reliability
from hproto.reporting import mistakes
from hproto.reporting.findings import chosen_features as chosen_features
from hproto.reporting.findings import findings as findings
from hproto.reporting.markup import Line, Table
from hproto.reporting.mistakes import class_accuracies as class_accuracies
from hproto.reporting.mistakes import confused_pairs as confused_pairs
from hproto.reporting.mistakes import drawn_photos as drawn_photos

CONFIDENCES = (0.5, 0.7, 0.8, CONFIDENCE, 0.95, 0.99)


def worst_mistakes(plan: Plan, predictions: pd.DataFrame, count: int = 12) -> mistakes.Photos:
    """The held-out images that are farthest off in the tree and, among those, the surest."""
    return mistakes.worst(plan.held_out, plan.recipe.view, predictions, count)


def reliability_plot(predictions: Predictions, labels: Tensor) -> Figure:
    """A probe's accuracy against the probability that it stated."""
    assert predictions.probabilities is not None
    figure, axes = plt.subplots(figsize=(4.4, 3.4))
    counts, stated, found = reliability(predictions.probabilities[:, 0], predictions.ranked[:, 0] == labels)
    axes.plot([0, 100], [0, 100], color=PALETTE[7], linestyle="--")
    axes.scatter(100 * stated, 100 * found, 15 + 300 * counts / counts.sum())
    axes.set(xlabel="probability of the predicted class (%)", ylabel="predictions that are right (%)")
    return figure


def answers_plot(predictions: Predictions, labels: Tensor) -> Figure:
    """How often a probe's answers are right against how specific they are, at several confidences."""
    assert predictions.hedges
    figure, axes = plt.subplots(figsize=(4.4, 3.4))
    exact = [predictions.hedges.shares(labels, confidence)["exact"] for confidence in CONFIDENCES]
    given = (given_answers_right(predictions.hedges, labels, confidence) for confidence in CONFIDENCES)
    right = [float("nan") if share is None else share for share in given]
    axes.plot(exact, right, color=PALETTE[7], zorder=1)
    for confidence, x, y, marker in zip(CONFIDENCES, exact, right, "v^soDP", strict=True):
        axes.scatter(x, y, s=50, marker=marker, label=f"{confidence:g}")
    axes.set(xlabel="images answered with a class (%)", ylabel="given answers that are right (%)")
    figure.legend(title="confidence", loc="outside right upper", frameon=False)
    return figure


def metrics_table(record: Record) -> Table:
    """A run's metrics, each with its name in the record."""
    lines: list[Line] = []
    for name, value in record["metrics"].items():
        label = METRICS[name].label if name in METRICS else f"accuracy at level {name.rpartition('_')[2]} (%)"
        lines.append([label, f"{value:.3f}", name])
    return Table("On the held-out images", ["Metric", "Value", "In the record"], [lines])
