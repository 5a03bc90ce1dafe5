"""A run's prototypes and network: new from its settings, or trained from its folder."""

import os
from pathlib import Path

import torch
from torch import Tensor

from hproto.experiment.records import WEIGHTS, read_record
from hproto.losses import loss_entry
from hproto.losses.base import Setup
from hproto.losses.own import OwnFunction
from hproto.networks import Classifier, Ensemble, Model
from hproto.networks.probe import Probe
from hproto.prototypes import Note, learn_prototypes
from hproto.recipes import Recipe
from hproto.settings import Settings
from hproto.taxonomy import Taxonomy
from hproto.training.tensors import load_tensors

MOST_PROBE_DIMENSIONS = 1024


def place_prototypes(settings: Settings, cost: Tensor, note: Note) -> Tensor | None:
    """The run's K × dim fixed prototypes, or None if its loss has none."""
    if settings.hierarchy is None:
        return None
    options = settings.select("hierarchy", "dim", "seed", "weakening", "distance")
    # A probe's prototypes get all the room that they can use, up to more than its features can fill.
    options.setdefault("dim", min(max(2, len(cost) - 1), MOST_PROBE_DIMENSIONS))
    placed = learn_prototypes(cost, **options, note=note)
    if settings.shuffle_tree:  # The same geometry, dealt to the classes at random.
        return placed[torch.randperm(len(placed), generator=torch.Generator().manual_seed(settings.seed))]
    return placed


def build_model(
    settings: Settings,
    recipe: Recipe,
    tree: Taxonomy,
    prototypes: Tensor | None,
    own: OwnFunction | None = None,
    pretrained: bool = True,
) -> Model:
    """The untrained network or ensemble with its loss, on the CPU. The run's seed alone decides its start."""
    entry = loss_entry(settings.loss)
    setup = Setup(tree, prototypes, label_smoothing=recipe.label_smoothing, **settings.select("dim"))
    options = {"function": own.call} if own else settings.select(*entry.parameters)
    kind = Probe if entry.solve else Classifier
    with torch.random.fork_rng([]):
        torch.manual_seed(settings.seed)
        networks = [
            kind(network, len(tree.paths), pretrained=pretrained, loss=entry.build(setup, **options))
            for network in recipe.networks
        ]
    return Ensemble(networks) if recipe.members else networks[0]


def load_model(run: str | os.PathLike[str]) -> Model:
    """The trained network or ensemble in a run's folder, on the CPU, in evaluation mode.

    It needs neither the data nor the taxonomy file, and reads tensors only, never pickled code. The function
    of a user's own loss is not imported.
    """
    folder = Path(run).expanduser()
    record, weights = read_record(folder), load_tensors(folder / WEIGHTS)
    settings, recipe = Settings.from_stored(record["settings"]), Recipe.from_record(record["recipe"])
    misfit = f"{folder / WEIGHTS} does not hold the weights of the run beside it"
    prototypes = next((values for key, values in weights.items() if key.endswith("prototypes")), None)
    if settings.hierarchy and not isinstance(prototypes, Tensor):
        raise ValueError(misfit)
    model = build_model(settings, recipe, Taxonomy(record["paths"]), prototypes, pretrained=False)
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(misfit) from error
    return model.eval()
