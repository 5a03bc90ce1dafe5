import copy
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from hproto import Taxonomy
from hproto.losses.base import Setup
from hproto.losses.ce import CrossEntropy
from hproto.losses.chps import Contrastive
from hproto.networks import Classifier, layout
from hproto.recipes import Augmentation, paper_recipe, quick_recipe
from hproto.training.batches import batch_sizes
from hproto.training.devices import pick_device, pick_precision
from hproto.training.loop import Trainer
from hproto.training.simclr import simclr_loss

RECIPES = {"muon": quick_recipe("chps", 8), "sgd": paper_recipe("chps", 32), "adam": paper_recipe("hbl", 32)}
RECIPES["simclr"] = replace(RECIPES["muon"], simclr=0.075)


def flat(count):
    return Taxonomy([(str(number),) for number in range(count)])


def make_trainer(optimizer, device="cpu", count=21, **options):
    """A small network under one of the recipes' optimisers and schedules, on noise."""
    recipe = replace(RECIPES[optimizer], network="small", view=RECIPES["muon"].view, epochs=4, batch_size=8)
    device = pick_device(device) if device == "cuda" else device  # This sets cuDNN's modes.
    torch.manual_seed(0)
    images = torch.randint(256, (count, 3, 8, 8), dtype=torch.uint8).to(device)
    loss = Contrastive(Setup(flat(4), torch.eye(4)), gamma="1/K", temperature=1)
    model = Classifier(recipe, 4, loss=loss).to(device)
    return Trainer(model, images, torch.arange(count, device=device) % 4, loss, recipe, **options)


def epochs(trainer, checkpoint=None):
    return (one for one in trainer.turns(lambda outputs, labels: {}, checkpoint) if isinstance(one, dict))


def finish(trainer, checkpoint=None):
    list(epochs(trainer, checkpoint))
    return [entry["loss"] for entry in trainer.history], trainer.network.state_dict()


@pytest.mark.parametrize(
    ("count", "sizes"), [(64, [32, 32]), (67, [32, 35]), (68, [32, 32, 4]), (65, [32, 33]), (5, [5])]
)
def test_batch_sizes(count, sizes):
    assert batch_sizes(count, 32) == sizes


@pytest.mark.parametrize("count", [2, 9])
def test_it_trains_on_less_than_a_batch_and_with_one_left_over(count):
    trainer = make_trainer("muon", count=count)
    before = [values.clone() for values in trainer.network.parameters()]
    losses, _ = finish(trainer)
    assert len(losses) == 4 and not any(map(torch.equal, before, trainer.network.parameters()))


@pytest.mark.parametrize("loss", ["ce", "hps"])
def test_the_loop_matches_a_plain_one(loss):
    torch.manual_seed(0)
    features, labels, network = torch.randn(20, 5), torch.arange(20) % 3, nn.Linear(5, 3)
    plain, recipe = copy.deepcopy(network), replace(paper_recipe(loss, 32), epochs=10)
    finish(
        Trainer(
            network,
            features,
            labels,
            CrossEntropy(Setup(flat(3))),
            replace(recipe, augmentation=Augmentation()),
        )
    )

    optimizer = torch.optim.SGD(
        plain.parameters(), recipe.learning_rate, 0.9, weight_decay=recipe.weight_decay
    )
    schedule = torch.optim.lr_scheduler.MultiStepLR(
        optimizer, [3, 6, 8] if loss == "ce" else [4, 8], recipe.milestone_factor
    )
    for _ in range(10):
        optimizer.zero_grad()
        cross_entropy(plain(features), labels, reduction="mean" if loss == "ce" else "sum").backward()
        optimizer.step()
        schedule.step()
    torch.testing.assert_close(network.state_dict(), plain.state_dict())


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("optimizer", RECIPES)
def test_a_resumed_run_ends_exactly_as_an_unbroken_one(optimizer, device, tmp_path):
    new_trainer = partial(make_trainer, optimizer, device, precision=pick_precision(torch.device(device)))
    losses, weights = finish(new_trainer())
    next(epochs(new_trainer(), tmp_path / "checkpoint.pt"))
    resumed = new_trainer()
    trained = epochs(resumed, tmp_path / "checkpoint.pt")
    assert [entry["epoch"] for entry in trained] == [2, 3, 4]
    assert [entry["loss"] for entry in resumed.history] == losses
    torch.testing.assert_close(resumed.network.state_dict(), weights, rtol=0, atol=0)


@pytest.mark.parametrize("optimizer", RECIPES)
def test_a_checkpoint_from_a_device_with_another_layout_goes_on_alike(optimizer, tmp_path, monkeypatch):
    losses, weights = finish(make_trainer(optimizer, count=8))
    with monkeypatch.context() as patch:
        patch.setattr(layout, "CHANNELS_FIRST", ("cpu",))
        elsewhere = make_trainer(optimizer, count=8)
        elsewhere.step.optimizers[-1].param_groups[0]["fused"] = optimizer == "sgd"
        next(epochs(elsewhere, tmp_path / "checkpoint.pt"))
    resumed = make_trainer(optimizer, count=8)
    assert finish(resumed, tmp_path / "checkpoint.pt")[0] == pytest.approx(losses, abs=1e-3)
    torch.testing.assert_close(resumed.network.state_dict(), weights, rtol=0, atol=2e-3)
    assert resumed.step.optimizers[-1].param_groups[0]["fused"] == (optimizer != "sgd")


@pytest.mark.parametrize("optimizer", ["muon", "sgd"])
def test_an_epoch_never_reads_a_value_back_from_the_device(optimizer, monkeypatch):
    # Tensors on the meta device have no values, so any read raises. It has no autocast or fused optimisers.
    trainer = make_trainer(optimizer, "meta", count=64)
    trainer.step.optimizers[-1].param_groups[0]["fused"] = False
    monkeypatch.setattr("hproto.training.step.autocast", lambda *_: nullcontext())
    trainer.step.loss = lambda outputs, labels: outputs.sum()
    loss, outputs, labels = trainer.run_epoch(0)
    assert loss.is_meta and outputs.shape == (64, 4) and labels.shape == (64,)


def test_a_step_adds_simclr_and_trains_a_projector_that_the_network_does_not_keep():
    trainer = make_trainer("simclr")
    network, projector, images, labels = (
        trainer.network,
        trainer.step.projector,
        trainer.inputs[:8],
        trainer.labels[:8],
    )
    with torch.no_grad():
        extra = simclr_loss(projector(network.features(images)))
        expected = trainer.loss(network(images), labels) + 0.075 * extra
    assert float(trainer.step(0.0, images, labels)[0]) == pytest.approx(float(expected), abs=1e-5)

    before = projector[0].weight.clone()
    assert finish(trainer)[1].keys() == make_trainer("muon").network.state_dict().keys()
    assert not torch.equal(before, projector[0].weight)
