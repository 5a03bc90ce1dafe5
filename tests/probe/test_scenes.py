import torch
from hypothesis import given
from hypothesis import strategies as st
from made_up_features import sample, shots_of
from sklearn.metrics import adjusted_rand_score
from torch.nn.functional import normalize

from hproto.probe import scenes
from hproto.probe.scenes import NEVER, assign_folds, find_scenes


def test_unrelated_photos_are_each_a_scene():
    assert len(find_scenes(*sample([20] * 5)).unique()) == 100


@given(st.integers(2, 6), st.integers(2, 12), st.integers(0, 100))
def test_the_shots_of_a_scene_are_found(count, each, seed):
    found = find_scenes(*shots_of(*sample([count] * 4, seed), each))
    assert adjusted_rand_score(found, torch.arange(4 * count).repeat(each)) == 1


def test_looser_scenes_are_mostly_found_where_the_whole_collection_has_them():
    found = find_scenes(*shots_of(*sample([6] * 4), 6, shake=0.05))
    assert adjusted_rand_score(found, torch.arange(24).repeat(6)) > 0.85


def test_a_class_too_large_for_one_block_keeps_most_scenes_whole(monkeypatch):
    monkeypatch.setattr(scenes, "BLOCK", 100)
    found = find_scenes(*shots_of(*sample([100, 10]), 3, shake=0.001))
    assert adjusted_rand_score(found, torch.arange(110).repeat(3)) > 0.97


def test_a_class_of_photos_that_are_all_alike_is_one_scene_and_is_never_left_out():
    features, labels = sample([10] * 4)
    features[:10] = normalize(features[0] + 0.05 * features[:10])
    found = find_scenes(features, labels)
    assert len(found[:10].unique()) == 1 and len(found.unique()) == 31
    assert (assign_folds(found, labels, 10) == NEVER).tolist() == [True] * 10 + [False] * 30


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 8)), min_size=1))
def test_an_occasion_stays_in_one_fold_and_every_class_can_be_learned_without_any_fold(pairs):
    labels, occasions = torch.tensor(pairs).T
    labels = labels.unique(return_inverse=True)[1]
    folds = assign_folds(find_scenes(sample([len(pairs)])[0], labels, occasions), labels, 3)
    for occasion in occasions.unique():
        assert len(set(folds[occasions == occasion].tolist()) - {NEVER}) <= 1
    for fold in range(3):
        assert torch.equal(labels[folds != fold].unique(), labels.unique())


def test_look_alikes_do_not_join_sites_that_hold_several_classes():
    features, labels = sample([8] * 7)
    sites = torch.arange(8).repeat(7)
    for label in range(7):
        features[9 * label + 1] = features[9 * label]
    assert adjusted_rand_score(find_scenes(features, labels, sites), sites) == 1


def test_a_rare_class_that_was_seen_at_two_sites_is_left_out_at_each():
    labels, sites = torch.tensor([0] * 20 + [1] * 2), torch.tensor([*range(20), 0, 10])
    assert NEVER not in assign_folds(sites, labels, 10)
