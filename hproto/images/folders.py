"""A user's folder as a dataset, in which no test image is also a training image."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from hproto.images.copies import mark_copies
from hproto.images.layouts import HOW_TO_SPLIT, Layout, name_some, read_layout
from hproto.images.samples import Sample, index_files
from hproto.images.splits import Dataset, hold_out


def index_layout(layout: Layout, remember: bool) -> tuple[list[Sample], list[Sample]]:
    """The images of a layout's training folders, and of its test folders."""
    train, test = (
        [(file, folder.name) for folder in side for file in folder.all_images()]
        for side in (layout.train, layout.test)
    )
    samples = index_files(train + test, layout.root, remember)
    return samples[: len(train)], samples[len(train) :]


def _own_split(layout: Layout, train: list[Sample], test: list[Sample]) -> Dataset:
    trained = {sample.picture for sample in train}
    leaked = [sample.source for sample in test if sample.picture in trained]
    if len(leaked) == len(test):
        raise ValueError(
            f"every test image in {layout.root} is also a training image, such as {leaked[0]}; add new test "
            "images, or remove the test folder to get an automatic split"
        )
    notes = name_some("test images that are also training images are not scored", leaked)
    unseen = [sample for sample in test if sample.picture not in trained]
    return Dataset(train, unseen, layout.split, tuple(notes), leaked=len(leaked))


def _automatic_split(layout: Layout, samples: list[Sample]) -> Dataset:
    sample_of = {str(sample.source): sample for sample in samples}
    subfolders = [inner.all_images() for folder in layout.train for inner in folder.unwrapped().filled]
    dataset = hold_out(samples, 5, ([sample_of[str(file)] for file in files] for files in subfolders))
    if not dataset.test:
        raise ValueError(
            f"each class in {layout.root} has a single image of its own, which leaves none to "
            "test on: copies and subfolders stay on one side of the split. Add images, move them up into "
            f"their class folders or, {HOW_TO_SPLIT}"
        )
    return replace(dataset, split=dataset.split + ("; subfolders are kept whole" if subfolders else ""))


def _content_notes(samples: list[Sample]) -> list[str]:
    files_by_class: dict[str, dict[str, str]] = defaultdict(dict)
    for sample in samples:
        files_by_class[sample.picture].setdefault(sample.name, str(sample.source))
    two_labels = [" = ".join(files.values()) for files in files_by_class.values() if len(files) > 1]
    depths = {sample.bits: f"{sample.source} ({sample.bits} bits)" for sample in samples if sample.bits}
    return name_some("the same image is in more than one class", two_labels) + name_some(
        "16-bit images are scaled by the bits that each uses, so their brightness is not comparable",
        list(depths.values()) if len(depths) > 1 else [],
    )


def read_folder(path: Path, classes: Collection[str], remember: bool) -> Dataset:
    """The images of a user's folder, divided as the user did, or else automatically."""
    layout = read_layout(path, classes)
    train, test = index_layout(layout, remember)
    samples = mark_copies(train + test, remember)
    train, test = samples[: len(train)], samples[len(train) :]
    dataset = _own_split(layout, train, test) if test else _automatic_split(layout, train)
    paths = tuple(sorted(set(layout.train.values())))
    return replace(
        dataset,
        notes=(*layout.notes, *dataset.notes, *_content_notes(samples)),
        paths=paths if any(len(names) > 1 for names in paths) else None,
    )
