"""From class probabilities to a decision that heeds the tree."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hproto.scores import widen
from hproto.taxonomy import Taxonomy

CONFIDENCE = 0.9


def least_cost(probabilities: Tensor, cost: Tensor) -> Tensor:
    """For each row, the class whose expected tree distance from the truth is least (Karthik et al. 2021).

    Args:
        probabilities: N × K.
        cost: K × K, where ``cost[k, j]`` is the cost of predicting k for an image of class j.
    """
    probabilities = widen(probabilities)
    return (probabilities @ cost.to(probabilities).T).argmin(dim=1)


def check_confidence(confidence: float) -> None:
    """Refuse a confidence that is no probability."""
    if not 0 <= confidence <= 1:
        raise ValueError(f"confidence is {confidence}; give a probability from 0 to 1, such as 0.9")


def likeliest_nodes(probabilities: Tensor, ancestors: Tensor) -> tuple[Tensor, Tensor]:
    """For each row and each level of ``Taxonomy.ancestors()``, the likeliest node's probability and number.

    A node's probability is the sum over the classes under it. Both results are N × depth.
    """
    probabilities = probabilities.cpu().double()
    sums = (torch.zeros_like(probabilities).index_add_(1, nodes, probabilities) for nodes in ancestors)
    values, nodes = zip(*(level.max(dim=1) for level in sums), strict=True)
    return torch.stack(values, dim=1), torch.stack(nodes, dim=1)


@dataclass(frozen=True)
class Hedges:
    """What N predictions can answer at any confidence: a tree, and what :func:`likeliest_nodes` gave."""

    tree: Taxonomy
    probabilities: Tensor
    nodes: Tensor

    def answers(self, confidence: float = CONFIDENCE) -> list[tuple[str, ...]]:
        """For each prediction, the path to the deepest node that reaches the confidence, or ``()``."""
        check_confidence(confidence)
        paths = [
            {node: path[:level] for node, path in zip(nodes, self.tree.paths, strict=True)}
            for level, nodes in enumerate(self.tree.ancestors().tolist(), 1)
        ]
        depths = (self.probabilities >= confidence).sum(dim=1)  # No node is likelier than its parent.
        return [
            paths[depth - 1][nodes[depth - 1]] if depth else ()
            for depth, nodes in zip(depths.tolist(), self.nodes.tolist(), strict=True)
        ]

    def shares(self, labels: Tensor, confidence: float = CONFIDENCE) -> dict[str, float]:
        """The percentages of the answers that are ``right``, that name a class (``exact``) and are ``empty``.

        An answer is right if it is the true class or a group above it. So an empty one, the root, is right.
        """
        answers = self.answers(confidence)
        classes = set(self.tree.paths)
        truths = (self.tree.paths[label] for label in labels.tolist())
        counts = {
            "right": sum(
                truth[: len(answer)] == answer for answer, truth in zip(answers, truths, strict=True)
            ),
            "exact": sum(answer in classes for answer in answers),
            "empty": answers.count(()),
        }
        return {name: 100 * count / len(answers) for name, count in counts.items()}


@dataclass(frozen=True)
class Verdict:
    """What a model makes of N images. Only a calibrated one gives the last three parts.

    Attributes:
        scores: N × K.
        probabilities: N × K.
        familiar: N flags, for whether an image is like the training images.
        novelty: N values, which are higher for images of classes that the model has not seen.
        new: N flags, for whether an image is probably of such a class.
    """

    scores: Tensor
    probabilities: Tensor
    familiar: Tensor | None = None
    novelty: Tensor | None = None
    new: Tensor | None = None

    def cpu(self) -> "Verdict":
        """The same on the CPU."""
        return Verdict(**{name: part.cpu() for name, part in vars(self).items() if part is not None})

    def split(self, size: int) -> list["Verdict"]:
        """The verdicts on batches of this many of the images."""
        parts = {name: part.split(size) for name, part in vars(self).items() if part is not None}
        return [
            Verdict(**dict(zip(parts, batch, strict=True))) for batch in zip(*parts.values(), strict=True)
        ]

    def hedges(self, tree: Taxonomy) -> Hedges:
        """Its answers. An unfamiliar image has none, and a new one's is at most a group."""
        ancestors = tree.ancestors()
        probabilities, nodes = likeliest_nodes(self.probabilities, ancestors)
        if self.new is not None:
            ended = (
                torch.tensor([len(path) for path in tree.paths]) <= torch.arange(1, tree.depth + 1)[:, None]
            )
            is_class = torch.zeros_like(ended).scatter_(1, ancestors, ended).gather(1, nodes.T).T
            probabilities[self.new[:, None] & is_class] = -1
        if self.familiar is not None:
            probabilities[~self.familiar] = -1
        return Hedges(tree, probabilities.cummin(dim=1).values, nodes)


def hedged_answers(
    probabilities: Tensor | np.ndarray, taxonomy: Taxonomy, confidence: float = CONFIDENCE
) -> list[tuple[str, ...]]:
    """For each row, the path to the deepest node whose classes together reach the confidence.

    The path is empty if no group does. Below a confidence of a half several nodes can, and then a class goes
    before a group, and the likelier before the less likely.

    Args:
        probabilities: N × K, as a tensor or an array.
        taxonomy: The tree of the K classes.
        confidence: From 0 to 1.
    """
    values = probabilities if isinstance(probabilities, Tensor) else torch.from_numpy(np.array(probabilities))
    if values.shape[1:] != (len(taxonomy.paths),):
        raise ValueError(
            f"probabilities has the shape {tuple(values.shape)}; give a row for each image, and a column for "
            f"each of the tree's {len(taxonomy.paths):,} classes"
        )
    return Hedges(taxonomy, *likeliest_nodes(values, taxonomy.ancestors())).answers(confidence)
