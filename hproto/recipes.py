"""Recipes: the network, input, augmentation, optimiser and schedule of a run.

Stored results hold only for the recipe that made them, so a released recipe never changes.
A better one gets a new name.
"""

from dataclasses import dataclass, replace
from typing import Any

from hproto.images import View

RECIPES = ("quick", "paper")
CIFAR_COLOURS = ((0.507, 0.487, 0.441), (0.267, 0.256, 0.276))
PHOTO_COLOURS = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
LARGEST_THUMBNAIL = 48


@dataclass(frozen=True)
class Augmentation:
    """Which changes a recipe makes, in this order.

    Attributes:
        policy: The share of the images that go through AutoAugment, whose policy was searched on CIFAR-10.
        shift: Pad by this many pixels and crop back at a random place.
        reflect: Pad with the mirrored border instead of black.
        mirror: Flip half of the images left to right.
        rotation: Turn by up to this many degrees.
    """

    policy: float = 0.0
    shift: int = 0
    reflect: bool = False
    mirror: bool = False
    rotation: float = 0.0


@dataclass(frozen=True)
class Recipe:
    """Everything about training that the loss and the data do not decide.

    Attributes:
        network: ``small``, ``resnet18-cifar``, ``resnet18``, or ``timm/`` and a model's name.
        view: How an image becomes the input.
        colours: The mean and deviation of each channel.
        augmentation: The random changes to training images.
        optimizer: ``sgd``, ``adam``, ``adamw``, or ``muon`` for the convolutions with AdamW for the rest.
        rate: The peak learning rate of all that Muon does not train.
        weight_decay: That optimiser's weight decay.
        epochs: Passes over the drawn images.
        batch_size: Images a step.
        drops: The fractions of the run at which the rate is multiplied by ``drop``. With none, it rises
            over the first tenth and then falls linearly to zero.
        drop: That factor.
        muon_rate: Muon's peak rate.
        muon_momentum: Muon's momentum.
        sum_loss: Descend on the batch's sum instead of its mean, as HPS's rate assumes.
        dropout: The share of the features that the head loses in training.
        output_scale: Multiplies the head's outputs. Only HBL and cross-entropy see their length.
        label_smoothing: For cross-entropy alone.
        mirror_scores: Predict from the mean of the scores of an image and its mirror image.
    """

    network: str
    view: View
    colours: tuple[tuple[float, ...], tuple[float, ...]]
    augmentation: Augmentation
    optimizer: str
    rate: float
    weight_decay: float
    epochs: int
    batch_size: int
    drops: tuple[float, ...] = ()
    drop: float = 1.0
    muon_rate: float = 0.0
    muon_momentum: float = 0.0
    sum_loss: bool = False
    dropout: float = 0.0
    output_scale: float = 1.0
    label_smoothing: float = 0.0
    mirror_scores: bool = False

    @classmethod
    def from_record(cls, stored: dict[str, Any]) -> "Recipe":
        """The recipe that a run's record holds."""
        view, augmentation = View(**stored["view"]), Augmentation(**stored["augmentation"])
        return replace(cls(**stored), view=view, augmentation=augmentation)

    def rate_factor(self, step: int, steps_per_epoch: int) -> float:
        """The share of the peak rate at a step, counted from 0 over the whole run."""
        if self.drops:
            epoch = step // steps_per_epoch
            return self.drop ** sum(epoch >= max(1, round(at * self.epochs)) for at in self.drops)
        progress = (step + 0.5) / (steps_per_epoch * self.epochs)
        return min(progress / 0.1, (1 - progress) / 0.9)


def paper_recipe(loss: str, side: int) -> Recipe:
    """The paper's setting for CIFAR-100 where images are thumbnails, and its setting for CUB otherwise."""
    recipe = Recipe(
        network="resnet18-cifar",
        view=View(32, crop=None),
        colours=CIFAR_COLOURS,
        augmentation=Augmentation(shift=4, mirror=True, rotation=15),
        optimizer="sgd",
        rate=0.1,
        weight_decay=5e-4,
        epochs=200,
        batch_size=32,
        drops=(60 / 200, 120 / 200, 160 / 200),
        drop=0.2,
    )
    if side > LARGEST_THUMBNAIL:
        changes = Augmentation(shift=4, mirror=True)
        recipe = replace(
            recipe, network="resnet18", view=View(224, crop=None), colours=PHOTO_COLOURS, augmentation=changes
        )
    if loss == "hps":
        drops = (100 / 250, 200 / 250)
        return replace(recipe, rate=0.01, weight_decay=1e-4, epochs=250, drops=drops, drop=0.1, sum_loss=True)
    if loss == "hbl":
        drops = (1000 / 1110, 1100 / 1110)
        return replace(
            recipe, optimizer="adam", rate=5e-4, weight_decay=5e-5, epochs=1110, drops=drops, drop=0.1
        )
    return recipe


def quick_recipe(loss: str, side: int) -> Recipe:
    """A small network, and a schedule of a minute or two for every thousand images on one core."""
    size = 8 if side <= 12 else 32 if side <= LARGEST_THUMBNAIL else 64
    return Recipe(
        network="small",
        view=View(size),
        colours=CIFAR_COLOURS,
        augmentation=Augmentation(policy=0.5, shift=max(1, size // 16), reflect=True, mirror=True),
        optimizer="muon",
        rate=3e-3,
        weight_decay=0.01,
        epochs=80 if size == 64 else 40,
        batch_size=50,
        muon_rate=0.05,
        muon_momentum=0.8,
        # HBL is least at a length of about 0.14, and spends a short run shrinking outputs that start long.
        output_scale={"hbl": 0.01, "ce": 0.3}.get(loss, 1.0),
        label_smoothing=0.2,
        mirror_scores=True,
    )
