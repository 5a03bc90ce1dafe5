"""A large class tree to measure with."""

from torch import Tensor

from hproto import Taxonomy


def thousand_classes() -> Tensor:
    """The costs of 1,000 classes under three levels of ten."""
    return Taxonomy(tuple((f"{n // 100}", f"{n // 10}", f"{n}") for n in range(1000))).cost_matrix()
