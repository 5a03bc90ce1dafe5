import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hproto import Taxonomy, hedged_answers, least_cost
from hproto.decisions import Hedges, likeliest_nodes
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


SHOP = Taxonomy(
    [
        ("fruit", "apple", "gala"),
        ("fruit", "apple", "fuji"),
        ("fruit", "lime"),
        ("milk",),
        ("veg", "apple", "x"),
    ]
)


@pytest.mark.parametrize(
    ("confidence", "answer"),
    [(0, "fruit apple gala"), (0.5, "fruit apple gala"), (0.7, "fruit apple"), (0.85, "fruit"), (0.9, "")],
)
def test_an_answer_climbs_the_tree_as_the_confidence_rises(confidence, answer):
    probabilities = torch.tensor([[0.5, 0.25, 0.125, 0.0625, 0.0625], [0.01, 0.01, 0.01, 0.96, 0.01]])
    assert hedged_answers(probabilities, SHOP, confidence) == [tuple(answer.split()), ("milk",)]


@given(st.integers(0, 1000), st.floats(0.51, 0.99))
def test_an_answer_is_the_deepest_node_that_reaches_the_confidence(seed, confidence):
    probabilities = (3 * torch.randn(8, 5, generator=torch.Generator().manual_seed(seed))).softmax(dim=1)
    nodes = {path[:depth] for path in SHOP.paths for depth in range(4)}
    for row, answer in zip(
        probabilities.tolist(), hedged_answers(probabilities, SHOP, confidence), strict=True
    ):
        total = {
            node: sum(p for p, path in zip(row, SHOP.paths, strict=True) if path[: len(node)] == node)
            for node in nodes
        }
        assert answer == max((node for node in nodes if total[node] >= confidence), key=len)


def test_the_shares_of_answers_are_counted_by_hand():
    probabilities = torch.tensor([[1.0, 0, 0, 0, 0], [0.5, 0.5, 0, 0, 0], [0, 0, 0, 1, 0], [0.2] * 5])
    hedges = Hedges(SHOP, *likeliest_nodes(probabilities, SHOP.ancestors()))
    assert hedges.shares(torch.tensor([0, 4, 3, 2])) == {"right": 75, "exact": 50, "empty": 25}
    with pytest.raises(ValueError, match="from 0 to 1"):
        hedges.answers(90)
