"""Class prototypes placed on a sphere by a class tree, for learning from a few images per class."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hproto._support.version import __version__ as __version__

if TYPE_CHECKING:
    from hproto.decisions import hedged_answers, least_cost
    from hproto.experiment.models import load_model
    from hproto.experiment.prediction import predict
    from hproto.experiment.steps import Experiment, run
    from hproto.losses.chps import contrastive_loss
    from hproto.losses.hbl import busemann_loss
    from hproto.losses.hps import hps_loss
    from hproto.losses.hxe import hxe_loss
    from hproto.losses.soft import soft_label_loss
    from hproto.metrics import hierarchical_cost, mistake_severity
    from hproto.prototypes import distortion_loss, learn_prototypes, uniform_loss
    from hproto.scores import cosines
    from hproto.settings import Settings
    from hproto.taxonomy import Taxonomy

__all__ = [
    "Experiment",
    "Settings",
    "Taxonomy",
    "busemann_loss",
    "contrastive_loss",
    "cosines",
    "distortion_loss",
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

# Searched in this order, so that the mathematics is found without importing the rest.
_MODULES = (
    *("taxonomy", "scores", "prototypes", "decisions", "metrics"),
    *("losses.chps", "losses.hps", "losses.hbl", "losses.soft", "losses.hxe"),
    *("settings", "experiment.steps", "experiment.prediction"),
)


def __getattr__(name: str) -> Any:
    """Import a public name at its first use, so that ``hproto --help`` does not wait for PyTorch."""
    if name in _MODULES:
        return import_module(f"hproto.{name}")
    if name in __all__:
        for module in map(__getattr__, _MODULES):
            if hasattr(module, name):
                return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'hproto' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
