"""Pretrained networks from timm. It is imported at first use, since that takes seconds."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from hproto._support.names import nearest_name

TIMM = "timm/"


@cache
def timm_config(name: str) -> Any:
    """The input size, crop and normalisation with which a model was trained."""
    import timm

    known = timm.list_pretrained()
    if name not in known and name not in {model.partition(".")[0] for model in known}:
        raise ValueError(
            f"backbone is {name!r}, which timm lacks; the nearest is {nearest_name(name, known)!r}"
        )
    return timm.get_pretrained_cfg(name)


def _create(name: str, size: int, pretrained: bool) -> nn.Module:
    import timm

    config = timm_config(name)
    # A transformer is built for one size of image. Convolutional networks take any.
    resized = config.fixed_input_size and size != config.input_size[-1]
    options: dict[str, Any] = {"img_size": size} if resized else {}
    return timm.create_model(name, pretrained=pretrained, num_classes=0, **options)


@cache
def _inspect(name: str, size: int) -> tuple[int, bool]:
    """A model's width of features, and whether it has layer norm. It is tried without its weights."""
    try:
        with torch.random.fork_rng([]), torch.no_grad():
            body = _create(name, size, pretrained=False).eval()
            features = body(torch.zeros(1, 3, size, size))
    except (TypeError, AssertionError, RuntimeError) as error:
        raise ValueError(f"{name} cannot take an image_size of {size} ({error})") from error
    if not isinstance(features, Tensor) or features.ndim != 2:
        given = (
            " × ".join(map(str, features.shape[1:])) if isinstance(features, Tensor) else "several sets of"
        )
        raise ValueError(
            f"backbone {name} gives {given} values for an image, not one vector; choose an image classifier"
        )
    return features.shape[1], any(isinstance(module, nn.LayerNorm) for module in body.modules())


def has_layer_norm(name: str) -> bool:
    """Whether a model normalises as transformers do."""
    return _inspect(name, timm_config(name).input_size[-1])[1]


def timm_body(name: str, size: int, pretrained: bool) -> tuple[nn.Module, int]:
    """A timm model without its classifier, and the width of its features."""
    width, _ = _inspect(name, size)
    try:
        return _create(name, size, pretrained), width
    except OSError as error:
        raise ValueError(
            f"could not download the weights of {name}. On a machine with a network, run: hf download "
            f"{timm_config(name).hf_hub_id} model.safetensors. Then copy its ~/.cache/huggingface to this "
            f"machine, and set HF_HUB_OFFLINE=1 here. The cause was: {error}"
        ) from error
