"""Large class trees to measure with."""

from torch import Tensor

from hproto import Taxonomy


def thousand_classes() -> Tensor:
    """The costs of 1,000 classes under three levels of ten."""
    return Taxonomy(tuple((f"{n // 100}", f"{n // 10}", f"{n}") for n in range(1000))).cost_matrix()


def many_species() -> Tensor:
    """The costs of 8,142 classes, as many as iNaturalist 2018 has, under six levels of groups."""
    return Taxonomy(
        tuple(tuple(str(n // size) for size in (1400, 330, 140, 30, 7, 2, 1)) for n in range(8142))
    ).cost_matrix()
