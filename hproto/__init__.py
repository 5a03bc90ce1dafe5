"""Class prototypes placed on a sphere by a class tree, for learning from a few images a class."""

from hproto.experiment import Experiment, run
from hproto.losses import busemann_loss, contrastive_loss, cosines, hps_loss
from hproto.metrics import hierarchical_cost, mistake_severity
from hproto.prediction import load_model, predict
from hproto.prototypes import distortion_loss, learn_prototypes, uniform_loss
from hproto.settings import Settings
from hproto.taxonomy import Taxonomy

__version__ = "0.1.0"

__all__ = [
    "Experiment",
    "Settings",
    "Taxonomy",
    "busemann_loss",
    "contrastive_loss",
    "cosines",
    "distortion_loss",
    "hierarchical_cost",
    "hps_loss",
    "learn_prototypes",
    "load_model",
    "mistake_severity",
    "predict",
    "run",
    "uniform_loss",
]
