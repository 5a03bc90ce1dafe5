"""One training step: forward, loss, backward and update. A CPU calls it, and a GPU replays it."""

from typing import Any

from torch import Tensor, nn

from hproto.losses.base import Loss
from hproto.recipes import Recipe
from hproto.training.devices import autocast
from hproto.training.optimizers import build_optimizers
from hproto.training.simclr import projector, simclr_loss


class Step:
    """A network with its loss and optimisers.

    All that changes between steps is an argument, and no value is read back from the device. So the
    kernels of one call can be recorded, and replayed for the next.
    """

    def __init__(self, network: Any, loss: Loss, recipe: Recipe, precision: str) -> None:
        self.network, self.loss, self.recipe, self.precision = network, loss, recipe, precision
        self.projector = (
            projector(network.head.in_features).to(network.head.weight.device)
            if recipe.simclr
            else nn.Identity()
        )
        parameters = nn.ModuleList([network, loss, self.projector]).parameters()
        self.optimizers = build_optimizers(parameters, recipe, precision)
        self.peak_rates = [optimizer.param_groups[0]["lr"] for optimizer in self.optimizers]

    def _forward(self, images: Tensor, labels: Tensor, *dropout: Tensor) -> tuple[Tensor, Tensor]:
        """The loss to descend on, and the outputs."""
        if not self.recipe.simclr:
            with autocast(images.device, self.precision):
                outputs = self.network(images, *dropout).float()
            return self.loss(outputs, labels), outputs
        with autocast(images.device, self.precision):
            features = self.network.features(images)
            outputs, projected = (
                self.network.head(features, *dropout).float(),
                self.projector(features).float(),
            )
        return self.loss(outputs, labels) + self.recipe.simclr * simclr_loss(projected), outputs

    def __call__(
        self, rate_factor: float | Tensor, images: Tensor, labels: Tensor, *dropout: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Learn from one batch, and return its mean loss and its B × n outputs.

        Args:
            rate_factor: The share of the peak learning rate.
            images: B images, or their frozen features.
            labels: B class numbers, or B × K shares.
            dropout: The B × width factors on the head's inputs, if the recipe has dropout.
        """
        loss, outputs = self._forward(images, labels, *dropout)
        (loss * len(labels) if self.recipe.sum_loss else loss).backward()
        for optimizer, peak_rate in zip(self.optimizers, self.peak_rates, strict=True):
            optimizer.param_groups[0]["lr"] = peak_rate * rate_factor
            optimizer.step()
            optimizer.zero_grad()
        return loss.detach(), outputs.detach()
