"""Every name that a released page shows is still there, in a real module."""

import re
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest
import torch

import hproto
from hproto.cli import main

NAMES = {
    "hproto": "Experiment Settings Taxonomy busemann_loss contrastive_loss cosines distortion_loss "
    "hierarchical_cost hps_loss learn_prototypes load_model mistake_severity predict run uniform_loss "
    "hedged_answers least_cost hxe_loss soft_label_loss",
    "hproto.lab_report": "drawn_photos worst_mistakes confused_pairs class_accuracies reliability_plot "
    "answers_plot metrics_table findings",
    "hproto.studies": "quote load_studies weakened",
    "hproto.losses.base": "FixedPrototypes LossEntry",
    "hproto.figures": "use_style class_matrix image_rows learning_curves mistakes_by_distance PALETTE "
    "HIERARCHY_COLOURS",
    "hproto.course": "check on_circle",
    "hproto.course.drawing": "draw_embeddings live",
    "hproto.images": "load_images",
    "hproto.settings": "notebook_settings",
    "hproto.prototypes": "spreading_steps",
    "hproto.metrics": "pruning_by_distance",
    "hproto.networks": "Classifier",
    "hproto.cli": "main",
    "hproto.recipes": "paper_recipe quick_recipe",
    "hproto.results": "read_rows",
    "hproto.summaries": "sections",
    "hproto.result_plots": "against_shots",
    "hproto.result_tables": "results_table differences_table paper_table",
}
MEMBERS = (
    "cost prototypes model labels train evaluate measure finish history folder held_out_table "
    "settings.recipe plan.recipe.members "
    "settings.parse settings.defining settings.backbone settings.evaluation "
    "plan.drawn plan.held_out plan.split plan.recipe.view plan.recipe.epochs "
    "plan.tree.load plan.tree.paths plan.tree.classes plan.tree.depth plan.tree.cost_matrix "
    "plan.tree.select plan.tree.ancestors plan.tree.tree_order"
)
PARAMETERS = (
    "dataset taxonomy recipe loss gamma hierarchy shots seed dim temperature epochs weakening distance "
    "shuffle_tree backbone frozen evaluation device precision threads cuda_graph out "
    "levels loss_options beta alpha scale guidance learning_rate batch_size image_size mirror crop reuse"
)
FLAGS = {
    "sweep": "--out --jobs --scheduler --dry-run",
    "report": "DIR",
    "prototypes": "--hierarchy --dim --seed --weakening --distance --out",
    "predict": "--device --confidence --top",
    "fit": "--taxonomy --levels --out --parameters",
    "mark": "--out --limit",
}


@pytest.mark.parametrize("module", NAMES)
def test_names(module):
    assert [name for name in NAMES[module].split() if not hasattr(import_module(module), name)] == []


def test_a_star_import_gives_the_released_names():
    assert set(NAMES["hproto"].split()) <= set(hproto.__all__) <= set(dir(hproto))


def test_members_and_parameters():
    experiment = hproto.Experiment(hproto.Settings.parse(dict.fromkeys(PARAMETERS.split())))
    unset = [name for name in MEMBERS.split() if attrgetter(name)(experiment) is None]
    assert unset == ["settings.backbone"]


def test_a_classifier_is_built_from_a_recipe_and_prototypes():
    from hproto.networks import Classifier
    from hproto.recipes import paper_recipe, quick_recipe

    for make in (paper_recipe, quick_recipe):
        for prototypes, width in ((torch.zeros(100, 64), 64), (None, 100)):
            model = Classifier(make(loss="chps", side=32), 100, prototypes=prototypes).eval()
            assert model(torch.zeros(1, 3, 32, 32)).shape == (1, width)


@pytest.mark.parametrize("command", FLAGS)
def test_commands_keep_their_flags(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert set(FLAGS[command].split()) <= set(capsys.readouterr().out.split())


def test_make_targets():
    targets = re.findall(r"^([\w-]+):", (Path(__file__).parents[2] / "Makefile").read_text(), re.M)
    released = "install test test-book check-wheel lint book coursework sync bench clean gpu-check"
    assert set(released.split()) <= set(targets)
