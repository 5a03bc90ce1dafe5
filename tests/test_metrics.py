import pytest
import torch
from torch.nn.functional import normalize

from hproto import Taxonomy, metrics

TREE = Taxonomy((("pet", "cat"), ("pet", "dog"), ("car",), ("tool", "sharp", "saw")))
LABELS, PREDICTED = torch.tensor([0, 0, 1, 3]), torch.tensor([0, 1, 2, 0])


def test_costs_of_four_predictions_counted_by_hand():
    # Right; cat as dog, 2 edges; dog as car, 3; saw as cat, 5.
    cost = TREE.cost_matrix()
    assert metrics.hierarchical_cost(PREDICTED, LABELS, cost) == 10 / 4
    assert metrics.mistake_severity(PREDICTED, LABELS, cost.long()) == pytest.approx(10 / 3)
    assert metrics.mistake_severity(LABELS, LABELS, cost) == 0


def test_accuracies_counted_by_hand():
    assert metrics.accuracy(PREDICTED, LABELS) == 25
    assert metrics.accuracy(torch.tensor([[0, 1], [1, 0], [2, 1], [0, 1]]), LABELS) == 75
    assert metrics.level_accuracies(PREDICTED, LABELS, TREE.ancestors()) == [50, 25, 25]


def test_gradient_shares_match_autograd():
    generator = torch.Generator().manual_seed(0)
    cost = Taxonomy.load("digits").cost_matrix()
    embeddings, prototypes = normalize(torch.randn(60, 4, generator=generator)).split([50, 10])
    labels = torch.randint(10, (50,), generator=generator)
    scores = (embeddings @ prototypes.T / 0.5).requires_grad_()
    rivals = (scores.softmax(dim=1) > 0.05) & (cost[labels] > 0)
    own = scores[range(50), labels].exp()
    (-(own / (own + (scores.exp() * rivals).sum(dim=1))).log()).sum().backward()

    found = metrics.pruning_by_distance(embeddings, labels, prototypes, cost, 0.05, temperature=0.5)
    assert list(found["survivors"]) == [2, 4, 6]
    for distance in (2, 4, 6):
        there = cost[labels] == distance
        assert found["survivors"][distance] == pytest.approx(int((rivals & there).sum()) / 50)
        share = scores.grad[there].sum() / scores.grad[rivals].sum()
        assert found["gradient_share"][distance] == pytest.approx(float(share), rel=1e-5)
        assert found["above_chance"][distance] == pytest.approx(
            int((scores.softmax(1) > 0.1)[there].sum()) / 50
        )


def test_without_pruning_all_survive_and_without_contrast_none():
    batch = (torch.eye(4)[:1], torch.tensor([0]), torch.eye(4), TREE.cost_matrix())
    assert metrics.pruning_by_distance(*batch, gamma=0)["survivors"] == {2: 1, 3: 1, 5: 1}
    nothing = metrics.pruning_by_distance(*batch, gamma=None)
    assert nothing["survivors"] == nothing["gradient_share"] == {2: 0, 3: 0, 5: 0}


def test_the_calibration_error_of_five_predictions_counted_by_hand():
    # Four at about 0.95, of which three are right, and one right at 0.45.
    probability, predicted = torch.tensor([0.92, 0.94, 0.94, 1.0, 0.45]), torch.tensor([0, 0, 0, 1, 0])
    error = metrics.calibration_error(probability, predicted, torch.zeros(5, dtype=torch.long))
    assert error == pytest.approx((4 * 0.2 + 0.55) / 5)
