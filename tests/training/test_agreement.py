import math

import pytest
import torch

from hproto.training.agreement import agreement_loss


def test_the_loss_is_simclrs():
    views = torch.randn(6, 4, generator=torch.Generator().manual_seed(0))

    def weight(first, second):
        return math.exp(torch.cosine_similarity(views[first], views[second], dim=0) / 0.2)

    terms = [
        -math.log(weight(row, partner) / sum(weight(row, other) for other in range(6) if other != row))
        for row, partner in enumerate([1, 0, 3, 2, 5, 4])
    ]
    assert agreement_loss(views).item() == pytest.approx(sum(terms) / 6, rel=1e-5)
