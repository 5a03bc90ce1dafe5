"""What a probe of groceries calls familiar: ``python -m benchmarks.familiar > familiar.csv``.

It needs the folders ``grocery`` and ``cub50`` of the study ``probe``. Each row is one of its draws,
with the percentage of familiar photos among the groceries' test photos, among the birds', and among those of
new products. For the last, the probe is fitted again without every ninth product.
"""

import sys

import pandas as pd

from hproto import Experiment, Settings
from hproto.experiment.models import build_model, place_prototypes
from hproto.images.datasets import load_dataset
from hproto.losses.ridge import solve
from hproto.networks.probe import Probe
from hproto.training.features import FrozenFeatures
from hproto.training.probe import fit_probe

ONE_IN = 9


def measure(shots: int, seed: int) -> dict[str, float]:
    """One row."""
    run = Experiment(Settings.parse({"dataset": "grocery", "recipe": "probe", "shots": shots, "seed": seed}))
    run.train(None)
    plan, whole = run.plan, run.model
    new = plan.tree.classes[seed::ONE_IN]
    tree = plan.tree.select(name for name in plan.tree.classes if name not in new)
    prototypes = place_prototypes(run.settings, tree.cost_matrix(), print)
    without = build_model(run.settings, plan.recipe, tree, prototypes, pretrained=False)
    assert isinstance(whole, Probe) and isinstance(without, Probe)
    features = FrozenFeatures(whole, plan.recipe.view)
    drawn = [sample for sample in plan.drawn if sample.name not in new]
    labels = run.labels(drawn).unique(return_inverse=True)[1]
    fit_probe(without, features(drawn), labels, solve)
    flags = {
        "groceries": whole.familiar(features(plan.held_out)),
        "birds": whole.familiar(features(load_dataset("cub50").test)),
        "new_products": without.familiar(features([one for one in plan.held_out if one.name in new])),
    }
    return {"shots": shots, "seed": seed} | {
        name: 100 * float(one.double().mean()) for name, one in flags.items()
    }


if __name__ == "__main__":
    rows = [measure(shots, seed) for shots in (5, 10) for seed in range(5)]
    pd.DataFrame(rows).round(2).to_csv(sys.stdout, index=False)
