"""Dividing images into training and test images, and the few-shot draw."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median_low

from hproto._support.hashing import digest
from hproto.images.copies import link_up
from hproto.images.samples import Sample

VALIDATION_PER_CLASS = 50


@dataclass(frozen=True)
class Dataset:
    """The images of a dataset, listed but not decoded.

    Attributes:
        train: The images to draw from.
        test: The images to evaluate on.
        split: In words, where that division comes from.
        notes: What the user should know about how the images were read, for the run's record.
        paths: Each class's path through nested folders, or None if the folders make no tree.
        leaked: How many test images are not scored because they are also training images.
        grouped: The images that are known only to a group, each with that group's path in the tree.
        unlabelled: The files of the images that have no label.
    """

    train: list[Sample]
    test: list[Sample]
    split: str
    notes: tuple[str, ...] = ()
    paths: tuple[tuple[str, ...], ...] | None = None
    leaked: int = 0
    grouped: tuple[tuple[Sample, tuple[str, ...]], ...] = ()
    unlabelled: tuple[str, ...] = ()

    @property
    def side(self) -> int:
        """The typical shorter side in pixels, from which a recipe picks its input size."""
        return median_low(sample.side for sample in self.train)

    def fingerprint(self) -> str:
        """A hash that changes with any image, label or the split, and not with file names or places."""
        return digest(f"{fingerprint(self.train)} {fingerprint(self.test)}".encode())


def fingerprint(samples: Iterable[Sample]) -> str:
    """A hash of these images and their labels, in any order."""
    return digest("\n".join(sorted(f"{sample.digest} {sample.name}" for sample in samples)).encode())


def _shuffled_classes(samples: Iterable[Sample], salt: int | str) -> dict[str, list[Sample]]:
    """Each class's images in an order that only their content and the salt decide."""
    classes = defaultdict(list)
    for sample in sorted(samples, key=lambda sample: digest(f"{salt} {sample.digest}".encode())):
        classes[sample.name].append(sample)
    return dict(sorted(classes.items()))


def hold_out(samples: list[Sample], one_in: int, subfolders: Iterable[Iterable[Sample]] = ()) -> Dataset:
    """Keep about one in ``one_in`` of each class for testing.

    Copies of an image stay on one side, and so do the images of each of the ``subfolders``. What belongs
    to two classes has no one right answer, so it is never tested on.
    """
    group_of = link_up([sample.picture for sample in subfolder] for subfolder in subfolders)
    labelled = {(group_of(sample.picture), sample.name) for sample in samples}
    class_counts = Counter(group for group, _ in labelled)
    train, test = [], []
    for members in _shuffled_classes(samples, "split 0").values():
        sizes = Counter(map(group_of, dict.fromkeys(sample.picture for sample in members)))
        candidates = [group for group in sizes if class_counts[group] == 1 and len(sizes) > 1]
        held, missing = set(), max(1, sizes.total() // one_in)
        for group in candidates:
            if sizes[group] <= 2 * missing:  # Holding it out leaves the count no further from its target.
                held.add(group)
                missing -= sizes[group]
        held = held or set(sorted(candidates, key=lambda group: sizes[group])[:1])
        test += [sample for sample in members if group_of(sample.picture) in held]
        train += [sample for sample in members if group_of(sample.picture) not in held]
    return Dataset(train, test, f"stratified: 1 in {one_in} of each class held out, with split seed 0")


def draw(samples: Iterable[Sample], shots: int | str, seed: int) -> list[Sample]:
    """``shots`` images of each class, or ``"all"``; a class with fewer gives all that it has.

    Images are ranked by a hash of the seed and their content. So the order and names of the files do not
    matter, and a smaller draw lies inside a larger one.
    """
    count = None if shots == "all" else int(shots)
    return [sample for members in _shuffled_classes(samples, seed).values() for sample in members[:count]]


def validation_images(samples: list[Sample], shots: int | str, seed: int) -> list[Sample]:
    """Up to 50 training images per class from outside the draw, for tuning without the test set.

    None is a copy of a drawn image. They come from the far end of the ranking, so that draws of different
    sizes share them.
    """
    drawn = {sample.picture for sample in draw(samples, shots, seed)}
    left = _shuffled_classes((sample for sample in samples if sample.picture not in drawn), seed)
    if not left:
        raise ValueError(f"shots={shots} draws every training image and leaves none for validation; lower it")
    return [sample for members in left.values() for sample in members[-VALIDATION_PER_CLASS:]]
