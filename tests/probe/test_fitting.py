"""What a fitted head says of itself is true of new features."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from made_up_features import CENTRES, fitted, flat_tree, judged, noise, sample, share, shots_of
from scipy.optimize import minimize_scalar
from sklearn.metrics import roc_auc_score
from torch.nn.functional import cross_entropy, normalize

import hproto
from hproto.metrics import calibration_error
from hproto.probe.calibration import calibrate
from hproto.probe.groups import Grouped, nearest_rows
from hproto.probe.heads import HEADS

# Classes 0 and 1 look alike, as do 2 and 3, and so on.
PAIRS = CENTRES[torch.arange(20) // 2] + 0.25 * CENTRES[20:]


def accuracy(verdict, labels):
    return share(verdict.probabilities.argmax(dim=1) == labels)


@given(st.integers(0, 1000), st.integers(2, 12), st.integers(15, 30))
def test_the_scale_is_the_one_that_a_general_optimiser_finds(seed, classes, each):
    labels = torch.arange(classes).repeat(each)
    logits = noise(len(labels), seed)[:, :classes] + 2 * torch.eye(classes)[labels]
    smoothing = classes / (classes - 1) / (len(labels) + 2)

    def entropy(exponent):
        return float(cross_entropy(math.exp(exponent) * logits.double(), labels, label_smoothing=smoothing))

    found = calibrate(logits, labels, torch.ones(len(labels)).double())[1].mean()
    assert float(found) == pytest.approx(minimize_scalar(entropy, bounds=(-4, 6)).fun, abs=1e-3)


@pytest.mark.parametrize("copies", [1, 10])
def test_forty_right_scenes_give_41_in_42_however_many_shots_they_have(copies):
    logits, labels = torch.eye(2).repeat(20 * copies, 1), torch.arange(2).repeat(20 * copies)
    scale, _ = calibrate(logits, labels, torch.full([40 * copies], 1 / copies).double())
    assert (scale * logits).softmax(dim=1).max() == pytest.approx(41 / 42, abs=0.001)


def test_scores_that_tie_get_the_lowest_scale():
    assert calibrate(torch.ones(4, 2), torch.tensor([0, 1, 0, 1]), torch.ones(4).double())[0] < 0.02


@pytest.mark.parametrize("head", HEADS)
def test_the_estimate_and_the_probabilities_hold_on_new_samples(head):
    features, labels = sample([20] * 10)
    fit = fitted(features, labels, head)
    new, truth = sample([200] * 10, seed=2)
    probability, predicted = judged(fit, new).probabilities.max(dim=1)
    assert len(fit.rows) == 200 and 0.5 < accuracy(fit.left_out, labels) < 0.95
    assert accuracy(fit.left_out, labels) == pytest.approx(share(predicted == truth), abs=0.08)
    assert calibration_error(probability, predicted, truth) < 0.08


def test_shots_of_one_scene_flatter_neither_the_estimate_nor_the_probabilities():
    features, labels = shots_of(*sample([8] * 10), 12)
    fit = fitted(features, labels)
    new, truth = sample([100] * 10, seed=2)
    verdict = judged(fit, new)
    assert fit.sizes.tolist() == [8] * 10 and fit.left_out_scenes == 80
    assert accuracy(fit.left_out, labels) < accuracy(verdict, truth) + 0.06 < 0.8
    assert verdict.probabilities.amax(dim=1).mean() < accuracy(verdict, truth) + 0.06
    assert share(verdict.familiar) > 0.95


@pytest.mark.parametrize("counts", [[182, 2], [182, 1], [182, 2] + [60] * 8])
def test_a_large_class_does_not_vouch_for_a_thin_one_like_it(counts):
    fit = fitted(*sample(counts, spread=1, centres=PAIRS))
    new = normalize(PAIRS[1] + noise(200, 2))
    answers = judged(fit, new).hedges(flat_tree(len(counts))).answers()
    assert share([answer not in ((), ("1",)) for answer in answers]) <= 0.25


def test_a_thin_class_leaves_the_classes_that_are_unlike_it_their_answers():
    fit = fitted(*sample([60, 2] + [60] * 8, spread=1))
    new = normalize(CENTRES[2:10].repeat(20, 1) + noise(160, 2))
    assert share(list(map(bool, judged(fit, new).hedges(flat_tree(10)).answers()))) > 0.9


def test_strays_are_found_and_do_not_make_their_kind_familiar():
    features, labels = sample([20] * 3, spread=0.6)
    others = normalize(CENTRES[30] + 0.6 * noise(200, 5))
    features[[0, 20]] = others[:2]
    fit = fitted(features, labels)
    assert fit.rows[~fit.left_out.familiar].tolist() == [0, 20]
    assert share(judged(fit, others[2:]).familiar) <= 0.05
    assert share(judged(fit, sample([50] * 3, seed=2, spread=0.6)[0]).familiar) > 0.95


@pytest.mark.parametrize("confidence", [0, 0.9])
def test_an_unfamiliar_photo_has_no_answer(confidence):
    verdict = judged(fitted(*sample([30] * 2, spread=0.6)), normalize(noise(100, 5)))
    assert not verdict.familiar.any() and set(verdict.hedges(flat_tree(2)).answers(confidence)) == {()}


def test_a_new_class_ranks_as_novel_and_gets_its_group_for_an_answer():
    centres = CENTRES[torch.arange(13) % 3] + 0.5 * CENTRES[20:33]
    tree = hproto.Taxonomy([(f"group {number % 3}", str(number)) for number in range(12)])
    features, labels = sample([20] * 13, spread=1, centres=centres)
    classifier = hproto.ProbeClassifier(tree).fit(features[:240], labels[:240].tolist())
    new, truth = sample([40] * 13, seed=2, spread=1, centres=centres)
    verdict = classifier.head_(new.double(), new.double())
    assert roc_auc_score(truth == 12, verdict.novelty) > 0.95
    assert share(verdict.new[truth == 12]) > 0.5 and share(verdict.new[truth < 12]) < 0.05
    answers = classifier.hedged_answers(new, confidence=0.5)  # So low that a class would reach it.
    assert {answers[row] for row in (verdict.new & verdict.familiar)[480:].nonzero()[:, 0] + 480} == {
        ("group 0",)
    }
    assert share([len(answer) == 2 for answer in answers[:480]]) > 0.85


@pytest.mark.parametrize("head", HEADS)
def test_a_class_with_one_photo_is_not_drowned_by_large_ones(head):
    fit = fitted(*sample([1] + [30] * 9, spread=0.7), head)
    assert accuracy(judged(fit, sample([50], seed=2, spread=0.7)[0]), 0) > 0.9


@pytest.mark.parametrize("head", HEADS)
def test_one_photo_per_class_gives_a_model_and_no_estimate(head):
    fit = fitted(*sample([1] * 10, spread=0.5), head)
    new, truth = sample([5] * 10, seed=2, spread=0.5)
    assert accuracy(judged(fit, new), truth) == 1 and fit.left_out is None
    assert judged(fit, new).probabilities.max() < 0.6


@pytest.mark.parametrize("shots", [1, 2, 4])
def test_a_handful_of_photos_never_makes_it_surer_than_their_count_allows(shots):
    for seed in range(5):
        verdict = judged(fitted(*sample([shots] * 2, seed)), sample([300] * 2, seed=99)[0])
        assert verdict.probabilities.max() <= (2 * shots + 1) / (2 * shots + 2) + 1e-6


def test_with_two_classes_the_mistakes_are_the_less_sure():
    new, truth = sample([300] * 2, seed=99)
    probability, predicted = judged(fitted(*sample([20] * 2)), new).probabilities.max(dim=1)
    right = predicted == truth
    assert probability[~right].mean() < probability[right].mean() - 0.1
    assert float(probability.mean()) == pytest.approx(share(right), abs=0.1)


def test_photos_labelled_to_a_group_raise_the_accuracy_and_do_not_flatter_the_estimate():
    features, labels = sample([4] * 20, spread=3)
    more, hidden = sample([30] * 20, seed=3, spread=3)
    grouped = Grouped(more, hidden[:, None] // 2 == torch.arange(20) // 2, nearest_rows(more, features))
    new, truth = sample([50] * 20, seed=2, spread=3)
    fit = fitted(features, labels, grouped=grouped)
    found = accuracy(judged(fit, new), truth)
    assert found > accuracy(judged(fitted(features, labels), new), truth) + 0.1
    assert len(fit.rows) == 80 and accuracy(fit.left_out, labels) < found + 0.06


def test_nothing_as_large_as_photos_by_photos_is_made():
    features, labels = sample([600] * 10)
    with torch.profiler.profile(profile_memory=True) as profile:
        fitted(features, labels)
    assert max(event.self_cpu_memory_usage for event in profile.events()) < 4 * len(labels) ** 2 / 2


def test_neither_copies_nor_a_tight_large_class_make_other_photos_unfamiliar():
    features, labels = sample([10, 10], spread=0.6)
    copied = fitted(
        torch.cat([features, features[:1].repeat(80, 1)]), torch.cat([labels, labels[:1].repeat(80)])
    )
    assert judged(copied, features).familiar.all()
    labels = torch.tensor([0] * 180 + [1] * 40)
    uneven = fitted(normalize(CENTRES[labels] + (0.4 + 0.3 * labels[:, None]) * noise(220, 1)), labels)
    assert share(judged(uneven, normalize(CENTRES[1] + 0.7 * noise(200, 2))).familiar) > 0.9


def test_keeping_to_a_group_does_not_undo_the_doubt_of_a_model_with_no_evidence():
    new = sample([20], seed=2, spread=0.5)[0]
    within = fitted(*sample([1] * 40, spread=0.5)).head(new, new, torch.arange(40) < 2).probabilities
    assert within.max() <= 0.75 and not within[:, 2:].any()
