"""From class probabilities to a decision that heeds the tree."""

from torch import Tensor

from hproto.scores import widen


def least_cost(probabilities: Tensor, cost: Tensor) -> Tensor:
    """For each row, the class whose expected tree distance from the truth is least (Karthik et al. 2021).

    Args:
        probabilities: N × K.
        cost: K × K, where ``cost[k, j]`` is the cost of predicting k for an image of class j.
    """
    probabilities = widen(probabilities)
    return (probabilities @ cost.to(probabilities).T).argmin(dim=1)
