"""The labels that a user's folders give."""

from collections.abc import Iterator

from hproto.images.assembly import Labelling, Photo
from hproto.images.layouts import Layout
from hproto.images.samples import Sample, index_files


def index_layout(layout: Layout, remember: bool) -> tuple[list[Sample], list[Sample]]:
    """Every image of a layout's training folders, and of its test folders."""
    train, test = (
        [(file, folder.name) for folder in side for file in folder.all_images()]
        for side in (layout.train, layout.test)
    )
    samples = index_files(train + test, layout.root, remember)
    return samples[: len(train)], samples[len(train) :]


def _photos(layout: Layout) -> Iterator[Photo]:
    for folder, node in layout.train.items():
        yield from (Photo(file, node, "train", folder=folder.path) for file in folder.all_images())
    for folder, node in layout.test.items():
        yield from (Photo(file, node, "test") for file in folder.all_images())
    for folder, node in layout.groups.items():
        yield from (Photo(file, node, "group") for file in folder.images)


def label_by_folders(layout: Layout) -> Labelling:
    """Each image's class or group. The subfolders of a training class are its occasions."""
    return Labelling(layout.root, list(_photos(layout)), layout.unlabelled, layout.split, layout.notes)
