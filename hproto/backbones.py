"""Pretrained networks from timm, an optional extra."""

from dataclasses import replace
from types import ModuleType

from torch import nn

from hproto._support.names import nearest_name
from hproto.images import View
from hproto.recipes import Augmentation, Recipe

TIMM = "timm/"


def _timm(name: str) -> ModuleType:
    """The timm package, once it is known to have pretrained weights by this name."""
    try:
        import timm
    except ImportError as error:
        raise ValueError("a backbone needs timm: pip install timm, or hproto's extra [pretrained]") from error
    known = timm.list_pretrained()
    if name not in known and name not in {model.partition(".")[0] for model in known}:
        raise ValueError(
            f"backbone is {name!r}, which timm lacks; the nearest is {nearest_name(name, known)!r}"
        )
    return timm


def timm_body(name: str, pretrained: bool) -> tuple[nn.Module, int]:
    """A timm model without its classifier, and the width of its features."""
    timm = _timm(name)
    try:
        body = timm.create_model(name, pretrained=pretrained, num_classes=0)
    except OSError as error:
        raise ValueError(
            f"could not get the weights of {name} ({error}). Load it once on a machine with a network, "
            "and copy that machine's ~/.cache/huggingface here"
        ) from error
    return body, getattr(body, "head_hidden_size", None) or body.num_features


def backbone_recipe(name: str, loss: str, frozen: bool) -> Recipe:
    """The ``quick`` recipe for a pretrained model, with that model's own preprocessing."""
    config = _timm(name).get_pretrained_cfg(name)
    size = config.input_size[-1]
    crop = min(config.crop_pct, 1.0) if config.crop_mode != "squash" else None
    recipe = Recipe(
        network=TIMM + name,
        view=View(size, crop, config.interpolation),
        colours=(tuple(config.mean), tuple(config.std)),
        augmentation=Augmentation(shift=size // 14, reflect=True, mirror=True),
        optimizer="adamw",
        rate=1e-3,
        weight_decay=0.05,
        epochs=10,
        batch_size=32,
        output_scale=0.03 if loss == "hbl" else 1.0,
        label_smoothing=0.1,
    )
    return (
        replace(recipe, augmentation=Augmentation(), rate=3e-3, epochs=50, dropout=0.5) if frozen else recipe
    )
