"""A run's prototypes and network: new from its settings, or trained from its folder."""

import os
from pathlib import Path

import torch
from torch import Tensor

from hproto._support.hashing import weights_digest
from hproto.experiment.folder import WEIGHTS, whole_run
from hproto.experiment.probing import Probe, build_probe, load_probe, most_dimensions
from hproto.experiment.records import Record, read_record
from hproto.losses import loss_entry
from hproto.losses.base import Setup
from hproto.losses.own import OwnFunction
from hproto.networks import Classifier, Ensemble, Model
from hproto.prototypes import Note, learn_prototypes
from hproto.recipes import Recipe
from hproto.settings import Settings
from hproto.taxonomy import Taxonomy
from hproto.training.tensors import load_tensors


def place_prototypes(settings: Settings, cost: Tensor, note: Note) -> Tensor | None:
    """The run's K × dim fixed prototypes, or None if its loss has none."""
    if settings.hierarchy is None:
        return None
    options = settings.select("hierarchy", "dim", "seed", "weakening", "distance")
    options.setdefault("dim", most_dimensions(len(cost)))  # Only a probe has no dim.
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
) -> Model | Probe:
    """The untrained network or ensemble with its loss, on the CPU. The run's seed alone decides its start."""
    with torch.random.fork_rng([]):
        torch.manual_seed(settings.seed)
        if settings.is_probe:
            return build_probe(recipe, pretrained)
        entry = loss_entry(settings.loss)
        setup = Setup(tree, prototypes, label_smoothing=recipe.label_smoothing, **settings.select("dim"))
        options = {"function": own.call} if own else settings.select(*entry.parameters)
        networks = [
            Classifier(network, len(tree.paths), pretrained=pretrained, loss=entry.build(setup, **options))
            for network in recipe.networks
        ]
    return Ensemble(networks) if recipe.members else networks[0]


def stored_model(folder: Path, record: Record) -> Model | Probe:
    """The model of the run in ``folder``, whose record has been read."""
    weights = load_tensors(whole_run(folder) / WEIGHTS)
    settings = Settings.from_stored(record["settings"])
    recipe = Recipe.from_record(record["recipe"])
    misfit = ValueError(
        f"{folder / WEIGHTS} does not hold the weights of the run beside it; put back that run's own"
    )
    if not all(isinstance(values, Tensor) for values in weights.values()):
        raise misfit
    prototypes = next((values for key, values in weights.items() if key.endswith("prototypes")), None)
    is_other = "weights_id" in record and record["weights_id"] != weights_digest(weights)
    if is_other or (settings.hierarchy and prototypes is None):
        raise misfit
    try:
        if settings.is_probe:
            with torch.random.fork_rng([]):
                return load_probe(recipe, record, weights).eval()
        model = build_model(settings, recipe, Taxonomy(record["paths"]), prototypes, pretrained=False)
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise misfit from error
    return model.eval()


def load_model(run: str | os.PathLike[str]) -> Model | Probe:
    """The trained network, ensemble or probe in a run's folder, on the CPU, in evaluation mode.

    It needs neither the data nor the taxonomy file, and reads tensors only, never pickled code. The function
    of a user's own loss is not imported.
    """
    folder = Path(run).expanduser()
    return stored_model(folder, read_record(folder))
