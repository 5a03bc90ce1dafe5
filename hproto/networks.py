"""The networks that recipes name, and the classifier around them."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torchvision.models import resnet18

from hproto.backbones import TIMM, timm_body
from hproto.losses.base import FixedPrototypes, Loss
from hproto.recipes import Recipe


def _block(inputs: int, outputs: int, pool: bool = False, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    if inputs > 3:
        nn.init.dirac_(convolution.weight[:inputs])  # Start by passing the input on.
    pooling = [nn.MaxPool2d(2)] if pool else []
    return nn.Sequential(convolution, *pooling, nn.BatchNorm2d(outputs), nn.GELU())


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.block = _block(width, width)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.block(maps)


def _small(size: int) -> tuple[nn.Module, int]:
    layers: list[nn.Module] = []
    width = 3
    if size > 32:
        layers, width, size = [_block(3, 16, stride=2)], 16, size // 2
    for following in (32, 96, 192):
        layers += [_block(width, following, pool=size > 4), _Residual(following)]
        width, size = following, size // 2
    # Centred features let the outputs point in every direction from the first step.
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.BatchNorm1d(width, affine=False)]
    return nn.Sequential(*layers), width


def _resnet18(thumbnails: bool) -> tuple[nn.Module, int]:
    body = resnet18()
    body.fc = nn.Identity()
    if thumbnails:
        body.conv1, body.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
        for module in body.modules():
            if isinstance(module, nn.Conv2d):
                module.reset_parameters()  # PyTorch's default, in place of torchvision's own.
    return body, 512


class _Head(nn.Linear):
    def __init__(self, inputs: int, outputs: int, recipe: Recipe) -> None:
        super().__init__(inputs, outputs, bias=recipe.network != "small")
        self.dropout, self.scale = nn.Dropout(recipe.dropout), recipe.output_scale

    def forward(self, features: Tensor) -> Tensor:
        return self.scale * super().forward(self.dropout(features))


BODIES: dict[str, Callable[[Recipe], tuple[nn.Module, int]]] = {
    "small": lambda recipe: _small(recipe.view.size),
    "resnet18": lambda recipe: _resnet18(thumbnails=False),
    "resnet18-cifar": lambda recipe: _resnet18(thumbnails=True),
}


def _body(recipe: Recipe, pretrained: bool) -> tuple[nn.Module, int]:
    if recipe.network.startswith(TIMM):
        return timm_body(recipe.network.removeprefix(TIMM), recipe.view.size, pretrained)
    if recipe.network not in BODIES:
        raise ValueError(f"there is no network {recipe.network!r}; hproto has {', '.join(BODIES)}")
    return BODIES[recipe.network](recipe)


def _rename(old: str, new: str, _: nn.Module, weights: dict[str, Tensor], prefix: str, *__: object) -> None:
    if prefix + old in weights:
        weights[prefix + new] = weights.pop(prefix + old)


class Classifier(nn.Module):
    """A recipe's network from uint8 images to outputs, with the loss that turns those into classes.

    Args:
        recipe: Names the network and the normalisation.
        classes: K.
        prototypes: K × n, or None for a K-way head.
        pretrained: Fetch a timm model's weights. Not needed where saved weights will be loaded.
        loss: The loss to train with, which then decides the head. Without one, the network can only predict.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        recipe: Recipe,
        classes: int,
        prototypes: Tensor | None = None,
        pretrained: bool = True,
        loss: Loss | None = None,
    ) -> None:
        super().__init__()
        loss = loss or (Loss(classes) if prototypes is None else FixedPrototypes(prototypes))
        self.body, width = _body(recipe, pretrained)
        self.head = _Head(width, loss.width, recipe)
        self.loss, self.mirror_scores = loss, recipe.mirror_scores
        for name, values in zip(("mean", "deviation"), recipe.normalisation, strict=True):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1))
        for kernel in (parameter for parameter in self.parameters() if parameter.ndim == 4):
            kernel.data = kernel.data.to(memory_format=torch.channels_last)
        # A weights file has the loss's fixed prototypes under the key "prototypes".
        self.register_state_dict_post_hook(partial(_rename, "loss.prototypes", "prototypes"))
        self.register_load_state_dict_pre_hook(partial(_rename, "prototypes", "loss.prototypes"))

    @property
    def prototypes(self) -> Tensor | None:
        """The K × n fixed prototypes, if the loss has any."""
        return self.loss.prototypes

    def features(self, images: Tensor) -> Tensor:
        """What the head sees: B × width, from B × 3 × size × size values of 0 to 255."""
        return self.body((images - self.mean) / self.deviation)

    def forward(self, images: Tensor) -> Tensor:
        """Raw outputs: B × n embeddings, or B × K logits."""
        return self.head(self.features(images))

    def classify(self, inputs: Tensor) -> Tensor:
        """B × K scores for images, or for their frozen features, as the recipe makes them at test time."""
        if inputs.ndim == 2:
            return self.loss.scores(self.head(inputs))
        scores = self.loss.scores(self(inputs))
        return (scores + self.loss.scores(self(inputs.flip(3)))) / 2 if self.mirror_scores else scores
