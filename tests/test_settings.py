import pytest
import yaml

from hproto import Settings


def parse(**given):
    return Settings.parse(given)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("hierarchy: no", "uniform"),
        ("hierarchy: 'No'", "uniform"),
        ("gamma: 1e-3", 0.001),
        ("gamma: 1/K", "1/K"),
        ("gamma: 1.0 / k", "1/K"),
        ("gamma: .9/K", "0.9/K"),
        ("gamma: 0/K", 0),
        ("gamma: 0", 0),
        ("loss: cHPS", "chps"),
        ("shots: ALL", "all"),
        ("shots: 10.0", 10),
        ("epochs: None", None),
        ("shuffle_tree: 'false'", False),
        ("dataset: 2024", "2024"),
    ],
)
def test_values_mean_what_was_typed(typed, meant):
    given = yaml.safe_load(typed)
    assert getattr(Settings.parse(given), next(iter(given))) == meant


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"shot": 5}, "'shot'; did you mean 'shots'.*hierarchy"),
        ({"loss": "chsp"}, "loss is 'chsp'; choose from chps, hps, hbl, ce"),
        ({"loss": "ce", "hierarchy": "ful"}, "full, weak, uniform"),
        ({"shots": 0}, "shots is 0"),
        ({"shots": 2.5}, "whole number"),
        ({"shots": True}, "whole number"),
        ({"seed": -1}, "seed"),
        ({"gamma": "1/N"}, "1/K"),
        ({"gamma": 2}, "gamma"),
        ({"temperature": "nan"}, "temperature"),
        ({"device": "gpu"}, "auto, cpu, cuda"),
        ({"dataset": ["a", "b"]}, "dataset"),
        ({"recipe": "paper", "backbone": "resnet18"}, "from scratch"),
    ],
)
def test_bad_settings_are_named_with_the_choices(given, message):
    with pytest.raises(ValueError, match=message):
        Settings.parse(given)


def test_the_papers_rows_are_thirteen_runs():
    rows = {
        parse(loss=loss, gamma=gamma, hierarchy=hierarchy).run_id()
        for loss in ("chps", "hps", "hbl", "ce")
        for gamma in (0, "1/K")
        for hierarchy in ("full", "weak", "no")
    }
    assert len(rows) == 13


def test_every_defining_setting_makes_a_new_run_and_no_other_does():
    base = {"hierarchy": "weak", "backbone": "resnet18"}
    changes = {
        "dataset": "cifar100", "taxonomy": "cub200", "loss": "hps", "gamma": 0, "hierarchy": "full",
        "shots": 5, "seed": 1, "dim": 8, "temperature": 0.2, "epochs": 3, "weakening": 0,
        "distance": "euclidean", "shuffle_tree": True, "backbone": None, "frozen": True,
        "evaluation": "validation",
    }  # fmt: skip
    assert {*changes, "recipe"} == set(Settings().defining())
    runs = [
        base,
        {"hierarchy": "weak", "recipe": "paper"},
        *(base | {name: changes[name]} for name in changes),
    ]
    assert len({Settings.parse(run).run_id() for run in runs}) == len(runs)
    assert parse(device="cpu", out="here", threads=3, precision="float32").run_id() == parse().run_id()


def test_run_ids_stay_as_released():
    assert parse().run_id() == "9e0ae9258de5"


def test_parsed_settings_parse_to_themselves():
    for settings in (parse(), parse(loss="ce"), parse(dataset="cub200", recipe="paper", hierarchy="weak")):
        assert Settings.parse(settings.defining()) == settings


def test_weak_goes_further_in_the_papers_setting_for_cub():
    assert parse(dataset="cub200", recipe="paper", hierarchy="weak").weakening == 0.97
    assert parse(dataset="cifar100", recipe="paper", hierarchy="weak").weakening == 0.85


def test_gamma_as_a_number():
    assert parse(gamma="0.9/K").threshold(200) == pytest.approx(0.0045)
    assert parse(gamma=0.02).threshold(200) == 0.02


def test_a_run_name_is_a_plain_folder_name():
    assert parse(dataset="../my photos/<b>$x;/").run_name("abc") == "bx-chps-1K-full-10shots-seed0-abc"
