"""From settings to a checked plan: the images, tree and recipe of a run, before any training."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from hproto import taxonomy
from hproto._support.hashing import digest
from hproto.backbones import backbone_recipe
from hproto.images import Sample, datasets
from hproto.images.datasets import Dataset, draw, load_dataset, validation_images
from hproto.recipes import Recipe, paper_recipe, quick_recipe
from hproto.settings import Settings
from hproto.taxonomy import Taxonomy


@dataclass(frozen=True)
class Plan:
    """What a run will train on and how.

    Attributes:
        settings: As given.
        tree: The classes that have images, in label order; flat if there is no taxonomy.
        drawn: The few training images.
        held_out: The images to evaluate on.
        split: In words, where the division into training and test images comes from.
        recipe: With the run's own number of epochs.
        images_id: A hash of a user's folder, or None for a built-in dataset.
        tree_id: A hash of a user's taxonomy, or None for a built-in one.
        notes: What the user should know, for the record.
    """

    settings: Settings
    tree: Taxonomy
    drawn: list[Sample]
    held_out: list[Sample]
    split: str
    recipe: Recipe
    images_id: str | None
    tree_id: str | None
    notes: list[str]

    @property
    def run_id(self) -> str:
        """What identifies the run."""
        return self.settings.run_id(self.images_id, self.tree_id)

    @property
    def run_name(self) -> str:
        """The name of the run's folder, unless ``out`` gives another."""
        return self.settings.run_name(self.run_id)


def _recipe(settings: Settings, side: int) -> Recipe:
    if settings.backbone:
        recipe = backbone_recipe(settings.backbone, settings.loss, bool(settings.frozen))
    else:
        recipe = (paper_recipe if settings.recipe == "paper" else quick_recipe)(settings.loss, side)
    if settings.dataset == "digits":
        recipe = replace(recipe, augmentation=replace(recipe.augmentation, mirror=False), mirror_scores=False)
    return replace(recipe, epochs=settings.epochs or recipe.epochs)


def _tree_of(names: set[str], whole: Taxonomy | None, settings: Settings) -> Taxonomy:
    try:
        if whole is None:
            return Taxonomy(tuple((name,) for name in sorted(names)))
        known = whole.classes
        return whole.select([*sorted(names.difference(known)), *(name for name in known if name in names)])
    except ValueError as error:
        against = f" do not fit the taxonomy {settings.taxonomy}" if whole else ""
        raise ValueError(f"the classes of {settings.dataset}{against}: {error}") from None


def make_plan(settings: Settings, load: Callable[[str], Dataset] = load_dataset) -> Plan:
    """Check that a run can start, and make its draw. Pass a cached ``load`` to plan many runs.

    Raises:
        ValueError: Naming the setting or file at fault.
    """
    whole = Taxonomy.load(settings.taxonomy) if settings.taxonomy else None
    dataset = load(settings.dataset)
    if whole is None and settings.hierarchy in ("full", "weak"):
        raise ValueError(
            f"hierarchy {settings.hierarchy} needs a class tree: set taxonomy to a file or one of "
            f"{', '.join(taxonomy.BUILT_IN)}. Without one, use hierarchy uniform or loss ce"
        )
    counts = Counter(sample.name for sample in dataset.train)
    tree = _tree_of(set(counts), whole, settings)
    held_out = dataset.test
    if settings.evaluation == "validation":
        held_out = validation_images(dataset.train, settings.shots, settings.seed)

    notes, wanted = [], 0 if settings.shots == "all" else int(settings.shots)
    if short := [f"{name} ({count})" for name, count in counts.items() if count < wanted]:
        notes.append(
            f"classes with fewer than {settings.shots} training images give all they have: {', '.join(short)}"
        )
    if unseen := sorted(set(counts) - {sample.name for sample in held_out}):
        notes.append(f"classes with no {settings.evaluation} image are not scored: {', '.join(unseen)}")
    own_tree = whole and settings.taxonomy not in taxonomy.BUILT_IN
    return Plan(
        settings=settings,
        tree=tree,
        drawn=draw(dataset.train, settings.shots, settings.seed),
        held_out=held_out,
        split=dataset.split,
        recipe=_recipe(settings, dataset.side),
        images_id=None if settings.dataset in datasets.BUILT_IN else dataset.fingerprint(),
        tree_id=digest(json.dumps(tree.paths).encode()) if own_tree else None,
        notes=notes,
    )
