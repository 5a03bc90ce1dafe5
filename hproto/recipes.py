"""Recipes: the network, input, augmentation, optimiser and schedule of a run.

Stored results hold only for the recipe that made them, so a released recipe never changes.
A better one gets a new name.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from hproto._support.hashing import digest
from hproto.backbones import TIMM, Architecture, architecture_of, timm_config
from hproto.images import View
from hproto.losses import loss_entry

CIFAR_NORMALISATION = ((0.507, 0.487, 0.441), (0.267, 0.256, 0.276))
PHOTO_NORMALISATION = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
LARGEST_THUMBNAIL = 48
WARM_UP = 0.1
GENTLE_AREA = 0.8
PROBE_BACKBONE = "vit_small_patch16_224.augreg_in21k"
# The probe's values of the setting ``loss``, and whether each aims at prototypes.
PROBE_HEADS = {"ridge": True, "logistic": False, "means": False}
DINOV2_SIZE = 224  # Its own 518 pixels take six times as long.
# For fine-tuning a network with layer norm, such as a transformer, which the usual rate would unsettle.
LAYER_NORM_RATE = 3e-4


@dataclass(frozen=True)
class Augmentation:
    """Which changes a recipe makes, in this order.

    Attributes:
        blend: The share of the images that are faded into another of their class.
        operation: The share of the images that go through one of AutoAugment's operations, at any strength.
        policy: The share of the images that go through AutoAugment, whose policy was searched on CIFAR-10.
        areas: Stretch a random window, whose share of the area lies in this range, to the full size.
        jitter: Change brightness, contrast and saturation, each by up to this share.
        shift: Pad by this many pixels and crop back at a random place.
        reflect: Pad with the mirrored border instead of black.
        mirror: Flip half of the images left to right.
        rotation: Turn by up to this many degrees.
        mixup: The share of the images that are mixed with another of any class, labels and all.
    """

    policy: float = 0.0
    areas: tuple[float, ...] = ()
    jitter: float = 0.0
    shift: int = 0
    reflect: bool = False
    mirror: bool = False
    rotation: float = 0.0
    blend: float = 0.0
    mixup: float = 0.0
    operation: float = 0.0


@dataclass(frozen=True)
class Recipe:
    """Everything about training that the loss and the data do not decide.

    A probe trains nothing, so its recipe has only a network and its input.

    Attributes:
        network: A name in ``networks.bodies.BODIES``, or ``timm/`` and a model's name. Or names in
            ``networks.stems.STEMS``, joined by ``+``, for the small network behind those stems.
        view: How an image becomes the input.
        normalisation: The mean and deviation of each channel.
        augmentation: The random changes to training images.
        optimizer: ``sgd``, ``adam``, ``adamw``, or ``muon`` for the convolutions with AdamW for the rest.
        learning_rate: The peak learning rate of all that Muon does not train.
        weight_decay: That optimiser's weight decay.
        epochs: Passes over the drawn images.
        batch_size: Images a step.
        milestones: The fractions of the run at which the learning rate drops. With none, it rises over the
            first tenth and then falls linearly to zero.
        milestone_factor: What it is multiplied by at each.
        muon_learning_rate: Muon's peak rate.
        muon_momentum: Muon's momentum.
        sum_loss: Descend on the batch's sum instead of its mean, as HPS's rate assumes.
        dropout: The share of the features that the head loses in training.
        output_scale: Multiplies the head's outputs, for the losses that see their length.
        label_smoothing: For the losses that are a cross-entropy on one-hot labels.
        mirror_scores: Predict from the mean of the scores of an image and its mirror image.
        widths: Those of the three stages, where the network is one of our small ones.
        members: For an ensemble, the recipe of each network. The other fields are then the first one's.
        architecture: How to build a timm model that is named by a repository or a folder.
        simclr: The weight of SimCLR's loss. With any, a batch holds two views of each of its images.
    """

    network: str
    view: View
    normalisation: tuple[tuple[float, ...], tuple[float, ...]]
    augmentation: Augmentation = Augmentation()
    optimizer: str = ""
    learning_rate: float = 0.0
    weight_decay: float = 0.0
    epochs: int = 0
    batch_size: int = 0
    milestones: tuple[float, ...] = ()
    milestone_factor: float = 1.0
    muon_learning_rate: float = 0.0
    muon_momentum: float = 0.0
    sum_loss: bool = False
    dropout: float = 0.0
    output_scale: float = 1.0
    label_smoothing: float = 0.0
    mirror_scores: bool = False
    widths: tuple[int, ...] = (32, 96, 192)
    members: tuple["Recipe", ...] = ()
    architecture: Architecture = None
    simclr: float = 0.0

    @property
    def views(self) -> int:
        """How many changed copies of an image an epoch trains on."""
        return 2 if self.simclr else 1

    @property
    def networks(self) -> tuple["Recipe", ...]:
        """The recipe of each network that is trained."""
        return self.members or (self,)

    @property
    def total_epochs(self) -> int:
        """The epochs of all those networks together."""
        return sum(network.epochs for network in self.networks)

    @property
    def passes(self) -> int:
        """How many times a run trains on each drawn image."""
        return sum(network.epochs * network.views for network in self.networks)

    def rate_factor(self, step: int, steps_per_epoch: int) -> float:
        """The share of the peak learning rate at a step, counted from 0 over the whole run."""
        if self.milestones:
            epoch = step // steps_per_epoch
            passed = sum(epoch >= max(1, round(share * self.epochs)) for share in self.milestones)
            return self.milestone_factor**passed
        progress = (step + 0.5) / (steps_per_epoch * self.epochs)
        return min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))

    def with_network(self, network: str) -> "Recipe":
        """The recipe with a user's network, or an untrained timm model, in place of each of its own."""
        architecture = architecture_of(network.removeprefix(TIMM)) if network.startswith(TIMM) else None
        members = tuple(member.with_network(network) for member in self.members)
        return replace(self, network=network, architecture=architecture, members=members)

    def adjusted(
        self,
        epochs: int | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        image_size: int | None = None,
        mirror: bool = True,
        crop: bool = True,
    ) -> "Recipe":
        """The recipe under a run's own settings.

        Muon's learning rate keeps its ratio to the other, and the shift its ratio to the image's size.
        """
        size = image_size or self.view.size
        rate = learning_rate or self.learning_rate
        shift = self.augmentation.shift and max(1, self.augmentation.shift * size // self.view.size)
        areas = self.augmentation.areas
        if areas and not crop:  # What tells the classes apart may lie at the edges.
            areas = (max(areas[0], GENTLE_AREA), areas[1])
        shared = (epochs, learning_rate, batch_size, image_size, mirror, crop)
        return replace(
            self,
            view=replace(self.view, size=size, crop=self.view.crop if crop else None),
            augmentation=replace(
                self.augmentation, shift=shift, areas=areas, mirror=self.augmentation.mirror and mirror
            ),
            mirror_scores=self.mirror_scores and mirror,
            epochs=epochs or self.epochs,
            learning_rate=rate,
            muon_learning_rate=self.muon_learning_rate
            and self.muon_learning_rate * (rate / self.learning_rate),
            batch_size=batch_size or self.batch_size,
            members=tuple(member.adjusted(*shared) for member in self.members),
        )


# The paper ran HPS and HBL in their authors' own settings, and every other loss in one of its own.
AUTHORS_SETTINGS: dict[str, dict[str, Any]] = {
    "hps": {
        "learning_rate": 0.01,
        "weight_decay": 1e-4,
        "epochs": 250,
        "milestones": (100 / 250, 200 / 250),
        "milestone_factor": 0.1,
        "sum_loss": True,
    },
    "hbl": {
        "optimizer": "adam",
        "learning_rate": 5e-4,
        "weight_decay": 5e-5,
        "epochs": 1110,
        "milestones": (1000 / 1110, 1100 / 1110),
        "milestone_factor": 0.1,
    },
}


def paper_recipe(loss: str, side: int) -> Recipe:
    """The paper's setting for CIFAR-100 where images are thumbnails, and its setting for CUB otherwise.

    ``side`` is the images' typical shorter side in pixels, as for every recipe.
    """
    loss_entry(loss)  # This refuses an unknown name.
    recipe = Recipe(
        network="resnet18-cifar",
        view=View(32, crop=None),
        normalisation=CIFAR_NORMALISATION,
        augmentation=Augmentation(shift=4, mirror=True, rotation=15),
        optimizer="sgd",
        learning_rate=0.1,
        weight_decay=5e-4,
        epochs=200,
        batch_size=32,
        milestones=(60 / 200, 120 / 200, 160 / 200),
        milestone_factor=0.2,
    )
    if side > LARGEST_THUMBNAIL:
        changes = Augmentation(shift=4, mirror=True)
        recipe = replace(
            recipe,
            network="resnet18",
            view=View(224, crop=None),
            normalisation=PHOTO_NORMALISATION,
            augmentation=changes,
        )
    return replace(recipe, **AUTHORS_SETTINGS.get(loss, {}))


def quick_recipe(loss: str, side: int) -> Recipe:
    """A small network, and a schedule of a minute or two for every thousand images on one core."""
    size = 8 if side <= 12 else 32 if side <= LARGEST_THUMBNAIL else 64
    return Recipe(
        network="small",
        view=View(size),
        normalisation=CIFAR_NORMALISATION,
        augmentation=Augmentation(policy=0.5, shift=max(1, size // 16), reflect=True, mirror=True),
        optimizer="muon",
        learning_rate=3e-3,
        weight_decay=0.01,
        epochs=80 if size == 64 else 40,
        batch_size=50,
        muon_learning_rate=0.05,
        muon_momentum=0.8,
        # HBL is least at a length of about 0.14, and spends a short run shrinking outputs that start long.
        output_scale={"embeddings": 1.0, "logits": 0.3, "hyperbolic": 0.01}[loss_entry(loss).outputs],
        label_smoothing=0.2,
        mirror_scores=True,
    )


def _with_stems(quick: Recipe, stems: str, widths: tuple[int, ...], dropout: float = 0.0) -> Recipe:
    """``quick`` with another network. A stem halves the resolution, which 8 px images cannot spare."""
    changed = replace(quick, widths=widths, dropout=dropout)
    return changed if quick.view.size == 8 else replace(changed, network=stems, muon_learning_rate=0.1)


def strong_recipe(loss: str, side: int) -> Recipe:
    """``quick`` with a wider network behind two fixed stems."""
    return _with_stems(quick_recipe(loss, side), "wavelet+whitening", (128, 192, 320), dropout=0.2)


def ensemble_recipe(loss: str, side: int) -> Recipe:
    """``strong`` and three smaller networks. Their stems differ, and so do their mistakes."""
    quick, strong = quick_recipe(loss, side), strong_recipe(loss, side)
    areas = (GENTLE_AREA if quick.view.size == 8 else 0.4, 1.15)
    windows = replace(quick.augmentation, shift=0, areas=areas, jitter=0.4)
    others = (
        _with_stems(quick, "wavelet+coarse", (96, 160, 256), dropout=0.2),
        _with_stems(quick, "patches", (96, 96, 192)),
        _with_stems(replace(quick, augmentation=windows), "wavelet", (48, 96, 192)),
    )
    return replace(strong, members=(strong, *others))


def _mixed(loss: str, side: int, stems: str | None) -> Recipe:
    quick = quick_recipe(loss, side)
    is_tiny = quick.view.size == 8
    areas = (GENTLE_AREA if is_tiny else 0.4, 1.15)
    return replace(
        quick,
        network=stems if stems and not is_tiny else quick.network,
        widths=(128, 256, 448),
        augmentation=Augmentation(
            blend=0.4, operation=0.6, policy=1.0, areas=areas, jitter=0.1, mirror=True, mixup=0.4
        ),
        simclr=0.075,
        learning_rate=1e-3,
        muon_learning_rate=0.12,
        epochs=120,
        batch_size=100,
    )


def mixed_recipe(loss: str, side: int) -> Recipe:
    """A wide network behind two stems, trained for longer on images mixed within and between classes."""
    return _mixed(loss, side, "wavelet+coarse")


def mixed_ensemble_recipe(loss: str, side: int) -> Recipe:
    """``mixed``, and two more networks that are trained alike: one with no stem, and one with patches."""
    mixed = mixed_recipe(loss, side)
    return replace(mixed, members=(mixed, _mixed(loss, side, None), _mixed(loss, side, "patches")))


def pretrained_network(name: str) -> Recipe:
    """A timm model with its own preprocessing, and no training."""
    architecture = architecture_of(name)
    config = timm_config(name, architecture)
    crop = min(config.crop_pct, 1.0) if config.crop_mode != "squash" else None
    return Recipe(
        network=TIMM + name,
        view=View(config.input_size[-1], crop, config.interpolation),
        normalisation=(tuple(config.mean), tuple(config.std)),
        architecture=architecture,
    )


def backbone_recipe(name: str, loss: str, frozen: bool) -> Recipe:
    """The ``quick`` recipe for a pretrained model."""
    return _on_backbone(pretrained_network(name), loss, frozen)


def _on_backbone(network: Recipe, loss: str, frozen: bool) -> Recipe:
    recipe = replace(
        network,
        augmentation=Augmentation(shift=network.view.size // 14, reflect=True, mirror=True),
        optimizer="adamw",
        learning_rate=1e-3,
        weight_decay=0.05,
        epochs=10,
        batch_size=32,
        output_scale=0.03 if loss_entry(loss).outputs == "hyperbolic" else 1.0,
        label_smoothing=0.1,
    )
    if frozen:
        return replace(recipe, augmentation=Augmentation(), learning_rate=3e-3, epochs=50, dropout=0.5)
    return recipe


def probe_recipe(loss: str, side: int) -> Recipe:
    """The probe's default network, which stays frozen."""
    return pretrained_network(PROBE_BACKBONE)


@dataclass(frozen=True)
class RecipeEntry:
    """One value of the ``recipe`` setting.

    Attributes:
        build: From the ``loss`` setting and the images' typical shorter side to the recipe.
        takes_backbone: Whether a pretrained model may replace its network and training.
        crops: Whether it can cut an image to its central square.
        weakening: The default of that setting, for the built-in taxonomies on which it has its own.
        defaults: Other settings whose default it changes.
    """

    build: Callable[[str, int], Recipe]
    takes_backbone: bool = False
    crops: bool = True
    weakening: Mapping[str, float] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)


MIXED_DEFAULTS = {"hierarchy": "frame", "temperature": 0.4}
RECIPES = {
    "quick": RecipeEntry(quick_recipe, takes_backbone=True),
    "paper": RecipeEntry(paper_recipe, crops=False, weakening={"cub200": 0.97, "cub200-corrected": 0.97}),
    "strong": RecipeEntry(strong_recipe, defaults={"hierarchy": "frame"}),
    "ensemble": RecipeEntry(ensemble_recipe, defaults={"hierarchy": "frame"}),
    "mixed": RecipeEntry(mixed_recipe, defaults=MIXED_DEFAULTS),
    "mixed-ensemble": RecipeEntry(mixed_ensemble_recipe, defaults=MIXED_DEFAULTS),
    "probe": RecipeEntry(
        probe_recipe,
        takes_backbone=True,
        defaults={"backbone": PROBE_BACKBONE, "hierarchy": "frame", "features": "auto"},
    ),
}

# The hash of each recipe as it was released.
RELEASED = {
    "quick": "05baae1f8d266fa253cb114b",
    "paper": "a496dd2d7f0aa5bf90c50457",
    "strong": "1e5c58c989859e6f35a2b852",
    "ensemble": "1aeffebc5756df0c08953d1b",
    "mixed": "044b31c6c23d5f06a744f1a3",
    "mixed-ensemble": "03b3480aee24b06ed3a8ef76",
    "backbone": "4cca4390b526bc3aeab990f4",
}


def _in_use(recipe: Recipe) -> dict[str, Any]:
    """A recipe's fields that are not zero or empty. So a new field that is off by default changes no hash."""
    return asdict(
        recipe, dict_factory=lambda fields: {name: value for name, value in sorted(fields) if value}
    )


def recipe_digest(name: str, loss: str) -> str:
    """A hash of a recipe's variants: for each size of image, each kind of loss, and this ``loss``.

    The name ``backbone`` stands for the training of a pretrained network.
    """

    def variants(loss: str) -> str:
        if name == "backbone":
            network = Recipe("", View(224), PHOTO_NORMALISATION)
            return repr([_in_use(_on_backbone(network, loss, frozen)) for frozen in (False, True)])
        return repr([_in_use(RECIPES[name].build(loss, side)) for side in (8, 32, 224)])

    kinds = list(map(variants, ("chps", "hps", "hbl", "ce")))
    this = variants(loss)
    return digest(repr([WARM_UP, *kinds, None if this in kinds else this]).encode())


def edited_recipe_id(name: str, loss: str) -> str | None:
    """A recipe's hash, if it is not the released one of that name."""
    return None if (found := recipe_digest(name, loss)) == RELEASED.get(name) else found
