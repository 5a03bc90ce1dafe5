"""Datasets by name or folder, and the few-shot draw from them."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median_low

import numpy as np

from hproto._support.files import data_folder
from hproto._support.hashing import digest
from hproto._support.names import clean_name, nearest_name
from hproto.images.archives import read_cifar100, read_cub200
from hproto.images.decoding import Sample, index_array
from hproto.images.folders import image_files, read_folder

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
    """

    train: list[Sample]
    test: list[Sample]
    split: str
    notes: tuple[str, ...] = ()
    paths: tuple[tuple[str, ...], ...] | None = None
    leaked: int = 0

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


def _hold_out(samples: list[Sample], one_in: int) -> Dataset:
    """Keep one in ``one_in`` of each class for testing. Copies of an image stay on one side."""
    train, test = [], []
    for members in _shuffled_classes(samples, "split 0").values():
        distinct = list(dict.fromkeys(sample.digest for sample in members))
        held = set(distinct[: max(1, len(distinct) // one_in)] if len(distinct) > 1 else [])
        test += [sample for sample in members if sample.digest in held]
        train += [sample for sample in members if sample.digest not in held]
    if not test:
        raise ValueError("every class has a single image, which leaves none to test on")
    return Dataset(train, test, f"stratified: 1 in {one_in} of each class held out, with split seed 0")


def find_folder(name: str) -> Path:
    """The folder that a dataset setting means: a path, or else a folder under ``$HPROTO_DATA``."""
    for folder in (Path(name).expanduser(), data_folder() / name):
        if folder.is_dir():
            return folder
    raise ValueError(
        f"dataset is {name!r}; choose from {', '.join(BUILT_IN)}, or a folder of images, "
        f"given by its path or by its name in {data_folder()}"
    )


def _digits(remember: bool) -> Dataset:
    from sklearn.datasets import load_digits

    digits = load_digits()
    pixels = (digits.images * 255 / 16).round().astype(np.uint8)[..., None].repeat(3, axis=3)
    return _hold_out(index_array(pixels, [str(digit) for digit in digits.target]), one_in=3)


def _official(
    name: str,
    read: Callable[[Path], tuple[list[Sample], list[Sample]]],
    counts: tuple[int, int],
    remember: bool,
) -> Dataset:
    """A published dataset, from a copy in folders if there is one, and else from its archive."""
    if (data_folder() / name / "train").is_dir():
        return _from_folder(name, data_folder() / name, counts)
    return Dataset(*read(data_folder()), "official")


@dataclass(frozen=True)
class DatasetEntry:
    """A dataset that hproto knows by name.

    Attributes:
        label: Its name in prose.
        taxonomy: Its own tree.
        read: Lists its images, given whether to add to the cache. None for a folder that the user supplies
            under this name, which is then identified by its content like any other folder.
        mirror: Whether a mirrored image keeps its class.
        unpacked: The folder that its download unpacks to.
    """

    label: str
    taxonomy: str
    read: Callable[[bool], Dataset] | None
    mirror: bool = True
    unpacked: str | None = None


DATASETS = {
    "digits": DatasetEntry("handwritten digits", "digits", _digits, mirror=False),
    "cifar100": DatasetEntry(
        "CIFAR-100",
        "cifar100",
        partial(_official, "cifar100", read_cifar100, (50_000, 10_000)),
        unpacked="cifar-100-python",
    ),
    "cub200": DatasetEntry(
        "CUB-200-2011",
        "cub200",
        partial(_official, "cub200", read_cub200, (5_994, 5_794)),
        unpacked="CUB_200_2011",
    ),
    "cub50": DatasetEntry("50 CUB species", "cub200", None),
}
BUILT_IN = tuple(name for name, entry in DATASETS.items() if entry.read)


def needs_download(name: str) -> bool:
    """Whether reading this dataset would fetch or unpack its archive."""
    unpacked = DATASETS[name].unpacked if name in DATASETS else None
    return bool(unpacked) and not any(
        (data_folder() / str(place)).is_dir() for place in (f"{name}/train", unpacked)
    )


def folder_names(name: str) -> set[str]:
    """The names of the folders, at any depth, that could be a user's classes. No image is opened."""
    folder = find_folder(name)
    return {clean_name(part) for file in image_files(folder) for part in file.relative_to(folder).parts[:-1]}


def load_dataset(name: str, classes: Collection[str] | None = None, remember: bool = True) -> Dataset:
    """List a built-in dataset or a folder, and check that every image can be read.

    Args:
        name: The ``dataset`` setting.
        classes: The classes of the run's taxonomy, if it has one.
        remember: Whether to add to the cache. A dry run does not.
    """
    read = DATASETS[name].read if name in DATASETS else None
    return read(remember) if read else _from_folder(name, find_folder(name))


def _from_folder(name: str, folder: Path, official: tuple[int, int] | None = None) -> Dataset:
    train, test, held_out = read_folder(folder)
    if held_out is None:
        if official:
            raise ValueError(
                f"{folder} lacks the official test images; add test/<class>/, or delete the folder"
            )
        return _hold_out(train, one_in=5)
    classes = {sample.name for sample in train}
    if unknown := sorted({sample.name for sample in test} - classes):
        raise ValueError(
            f"{name}: {held_out}/ has classes with no images in train/: {', '.join(unknown[:10])}; "
            f"the nearest to {unknown[0]!r} is {nearest_name(unknown[0], classes)!r}"
        )
    if official and (len(train), len(test)) != official:
        warnings.warn(
            f"{folder} has {len(train):,} training and {len(test):,} test images, not the official "
            f"{official[0]:,} and {official[1]:,}; give it by its path, so that its runs are kept apart",
            stacklevel=2,
        )
    trained = {sample.digest for sample in train}
    if not official and (copies := [sample.source for sample in test if sample.digest in trained]):
        warnings.warn(
            f"{len(copies):,} of the images in {held_out}/ are also in train/, such as {copies[0]}",
            stacklevel=2,
        )
    return Dataset(train, test, f"the folders train/ and {held_out}/")


def draw(samples: Iterable[Sample], shots: int | str, seed: int) -> list[Sample]:
    """``shots`` images of each class, or ``"all"``; a class with fewer gives all that it has.

    Images are ranked by a hash of the seed and their content. So the order and names of the files do not
    matter, and a smaller draw lies inside a larger one.
    """
    count = None if shots == "all" else int(shots)
    return [sample for members in _shuffled_classes(samples, seed).values() for sample in members[:count]]


def validation_images(samples: list[Sample], shots: int | str, seed: int) -> list[Sample]:
    """Up to 50 training images a class from outside the draw, for tuning without the test set.

    They come from the far end of the ranking, so that draws of different sizes share them.
    """
    drawn = {sample.digest for sample in draw(samples, shots, seed)}
    left = _shuffled_classes((sample for sample in samples if sample.digest not in drawn), seed)
    if not left:
        raise ValueError(f"shots={shots} draws every training image and leaves none for validation; lower it")
    return [sample for members in left.values() for sample in members[-VALIDATION_PER_CLASS:]]
