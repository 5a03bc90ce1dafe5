"""Class prototypes placed on a sphere by a class tree, for learning from a few images per class."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hproto._support.version import __version__ as __version__

if TYPE_CHECKING:
    from hproto.decisions import hedged_answers, least_cost
    from hproto.experiment.models import load_model
    from hproto.experiment.prediction import Predictor, predict
    from hproto.experiment.steps import Experiment, run
    from hproto.losses.chps import contrastive_loss
    from hproto.losses.hbl import busemann_loss
    from hproto.losses.hps import hps_loss
    from hproto.losses.hxe import hxe_loss
    from hproto.losses.soft import soft_label_loss
    from hproto.metrics import hierarchical_cost, mistake_severity
    from hproto.photos.fitting import fit
    from hproto.probe.classifier import ProbeClassifier
    from hproto.prototypes import distortion_loss, learn_prototypes, uniform_loss
    from hproto.scores import cosines
    from hproto.settings import Settings
    from hproto.taxonomy import Taxonomy

__all__ = [
    "Experiment",
    "Predictor",
    "ProbeClassifier",
    "Settings",
    "Taxonomy",
    "busemann_loss",
    "contrastive_loss",
    "cosines",
    "distortion_loss",
    "fit",
    "hedged_answers",
    "hierarchical_cost",
    "hps_loss",
    "hxe_loss",
    "learn_prototypes",
    "least_cost",
    "load_model",
    "mistake_severity",
    "predict",
    "run",
    "soft_label_loss",
    "uniform_loss",
]

# Each module's public names.
_MODULES = {
    "taxonomy": ("Taxonomy",),
    "scores": ("cosines",),
    "prototypes": ("distortion_loss", "learn_prototypes", "uniform_loss"),
    "decisions": ("hedged_answers", "least_cost"),
    "metrics": ("hierarchical_cost", "mistake_severity"),
    "losses.chps": ("contrastive_loss",),
    "losses.hps": ("hps_loss",),
    "losses.hbl": ("busemann_loss",),
    "losses.soft": ("soft_label_loss",),
    "losses.hxe": ("hxe_loss",),
    "probe.classifier": ("ProbeClassifier",),
    "settings": ("Settings",),
    "experiment.steps": ("Experiment", "run"),
    "experiment.models": ("load_model",),
    "experiment.prediction": ("Predictor", "predict"),
    "photos.fitting": ("fit",),
}


def __getattr__(name: str) -> Any:
    """Import a public name at its first use, so that ``hproto --help`` does not wait for PyTorch."""
    if name in _MODULES:
        return import_module(f"hproto.{name}")
    for module, names in _MODULES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"hproto.{module}"), name))
    raise AttributeError(f"module 'hproto' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
