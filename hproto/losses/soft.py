"""Soft labels: a baseline that puts the tree into the targets."""

from torch import Tensor
from torch.nn.functional import kl_div

from hproto.losses.base import Loss, LossEntry, Setup
from hproto.scores import widen


def _divergence(logits: Tensor, distances: Tensor, beta: float) -> Tensor:
    """``distances`` is B × K: from each image's class to every class, as a share of the largest cost."""
    log_probabilities = widen(logits).log_softmax(dim=1)
    targets = (-beta * distances.to(log_probabilities)).log_softmax(dim=1)
    return kl_div(log_probabilities, targets, reduction="batchmean", log_target=True)


def soft_label_loss(logits: Tensor, labels: Tensor, cost: Tensor, beta: float) -> Tensor:
    """Soft labels (Bertinetto et al. 2020): the KL divergence from softmax(−β·H[y] / max H) to the softmax.

    Args:
        logits: B × K.
        labels: B class numbers.
        cost: K × K, the matrix H.
        beta: The larger it is, the nearer the targets are to one-hot.
    """
    cost = cost.to(widen(logits))
    return _divergence(logits, cost[labels] / cost.max(), beta)


class SoftLabels(Loss):
    """Soft labels on a linear head."""

    distances: Tensor

    def __init__(self, setup: Setup, beta: float) -> None:
        super().__init__(len(setup.tree.paths))
        cost, self.beta = setup.tree.cost_matrix(), beta
        self.register_buffer("distances", cost / cost.max(), persistent=False)

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return _divergence(outputs, self.distances[labels], self.beta)


ENTRY = LossEntry("Soft labels", SoftLabels, "linear", "logits", parameters=("beta",), needs_tree=True)
