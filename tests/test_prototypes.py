import random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from torch.nn.functional import normalize
from torch.optim.optimizer import register_optimizer_step_pre_hook

from hproto import Taxonomy, distortion_loss, learn_prototypes, uniform_loss
from hproto.prototypes import spreading_steps

HIERARCHIES = ("full", "weak", "uniform")


def random_cost(classes, seed):
    chance = random.Random(seed)
    groups = [tuple(chance.choices("abc", k=chance.randint(0, 4))) for _ in range(classes)]
    return Taxonomy(tuple((*group, str(number)) for number, group in enumerate(groups))).cost_matrix()


def random_points(count, seed):
    return normalize(torch.randn(count, 5, generator=torch.Generator().manual_seed(seed)).double())


@given(
    st.integers(2, 30), st.integers(0, 999), st.floats(1e-3, 1e3), st.sampled_from(["cosine", "euclidean"])
)
def test_distortion_ignores_the_scale_of_the_costs(classes, seed, scale, distance):
    points, cost = random_points(classes, seed), random_cost(classes, seed).double()
    assert torch.isclose(
        distortion_loss(points, scale * cost, distance), distortion_loss(points, cost, distance)
    )


@given(st.integers(3, 12), st.integers(0, 999))
def test_the_closed_form_scale_is_the_minimum_found_by_search(classes, seed):
    points, cost = random_points(classes, seed), random_cost(classes, seed)
    pairs = ~torch.eye(classes, dtype=torch.bool)
    chords = torch.cdist(points, points)[pairs]
    search = minimize_scalar(lambda z: float(((z * chords - cost[pairs]) / cost[pairs]).square().mean()))
    assert float(distortion_loss(points, cost, "euclidean")) == pytest.approx(search.fun, abs=1e-9)


@given(st.integers(2, 12), st.integers(0, 999))
def test_uniform_loss_has_the_value_and_gradient_of_equation_1(classes, seed):
    points = random_points(classes, seed).requires_grad_()
    unit = normalize(points)
    written_out = (unit @ unit.T - 2 * torch.eye(classes)).max(dim=1).values.mean()
    ours = uniform_loss(points)
    assert torch.isclose(ours, written_out)
    assert torch.allclose(*(torch.autograd.grad(loss, points)[0] for loss in (ours, written_out)))


def assert_unit_rows(prototypes, classes, dim):
    assert prototypes.shape == (classes, dim) and not prototypes.requires_grad
    assert torch.allclose(prototypes.norm(dim=1), torch.ones(classes), atol=1e-5)


@pytest.mark.filterwarnings("ignore:weak prototypes stopped")
@settings(max_examples=10)
@given(
    st.integers(2, 120), st.integers(0, 999), st.sampled_from(HIERARCHIES), st.sampled_from([2, 3, 16, 64])
)
def test_prototypes_have_unit_rows(classes, seed, hierarchy, dim):
    assert_unit_rows(learn_prototypes(random_cost(classes, seed), hierarchy, dim, seed), classes, dim)


@pytest.mark.parametrize("classes", [2, 1000])
def test_prototypes_have_unit_rows_for_the_smallest_and_a_large_tree(classes):
    # Weak is made from the other two.
    assert_unit_rows(learn_prototypes(random_cost(classes, 0), "weak"), classes, 64)


@pytest.mark.parametrize("name", ["cifar100", "cub200", "digits"])
def test_weak_lies_strictly_between_full_and_uniform(name):
    cost = Taxonomy.load(name).cost_matrix()
    full, weak, uniform = (learn_prototypes(cost, hierarchy) for hierarchy in HIERARCHIES)
    assert uniform_loss(full) > uniform_loss(weak) > uniform_loss(uniform)
    assert distortion_loss(full, cost) < distortion_loss(weak, cost) < distortion_loss(uniform, cost)
    way = (uniform_loss(full) - uniform_loss(weak)) / (uniform_loss(full) - uniform_loss(uniform))
    assert 0.85 <= way < 0.87
    if name == "cifar100":
        assert uniform_loss(uniform) <= 0.035 and distortion_loss(full, cost) <= 0.001


def test_four_uniform_prototypes_in_space_form_a_tetrahedron():
    assert float(uniform_loss(learn_prototypes(random_cost(4, 0), "no", dim=3))) == pytest.approx(
        -1 / 3, abs=0.02
    )


def test_the_seed_alone_fixes_the_prototypes():
    cost, before = random_cost(6, 0), torch.get_rng_state()
    with torch.no_grad():
        first, again, other = (learn_prototypes(cost, "full", seed=seed) for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("option", [{"hierarchy": "ful"}, {"dim": 1}, {"weakening": 2}, {"distance": "l2"}])
def test_impossible_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        learn_prototypes(random_cost(3, 0), **option)


def test_two_classes_at_no_distance_are_refused():
    with pytest.raises(ValueError, match="positive"):
        distortion_loss(random_points(3, 0), torch.zeros(3, 3))


def test_prototypes_that_coincide_are_pointed_out():
    with pytest.warns(UserWarning, match="larger dim"):
        learn_prototypes(1 - torch.eye(200), "uniform", dim=2)


def centred_similarities(cost):
    """The cosines that frame aims at, worked out in float64 with a centring matrix."""
    centring = torch.eye(len(cost), dtype=torch.float64) - 1 / len(cost)
    centred = centring @ (-4 * cost.double() / cost.max()).exp() @ centring
    return (centred / torch.outer(centred.diag(), centred.diag()).sqrt()).float()


@pytest.mark.parametrize(("name", "dim"), [("digits", 9), ("digits", 64), ("cifar100", 99), ("cub200", 256)])
def test_frame_is_exact_where_there_is_room(name, dim):
    cost = Taxonomy.load(name).cost_matrix()
    points = learn_prototypes(cost, "frame", dim)
    assert points.shape == (len(cost), dim)
    torch.testing.assert_close(points @ points.T, centred_similarities(cost), atol=1e-4, rtol=0)


@pytest.mark.parametrize("count", [100, 1000])
def test_frame_in_few_dimensions_keeps_siblings_apart_and_each_distance_right_on_average(count):
    cost = Taxonomy([(str(n // 50), str(n // 5), f"c{n}") for n in range(count)]).cost_matrix()
    points, wanted = learn_prototypes(cost, "frame", 64), centred_similarities(cost)
    cosines = points @ points.T
    assert cosines[cost > 0].max() < 0.8 and torch.equal(points, learn_prototypes(cost, "frame", 64))
    for distance in (2, 4, 6):
        assert abs((cosines - wanted)[cost == distance].mean()) < 0.03


@pytest.mark.parametrize(("classes", "threads"), [(100, 1), (181, 1), (182, 2)])
def test_small_placements_take_one_thread_and_give_the_others_back(classes, threads, monkeypatch):
    cost, seen = 2 + torch.arange(classes)[:, None].bitwise_xor(torch.arange(classes)).float(), set()
    monkeypatch.setattr("hproto.prototypes.STEPS", 3)
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        with register_optimizer_step_pre_hook(lambda *_: seen.add(torch.get_num_threads())):
            placed = learn_prototypes(cost, "full")
            next(spreading_steps(placed))
        assert seen == {threads} and torch.get_num_threads() == 2
        monkeypatch.setattr("hproto.prototypes.SMALL_MATRIX", 0)
        torch.testing.assert_close(learn_prototypes(cost, "full"), placed)
    finally:
        torch.set_num_threads(before)
