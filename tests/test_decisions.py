import torch
from hypothesis import given
from hypothesis import strategies as st

from hproto import Taxonomy, least_cost
from hproto.metrics import mean_distance

COST = Taxonomy([("cat",), ("bird", "owl"), ("bird", "hen"), ("bird", "jay")]).cost_matrix()


def test_three_likely_birds_outweigh_one_likelier_cat():
    # Saying cat costs 3 × 0.7 = 2.1. Saying hen costs 3 × 0.3 + 2 × 0.44 = 1.78.
    probabilities = torch.tensor([[0.3, 0.22, 0.26, 0.22], [0.7, 0.1, 0.1, 0.1]])
    assert least_cost(probabilities, COST).tolist() == [2, 0]


@given(st.integers(0, 1000))
def test_no_class_has_a_lower_expected_cost(seed):
    generator = torch.Generator().manual_seed(seed)
    probabilities, cost = torch.rand(6, generator=generator).softmax(0), torch.rand(6, 6, generator=generator)
    expected = [sum(cost[k, j] * probabilities[j] for j in range(6)) for k in range(6)]
    assert least_cost(probabilities[None], cost).item() == expected.index(min(expected))


def test_the_mean_distance_of_the_best_guesses():
    assert mean_distance(torch.tensor([[0, 1], [2, 0]]), torch.tensor([0, 1]), COST) == (0 + 3 + 2 + 3) / 4
