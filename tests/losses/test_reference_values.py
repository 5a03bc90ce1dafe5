"""Values from the code of Landrieu and Sainte Fare Garnot (Eq. 1, Eq. 2, cost) and of Ghadimi Atigh et al.
(Busemann), and from evaluating the formulas directly (HPS, Eq. 3)."""

import json
from pathlib import Path

import pytest
import torch

import hproto

FACTS = json.loads((Path(__file__).parents[1] / "facts" / "reference_values.json").read_text())
COST, LABELS = torch.tensor(FACTS["cost"]), torch.tensor(FACTS["labels"])
PROTOTYPES = torch.tensor(FACTS["prototypes"], dtype=torch.float64)
EMBEDDINGS = torch.tensor(FACTS["embeddings"], dtype=torch.float64)
BATCH = (EMBEDDINGS, LABELS, PROTOTYPES)

OURS = {
    "uniform_loss": lambda: hproto.uniform_loss(PROTOTYPES),
    "distortion_loss_cosine": lambda: hproto.distortion_loss(PROTOTYPES, COST),
    "distortion_loss_euclidean": lambda: hproto.distortion_loss(PROTOTYPES, COST, "euclidean"),
    "hps_loss": lambda: hproto.hps_loss(*BATCH),
    "busemann_loss": lambda: hproto.busemann_loss(*BATCH),
    "contrastive_loss_gamma_0": lambda: hproto.contrastive_loss(*BATCH),
    "contrastive_loss_gamma_1_over_K": lambda: hproto.contrastive_loss(*BATCH, gamma=1 / len(COST)),
    "average_hierarchical_cost": lambda: hproto.hierarchical_cost(
        hproto.cosines(EMBEDDINGS, PROTOTYPES).argmax(dim=1), LABELS, COST.double()
    ),
}


@pytest.mark.parametrize("name", FACTS["expected"])
def test_reference_value(name):
    assert float(OURS[name]()) == pytest.approx(FACTS["expected"][name], abs=1e-9)
