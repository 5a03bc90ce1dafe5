"""Pretrained networks from timm, an optional extra."""

from types import ModuleType
from typing import Any

from torch import nn

from hproto._support.names import nearest_name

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


def timm_config(name: str) -> Any:
    """The input size, crop and normalisation with which a model was trained."""
    return _timm(name).get_pretrained_cfg(name)


def timm_body(name: str, size: int, pretrained: bool) -> tuple[nn.Module, int]:
    """A timm model without its classifier, and the width of its features."""
    config = timm_config(name)
    # A transformer is built for one size of image. Convolutional networks take any.
    options = {"img_size": size} if config.fixed_input_size and size != config.input_size[-1] else {}
    try:
        body = _timm(name).create_model(name, pretrained=pretrained, num_classes=0, **options)
    except (TypeError, AssertionError) as error:
        raise ValueError(f"{name} cannot take an image_size of {size} ({error})") from error
    except OSError as error:
        raise ValueError(
            f"could not get the weights of {name} ({error}). Load it once on a machine with a network, "
            "and copy that machine's ~/.cache/huggingface here"
        ) from error
    return body, getattr(body, "head_hidden_size", None) or body.num_features
