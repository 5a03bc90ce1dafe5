"""What a trained model makes of images, and how well it did on a run's held-out ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from hproto import metrics
from hproto.decisions import CONFIDENCE, Hedges, Verdict, least_cost
from hproto.taxonomy import Taxonomy

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Predictions:
    """A model's predictions for N images. Only a probe's have the last four parts.

    Attributes:
        tree: The model's classes.
        ranked: N × k best guesses, with the prediction first.
        scores: Their N × k scores.
        cautious: The N least-cost predictions, if they were asked for.
        probabilities: The N × k calibrated probabilities of the guesses.
        hedges: The answers at any confidence.
        familiar: N flags, for whether an image is like the training images.
        novelty: N values, which are higher for images of classes that the model has not seen.
    """

    tree: Taxonomy
    ranked: Tensor
    scores: Tensor
    cautious: Tensor | None = None
    probabilities: Tensor | None = None
    hedges: Hedges | None = None
    familiar: Tensor | None = None
    novelty: Tensor | None = None

    def select(self, rows: Tensor) -> "Predictions":
        """The predictions for these of the images."""
        parts = {name: part[rows] for name, part in vars(self).items() if isinstance(part, Tensor)}
        hedges = self.hedges and Hedges(self.tree, self.hedges.probabilities[rows], self.hedges.nodes[rows])
        return Predictions(self.tree, hedges=hedges, **parts)

    def table(
        self, sources: Iterable[object], confidence: float = CONFIDENCE, top: int = 1
    ) -> "pd.DataFrame":
        """A row for each image, as ``predict`` gives it. An image in memory has no path."""
        import pandas as pd

        files = [source if isinstance(source, str) else None for source in sources]
        classes = self.tree.classes
        first, *further = self.ranked.T[:top].tolist()
        columns: dict[str, Any] = {
            "path": files,
            "class": [classes[label] for label in first],
            "score": self.scores[:, 0].tolist(),
            "tree_path": [" > ".join(self.tree.paths[label]) for label in first],
        }
        if self.hedges and self.probabilities is not None and self.familiar is not None:
            columns["probability"] = self.probabilities[:, 0].tolist()
            columns["answer"] = list(map(" > ".join, self.hedges.answers(confidence)))
            columns["familiar"] = self.familiar.tolist()
        if self.novelty is not None:
            columns["novelty"] = self.novelty.tolist()
        for rank, labels in enumerate(further, 1):
            columns[f"class_{rank + 1}"] = [classes[label] for label in labels]
            columns[f"score_{rank + 1}"] = self.scores[:, rank].tolist()
            if self.probabilities is not None:
                columns[f"probability_{rank + 1}"] = self.probabilities[:, rank].tolist()
        return pd.DataFrame(columns)


def _best_guesses(verdict: Verdict, top: int, allowed: Tensor | None) -> Tensor:
    """By calibrated probability where there is one, and otherwise, or where those tie, by score."""
    scores = verdict.scores
    if allowed is not None:
        scores = scores.masked_fill(~allowed, -torch.inf)
    top = min(top, scores.shape[1] if allowed is None else int(allowed.sum()))
    if verdict.familiar is None:
        return scores.topk(top).indices
    by_score = scores.argsort(dim=1, descending=True, stable=True)
    order = verdict.probabilities.gather(1, by_score).argsort(dim=1, descending=True, stable=True)
    return by_score.gather(1, order[:, :top])


def decide(
    verdicts: Iterable[Verdict],
    tree: Taxonomy,
    cost: Tensor | None = None,
    top: int = 5,
    allowed: Tensor | None = None,
) -> Predictions:
    """Gather the predictions from the verdicts on batches, without ever holding all N × K scores.

    With a ``cost``, they include the least-cost ones. With K ``allowed`` flags, they keep to those classes.
    """
    parts = []
    for verdict in verdicts:
        if not verdict.scores.isfinite().all():
            raise FloatingPointError("the trained network's outputs are not finite")
        ranked = _best_guesses(verdict, top, allowed)
        part = {"ranked": ranked, "scores": verdict.scores.gather(1, ranked)}
        if cost is not None:
            part["cautious"] = least_cost(verdict.probabilities, cost)
        if verdict.familiar is not None and verdict.novelty is not None:
            hedges = verdict.hedges(tree)
            part |= {"node_probabilities": hedges.probabilities, "nodes": hedges.nodes}
            part |= {"familiar": verdict.familiar, "novelty": verdict.novelty}
            part["probabilities"] = verdict.probabilities.gather(1, ranked)
        parts.append(part)
    whole = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    joined = Hedges(tree, whole.pop("node_probabilities"), whole.pop("nodes")) if "nodes" in whole else None
    return Predictions(tree, hedges=joined, **whole)


def extra_parts(predictions: Predictions) -> dict[str, Any]:
    """What the predictions add to an ``Outcome``, beyond their best guesses."""
    probability = None if predictions.probabilities is None else predictions.probabilities[:, 0]
    shared = {name: getattr(predictions, name) for name in ("cautious", "hedges", "familiar")}
    return shared | {"probability": probability}


def measure(outcome: metrics.Outcome, tree: Taxonomy) -> dict[str, float]:
    """A record's metrics. With a tree, they include the accuracy at each of its levels."""
    levels = (
        []
        if outcome.cost is None
        else metrics.level_accuracies(outcome.predicted, outcome.labels, tree.ancestors())
    )
    return metrics.measure(outcome) | {
        f"accuracy_level_{level}": value for level, value in enumerate(levels, 1)
    }
