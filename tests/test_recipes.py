from dataclasses import make_dataclass, replace

import pytest
import torch
from torch import nn

from hproto import Experiment, Settings
from hproto.images import View
from hproto.losses import LOSSES
from hproto.networks import Classifier
from hproto.recipes import (
    RECIPES,
    RELEASED,
    Augmentation,
    Recipe,
    RecipeEntry,
    paper_recipe,
    quick_recipe,
    recipe_digest,
)
from hproto.training.optimizers import Muon, build_optimizers, orthogonalize


@pytest.mark.parametrize(
    ("loss", "kind", "rate", "decay", "epochs", "milestones", "drop"),
    [
        ("chps", torch.optim.SGD, 0.1, 5e-4, 200, [60, 120, 160], 0.2),
        ("ce", torch.optim.SGD, 0.1, 5e-4, 200, [60, 120, 160], 0.2),
        ("hps", torch.optim.SGD, 0.01, 1e-4, 250, [100, 200], 0.1),
        ("hbl", torch.optim.Adam, 5e-4, 5e-5, 1110, [1000, 1100], 0.1),
    ],
)
def test_the_papers_optimisers_and_schedules(loss, kind, rate, decay, epochs, milestones, drop):
    recipe = paper_recipe(loss, side=32)
    (optimizer,) = build_optimizers([nn.Parameter(torch.ones(1))], recipe, "float32")
    group = optimizer.param_groups[0]
    assert (type(optimizer), group["weight_decay"], group.get("momentum", 0.9)) == (kind, decay, 0.9)
    assert (recipe.epochs, recipe.batch_size, recipe.sum_loss) == (epochs, 32, loss == "hps")
    assert not recipe.label_smoothing and not recipe.mirror_scores
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, milestones, drop)
    for epoch in range(epochs):
        for step in (7 * epoch, 7 * epoch + 6):
            assert rate * recipe.rate_factor(step, 7) == pytest.approx(group["lr"])
        optimizer.step()
        schedule.step()


def test_the_papers_inputs_and_networks():
    cifar, cub = paper_recipe("chps", side=32), paper_recipe("chps", side=375)
    assert cifar.augmentation == Augmentation(shift=4, mirror=True, rotation=15)
    assert (cub.augmentation, cub.view) == (Augmentation(shift=4, mirror=True), View(224, crop=None))
    small, large = (Classifier(recipe, 100, torch.eye(100, 64)) for recipe in (cifar, cub))
    # torchvision's ResNet-18 has 11,689,512 parameters with its 1,000-way head and 7 × 7 stem.
    with_our_head = 11_689_512 - 513 * (1000 - 64)
    assert sum(map(torch.numel, large.parameters())) == with_our_head
    assert sum(map(torch.numel, small.parameters())) == with_our_head - 64 * 3 * (49 - 9)
    assert small.body.conv1.stride == (1, 1) and isinstance(small.body.maxpool, nn.Identity)
    # PyTorch's default start is uniform within 1/√fan-in, and torchvision's is a wider normal.
    assert small.body.layer1[0].conv1.weight.abs().max() <= 1 / 24 < large.body.layer1[0].conv1.weight.max()


def test_the_quick_schedule_rises_for_a_tenth_and_falls_to_nothing():
    recipe = quick_recipe("chps", side=32)
    factors = torch.tensor([recipe.rate_factor(step, 100) for step in range(100 * recipe.epochs)])
    assert factors.argmax() / len(factors) == pytest.approx(0.1, abs=1e-3)
    assert 0 < factors[0] < 0.01 and 0 < factors[-1] < 0.01 and factors.max() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_orthogonalize_keeps_the_singular_vectors_and_evens_the_values(shape):
    update = 100 * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(update, full_matrices=False)
    inner = left.T @ orthogonalize([update], torch.float32)[0] @ right.T
    assert torch.allclose(inner, inner.diag().diag(), atol=1e-4) and ((inner.diag() - 1).abs() < 0.35).all()


def test_a_muon_step_descends_whatever_the_size_of_the_gradient():
    start, gradient = torch.randn(2, 4, 3, 3, 3, generator=torch.Generator().manual_seed(0))
    ends = []
    for scale in (1e-3, 1e3):
        kernel = nn.Parameter(start.contiguous(memory_format=torch.channels_last))
        kernel.grad = (scale * gradient).contiguous(memory_format=torch.channels_last)
        Muon([kernel], lr=0.1, momentum=0.8, dtype=torch.float32).step()
        ends.append(kernel.detach())
    assert torch.allclose(*ends, atol=1e-5) and ((ends[0] - 2 * start / start.norm()) * gradient).sum() < 0


def test_a_runs_settings_override_its_recipe():
    given = {"learning_rate": 6e-3, "batch_size": 25, "image_size": 32, "epochs": 1}
    experiment = Experiment(Settings.parse(given))
    trainer, sizes = experiment.learner.trainer(), []
    experiment.model.register_forward_pre_hook(lambda _, inputs: sizes.append(tuple(inputs[0].shape)))
    trainer.run_epoch(0)
    assert sizes == [(25, 3, 32, 32)] * 4 and experiment.plan.recipe.augmentation.shift == 4
    assert trainer.step.peak_rates == pytest.approx([0.1, 6e-3])  # Muon's is doubled with AdamW's.


def test_an_unknown_name_in_a_recipe_is_refused():
    recipe = quick_recipe("chps", 8)
    with pytest.raises(ValueError, match="no network 'tiny'"):
        Classifier(replace(recipe, network="tiny"), 10)
    with pytest.raises(ValueError, match="no optimiser 'lion'"):
        build_optimizers([], replace(recipe, optimizer="lion"), "float32")
    for make in (paper_recipe, quick_recipe):
        with pytest.raises(ValueError, match="loss is 'focal'"):
            make("focal", 32)


@pytest.mark.parametrize("loss", [*LOSSES, "mine:margin"])
def test_the_released_recipes_are_known_by_their_hashes(loss):
    assert {name: recipe_digest(name, loss) for name in RELEASED} == RELEASED
    assert RECIPES.keys() - RELEASED.keys() == {"probe"}


def test_a_new_field_changes_a_recipes_hash_only_where_it_is_switched_on(monkeypatch):
    later = make_dataclass("Later", [("erasing", float, 0.0)], bases=(Recipe,), frozen=True)

    def hash_with(**changes):
        entry = RecipeEntry(lambda loss, side: later(**vars(quick_recipe(loss, side)) | changes))
        monkeypatch.setitem(RECIPES, "quick", entry)
        return recipe_digest("quick", "chps")

    assert hash_with() == RELEASED["quick"]
    assert RELEASED["quick"] not in (hash_with(erasing=0.25), hash_with(label_smoothing=0.0))
