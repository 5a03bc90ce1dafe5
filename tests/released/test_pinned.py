"""Stored results stay valid only while these numbers stay as they are. A better recipe gets a new name."""

import pytest

import hproto
from hproto.images import View
from hproto.recipes import Augmentation, quick_recipe


@pytest.mark.parametrize(
    ("given", "run_id", "losses"),
    [
        ({}, "f44f7849f93e", [1.66436, 1.36525]),
        ({"hierarchy": "weak", "gamma": 0}, "c16becf60076", [2.24228, 2.02123]),
        ({"loss": "hps"}, "6de077f3fddc", [0.8953, 0.55756]),
        ({"loss": "hbl"}, "d71cabe32b90", [4.44586, 4.4225]),
        ({"loss": "ce"}, "749fb77e42ff", [2.25307, 2.00683]),
    ],
)
def test_the_first_epochs_on_digits(given, run_id, losses):
    record = hproto.run(**given, epochs=2, precision="float32", device="cpu", progress=None)
    assert record["run_id"] == run_id
    assert [entry["loss"] for entry in record["history"]] == pytest.approx(losses, abs=2e-3)


@pytest.mark.parametrize(
    ("loss", "run_id", "losses"),
    [
        ("chps", "479a4f9edc3e", [1.83438, 1.77878]),
        ("hps", "800fd8b43eeb", [1.03557, 0.72]),
        ("hbl", "0955e0094e15", [43.9078, 22.65645]),
        ("ce", "6b219fb9c414", [2.34323, 2.25095]),
    ],
)
def test_the_first_steps_of_the_paper_recipe(loss, run_id, losses):
    given = {
        "recipe": "paper",
        "loss": loss,
        "shots": 2,
        "epochs": 3,
        "precision": "float32",
        "device": "cpu",
    }
    experiment = hproto.Experiment(hproto.Settings.parse(given))
    assert experiment.plan.run_id == run_id
    # An epoch is one step here. The third loss already differs between processors.
    assert [entry["loss"] for entry in experiment.train(None)[:2]] == pytest.approx(losses, abs=2e-3)


@pytest.mark.parametrize(
    ("side", "size", "shift", "epochs"), [(8, 8, 1, 40), (32, 32, 2, 40), (375, 64, 4, 80)]
)
def test_the_quick_recipe_at_each_size(side, size, shift, epochs):
    recipe = quick_recipe("chps", side)
    assert (recipe.view, recipe.epochs, recipe.batch_size) == (View(size), epochs, 50)
    assert recipe.augmentation == Augmentation(policy=0.5, shift=shift, reflect=True, mirror=True)
