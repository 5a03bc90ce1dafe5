"""The baselines, against their formulas written out with plain loops."""

import math
from itertools import permutations

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy

from hproto import Taxonomy, hxe_loss, soft_label_loss
from hproto.losses import LOSSES
from hproto.losses.base import Setup

TREE = Taxonomy([("a", "b", "cat"), ("a", "b", "dog"), ("a", "c", "owl"), ("plant", "oak"), ("rock",)])
COST = TREE.cost_matrix()
SEEDS = st.integers(0, 1000)


def batch(seed):
    generator = torch.Generator().manual_seed(seed)
    return 3 * torch.randn(7, 5, generator=generator), torch.randint(5, (7,), generator=generator)


def softmax(values):
    return [math.exp(value) / sum(map(math.exp, values)) for value in values]


def mean_over(outputs, labels, formula):
    return pytest.approx(sum(map(formula, outputs.tolist(), labels.tolist())) / len(labels), rel=1e-4)


def build(name, **options):
    return LOSSES[name].build(Setup(TREE, dim=5), **options)


@given(SEEDS, st.floats(0, 30))
def test_soft_labels(seed, beta):
    def formula(logits, label):
        targets = softmax([-beta * cost / 5 for cost in COST[label].tolist()])
        return sum(t * math.log(t / p) for t, p in zip(targets, softmax(logits), strict=True))

    expected = mean_over(*batch(seed), formula)
    assert soft_label_loss(*batch(seed), COST, beta) == expected == build("soft", beta=beta)(*batch(seed))


@given(SEEDS, st.floats(0, 2))
def test_hierarchical_cross_entropy(seed, alpha):
    def formula(logits, label):
        def mass(node):
            return sum(
                p for p, path in zip(softmax(logits), TREE.paths, strict=True) if path[: len(node)] == node
            )

        path = TREE.paths[label]
        depths = range(1, len(path) + 1)
        return -sum(math.exp(-alpha * d) * math.log(mass(path[:d]) / mass(path[: d - 1])) for d in depths)

    expected = mean_over(*batch(seed), formula)
    assert hxe_loss(*batch(seed), TREE, alpha) == expected == build("hxe", alpha=alpha)(*batch(seed))


def test_both_become_cross_entropy_and_stay_finite_on_huge_logits():
    logits, labels = batch(0)
    logits = (1000 * logits).requires_grad_()
    for loss in (hxe_loss(logits, labels, TREE, 0), soft_label_loss(logits, labels, COST, 1000)):
        torch.testing.assert_close(loss, cross_entropy(logits, labels))
        assert torch.autograd.grad(loss, logits)[0].isfinite().all()


@given(SEEDS)
def test_the_cosine_head(seed):
    loss = build("cosine", scale=4)

    def formula(output, label):
        def cosine(point):
            return (
                sum(a * b for a, b in zip(output, point, strict=True))
                / math.hypot(*output)
                / math.hypot(*point)
            )

        return -math.log(softmax([4 * cosine(point) for point in loss.points.tolist()])[label])

    assert loss(*batch(seed)).item() == mean_over(*batch(seed), formula)


@given(SEEDS)
def test_guided_prototypes(seed):
    loss = build("guided", guidance=3)
    points = loss.points.tolist()
    ratios = [math.dist(points[k], points[j]) / COST[k, j].item() for k, j in permutations(range(5), 2)]
    best_scale = sum(ratios) / sum(ratio**2 for ratio in ratios)
    distortion = sum((best_scale * ratio - 1) ** 2 for ratio in ratios) / len(ratios)

    def formula(output, label):
        return 3 * distortion - math.log(softmax([-math.dist(output, point) for point in points])[label])

    assert loss(*batch(seed)).item() == mean_over(*batch(seed), formula)
