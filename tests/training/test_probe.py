"""The probe's mathematics, on made-up features. Those with a real backbone are in tests/test_fit.py."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from sklearn.linear_model import LogisticRegression, Ridge
from torch.nn.functional import cross_entropy, normalize

import hproto
from hproto.losses import FITTED
from hproto.losses.base import Setup
from hproto.metrics import calibration_error
from hproto.networks.probe import Probe
from hproto.recipes import quick_recipe
from hproto.training.probe import calibrate, calibration_note, fit_probe, pose

TREE = hproto.Taxonomy.load("digits")
FRAME = hproto.learn_prototypes(TREE.cost_matrix(), "frame", dim=9)
WIDTH = 192  # That of quick's network, which stands in for a backbone.
CENTRES = torch.randn(10, WIDTH, generator=torch.Generator().manual_seed(0))


def sample(counts, seed=1, noise=4.0, width=WIDTH):
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    scatter = torch.randn(len(labels), WIDTH, generator=torch.Generator().manual_seed(seed))
    return normalize((CENTRES[labels] + noise * scatter)[:, :width]), labels


def fitted(features, labels, loss="ridge"):
    probe = Probe(quick_recipe(loss, 8), 10, False, FITTED[loss].build(Setup(TREE, FRAME))).eval()
    return probe, fit_probe(probe, features, labels, FITTED[loss].solve)


def problem_of(features, labels):
    return pose(features, labels, FRAME)


def landings(outputs, labels):
    return torch.stack([outputs[labels == label].mean(dim=0) for label in range(10)])


@pytest.mark.parametrize("width", [6, 100])
def test_ridge_and_its_left_out_predictions_are_those_of_refitting(width):
    features, labels = sample([1, 2, 3, 6, 2, 2, 4, 2, 3, 2], width=width)
    features[7] = normalize(features[6] + 0.01, dim=0)  # Two shots of one scene.
    problem = problem_of(features, labels)
    x, targets, weights = problem.features, problem.prototypes[labels], problem.weights
    assert weights[0] == 6 * weights[6] and 0 not in problem.left_out[:, 0]
    assert any({6, 7} <= set(group) for group in problem.left_out.tolist())
    for solution in list(FITTED["ridge"].solve(problem))[::5]:
        whole = Ridge(solution.penalty).fit(x, targets, weights)
        torch.testing.assert_close(solution.weight, torch.tensor(whole.coef_))
        torch.testing.assert_close(solution.bias, torch.tensor(whole.intercept_))
        torch.testing.assert_close(
            solution.buffers["landings"], landings(torch.tensor(whole.predict(x)), labels)
        )
        for group, output in zip(problem.left_out.tolist(), solution.left_out, strict=True):
            kept = [row for row in range(len(x)) if row not in group]
            without = Ridge(solution.penalty).fit(x[kept], targets[kept], weights[kept])
            outputs = torch.tensor(without.predict(x))
            torch.testing.assert_close(
                output, torch.cosine_similarity(outputs[group[:1]], landings(outputs[kept], labels[kept]))
            )


def test_logistic_regression_is_scikit_learns():
    features, labels = sample([3, 5] * 5, width=20)
    for solution in list(FITTED["logistic"].solve(problem_of(features, labels)))[:3]:
        theirs = LogisticRegression(C=1 / solution.penalty, class_weight="balanced", tol=1e-8, max_iter=5000)
        expected = torch.tensor(theirs.fit(features.double(), labels).predict_proba(features.double()))
        ours = (features.double() @ solution.weight.T + solution.bias).softmax(dim=1)
        torch.testing.assert_close(ours, expected, atol=3e-3, rtol=0)


def test_the_nearest_mean_leaves_a_photo_out_of_its_own_class():
    features, labels = sample([3] * 10)
    (solution,) = FITTED["means"].solve(problem_of(features, labels))

    def cosine(first, second, dim):
        return float(torch.cosine_similarity(first, second, dim))

    assert float(solution.left_out[0, 0]) == pytest.approx(
        cosine(features[0], features[1:3].mean(0), 0), abs=1e-6
    )
    assert float(solution.left_out[0, 1]) == pytest.approx(
        cosine(features[0], features[3:6].mean(0), 0), abs=1e-6
    )


@given(st.integers(0, 1000), st.integers(2, 12), st.integers(5, 200))
def test_the_scale_is_the_one_that_a_general_optimiser_finds(seed, classes, count):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.randint(classes, (count,), generator=generator)
    logits = torch.randn(count, classes, generator=generator) + 2 * torch.eye(classes)[labels]
    smoothing = classes / (classes - 1) / (count + 2)

    def entropy(exponent):
        return float(cross_entropy(math.exp(exponent) * logits.double(), labels, label_smoothing=smoothing))

    best = minimize_scalar(entropy, bounds=(-4, 6))
    assert calibrate(logits, labels)[1] == pytest.approx(best.fun, abs=1e-3)


def test_a_few_right_predictions_do_not_make_it_certain():
    logits, labels = torch.eye(2).repeat(2, 1), torch.arange(2).repeat(2)
    assert (calibrate(logits, labels)[0] * logits).softmax(dim=1).max() == pytest.approx(5 / 6, abs=0.01)


@pytest.mark.parametrize("loss", FITTED)
def test_probabilities_hold_on_new_samples(loss):
    probe, entry = fitted(*sample([20] * 10), loss)
    features, labels = sample([200] * 10, seed=2)
    probability, predicted = probe.loss.probabilities(probe.classify(features)).detach().max(dim=1)
    assert 50 < entry["accuracy"] < 95 and entry["left_out"] == 200
    assert calibration_error(probability, predicted, labels) < 0.08


def test_bursts_of_one_scene_do_not_make_it_too_sure_or_too_picky():
    scenes, labels = sample([8] * 10)
    shake = torch.randn(3 * len(scenes), WIDTH, generator=torch.Generator().manual_seed(3))
    probe, entry = fitted(scenes.repeat(3, 1) + 0.02 * shake, labels.repeat(3))
    single, single_entry = fitted(scenes, labels)
    features = sample([100] * 10, seed=2)[0]
    sure = [
        one.loss.probabilities(one.classify(features)).amax(dim=1).mean().item() for one in (probe, single)
    ]
    assert entry["accuracy"] < single_entry["accuracy"] + 5 < 90 and sure[0] < sure[1] + 0.05
    assert probe.familiar(features).double().mean() > 0.9


def test_only_what_is_like_the_training_photos_is_familiar():
    probe, _ = fitted(*sample([20] * 10, noise=1))
    assert probe.familiar(sample([50] * 10, seed=2, noise=1)[0]).double().mean() > 0.95
    assert not probe.familiar(torch.randn(100, WIDTH, generator=torch.Generator().manual_seed(3))).any()


@pytest.mark.parametrize("loss", FITTED)
def test_a_class_with_one_photo_is_not_drowned_by_large_ones(loss):
    probe, _ = fitted(*sample([1] + [30] * 9, noise=0.7), loss)
    assert (probe.classify(sample([50], seed=2, noise=0.7)[0]).argmax(dim=1) == 0).double().mean() > 0.9


@pytest.mark.parametrize("loss", FITTED)
def test_one_photo_per_class_works_and_is_said_to_be_uncalibrated(loss):
    probe, entry = fitted(*sample([1] * 10, noise=0.5), loss)
    features, labels = sample([5] * 10, seed=2, noise=0.5)
    assert torch.equal(probe.classify(features).argmax(dim=1), labels)
    assert "too few to calibrate" in calibration_note(entry["left_out"])
    assert "too few to calibrate well" in calibration_note(10) and calibration_note(50) is None


def test_nothing_as_large_as_photos_by_photos_is_made():
    features, labels = sample([600] * 10)
    with torch.profiler.profile(profile_memory=True) as profile:
        fitted(features, labels)
    assert max(event.self_cpu_memory_usage for event in profile.events()) < 4 * len(labels) ** 2 / 2


def two_classes(shots, seed):
    """The probabilities of a probe of two classes on new samples, and whether each prediction is right."""
    tree = hproto.Taxonomy([("a",), ("b",)])
    loss = FITTED["ridge"].build(Setup(tree, hproto.learn_prototypes(tree.cost_matrix(), "frame", dim=2)))
    probe = Probe(quick_recipe("ridge", 8), 2, False, loss).eval()
    fit_probe(probe, *sample([shots] * 2, seed), FITTED["ridge"].solve)
    features, labels = sample([300] * 2, seed=99)
    probability, predicted = loss.probabilities(probe.classify(features)).detach().max(dim=1)
    return probability, predicted == labels


def test_with_two_classes_the_mistakes_are_the_less_sure():
    probability, right = two_classes(20, seed=1)
    assert probability[~right].mean() < probability[right].mean() - 0.1
    assert probability.mean().item() == pytest.approx(right.double().mean().item(), abs=0.1)


@pytest.mark.parametrize("shots", [1, 2, 4])
def test_a_handful_of_photos_never_makes_it_surer_than_their_count_allows(shots):
    for seed in range(5):
        assert two_classes(shots, seed)[0].max() <= (2 * shots + 1) / (2 * shots + 2) + 1e-6


def test_logits_that_tie_get_the_lowest_scale():
    assert calibrate(torch.ones(4, 2), torch.tensor([0, 1, 0, 1]))[0] < 0.02
