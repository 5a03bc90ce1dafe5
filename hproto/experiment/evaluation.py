"""What a trained model makes of images, and how well it did on a run's held-out ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from hproto import metrics
from hproto.decisions import CONFIDENCE, Hedges, least_cost, likeliest_nodes
from hproto.losses.base import Loss
from hproto.taxonomy import Taxonomy

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Predictions:
    """A model's predictions for N images. Only a probe's have the last three parts.

    Attributes:
        tree: The model's classes.
        ranked: N × k best guesses, with the prediction first.
        scores: Their N × k scores.
        cautious: The N least-cost predictions, if they were asked for.
        probabilities: The N × k calibrated probabilities of the guesses.
        hedges: The answers at any confidence.
        familiar: N flags, for whether an image is like the training images.
    """

    tree: Taxonomy
    ranked: Tensor
    scores: Tensor
    cautious: Tensor | None = None
    probabilities: Tensor | None = None
    hedges: Hedges | None = None
    familiar: Tensor | None = None

    def table(
        self, sources: Iterable[object], confidence: float = CONFIDENCE, top: int = 1
    ) -> "pd.DataFrame":
        """A row for each image, as ``predict`` gives it. An image in memory has no path."""
        import pandas as pd

        files = [source if isinstance(source, str) else None for source in sources]
        paths = [[self.tree.paths[label] for label in labels] for labels in self.ranked.T[:top].tolist()]
        columns: dict[str, Any] = {"path": files, "class": [path[-1] for path in paths[0]]}
        columns |= {"score": self.scores[:, 0].tolist(), "tree_path": list(map(" > ".join, paths[0]))}
        if self.hedges and self.probabilities is not None and self.familiar is not None:
            columns["probability"] = self.probabilities[:, 0].tolist()
            columns["answer"] = list(map(" > ".join, self.hedges.answers(confidence)))
            columns["familiar"] = self.familiar.tolist()
        for rank in range(1, len(paths)):
            columns[f"class_{rank + 1}"] = [path[-1] for path in paths[rank]]
            columns[f"score_{rank + 1}"] = self.scores[:, rank].tolist()
            if self.probabilities is not None:
                columns[f"probability_{rank + 1}"] = self.probabilities[:, rank].tolist()
        return pd.DataFrame(columns)


def decide(
    batches: Iterable[Tensor],
    loss: Loss,
    tree: Taxonomy,
    cost: Tensor | None = None,
    familiar: Tensor | None = None,
    top: int = 5,
) -> Predictions:
    """Gather the predictions from batches of scores, without ever holding all N × K of those.

    With a ``cost``, they include the least-cost ones. With a probe's ``familiar``, they are calibrated.
    """
    parts, ancestors = [], tree.ancestors()
    for scores in batches:
        if not scores.isfinite().all():
            raise FloatingPointError("the trained network's outputs are not finite")
        best, probabilities = scores.topk(min(top, scores.shape[1])), loss.probabilities(scores)
        part = {"ranked": best.indices, "scores": best.values}
        if cost is not None:
            part["cautious"] = least_cost(probabilities, cost)
        if familiar is not None:
            part["probabilities"] = probabilities.gather(1, best.indices)
            part["node_probabilities"], part["nodes"] = likeliest_nodes(probabilities, ancestors)
        parts.append(part)
    whole = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    hedges = Hedges(tree, whole.pop("node_probabilities"), whole.pop("nodes")) if "nodes" in whole else None
    return Predictions(tree, hedges=hedges, familiar=familiar, **whole)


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
