"""From labelled files to a dataset in which no test image is also a training image.

Folders and tables both end here, so the same labels give the same dataset.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from hproto._support.names import count_some, file_names, loose_name, name_some
from hproto.images.bursts import find_bursts
from hproto.images.copies import link_up, mark_copies
from hproto.images.layouts import HOW_TO_SPLIT
from hproto.images.masks import LEFT_OUT, find_masks
from hproto.images.samples import Sample, index_files
from hproto.images.splits import Dataset, hold_out, hold_out_occasions
from hproto.images.versions import Link, find_versions
from hproto.taxonomy.limits import Names
from hproto.taxonomy.nodes import by_name, class_names

ONE_IN = 5
BURSTS_WHOLE = "the bursts that were recognised are kept whole"
Role = Literal["train", "test", "group"]


@dataclass(frozen=True, slots=True)
class Photo:
    """A file with its label, which is a node of the tree.

    Attributes:
        file: Where it is.
        node: The path of its class or group.
        role: Whether it has a class and may be trained on, lies in the user's test split, or has a group.
        occasions: The values in a table's column, or the subfolder, that it shares with related photos.
        folder: The folder of its class, if the subfolders of that are occasions.
    """

    file: Path
    node: Names
    role: Role
    occasions: tuple[str, ...] = ()
    folder: Path | None = None


@dataclass(frozen=True)
class Labelling:
    """What a user's folders or table say about the photos.

    Attributes:
        root: The folder of photos. A table may name files outside it too.
        photos: Those that have a label.
        unlabelled: Those that have none.
        split: The user's own split in words, or empty.
        notes: What the user should know about how they were read.
        by_column: Whether the occasions come from a table's column, and not from subfolders.
        stated: That column's values for each photo, also for those with no label.
        column_found: Whether that column was found, and not named by the user.
        held_out: The photos that a table's column holds out, also those with no label.
    """

    root: Path
    photos: list[Photo]
    unlabelled: list[Path]
    split: str
    notes: list[str]
    by_column: bool = False
    stated: dict[Path, tuple[str, ...]] = field(default_factory=dict)
    column_found: bool = False
    held_out: frozenset[Path] = frozenset()


Indexed = list[tuple[Photo, Sample]]


def _samples(indexed: Indexed, *roles: Role) -> list[Sample]:
    return [sample for photo, sample in indexed if photo.role in roles]


def _index(photos: Sequence[Photo], root: Path, remember: bool) -> Indexed:
    """Each photo with its sample, which is named by its whole path for now."""
    inside = [photo for photo in photos if photo.file.is_relative_to(root)]
    batches = [(inside, root)]
    if outside := [photo for photo in photos if not photo.file.is_relative_to(root)]:
        drives: dict[str, list[Photo]] = defaultdict(list)
        for photo in outside:
            drives[photo.file.anchor].append(photo)
        for batch in drives.values():
            batches.append((batch, Path(os.path.commonpath([photo.file.parent for photo in batch]))))
    indexed: Indexed = []
    has_split = any(photo.role == "test" for photo in photos)
    for batch, folder in batches:
        files = [(photo.file, " > ".join(photo.node)) for photo in batch]
        indexed += zip(batch, index_files(files, folder, remember, sketches=not has_split), strict=True)
    return indexed


def _with_subfolders(indexed: Indexed) -> Indexed:
    """Make each subfolder of a class an occasion. One that holds all of its class is only a wrapper."""
    parents: dict[Path | None, set[Path]] = defaultdict(set)
    for photo, _ in indexed:
        parents[photo.folder].add(photo.file.parent)
    depths = {
        folder: len(Path(os.path.commonpath(list(parents[folder]))).parts) for folder in parents if folder
    }
    result = []
    for photo, sample in indexed:
        if photo.folder and len(photo.file.parts) > depths[photo.folder] + 1:
            photo = replace(photo, occasions=(str(Path(*photo.file.parts[: depths[photo.folder] + 1])),))
        result.append((photo, sample))
    return result


def _named(indexed: Indexed, remember: bool) -> Indexed:
    """The samples with the names that the tree gives their classes, and with their copies marked."""
    paths = sorted({photo.node for photo, _ in indexed if photo.role != "group"})
    names = dict(zip(paths, class_names(paths), strict=True))
    samples = [
        one if photo.role == "group" else replace(one, name=names[photo.node]) for photo, one in indexed
    ]
    return list(zip((photo for photo, _ in indexed), mark_copies(samples, remember), strict=True))


def _check_namesakes(indexed: Indexed) -> None:
    """Refuse classes with one name that mostly hold the same pictures, as when an archive is there twice."""
    pictures: dict[Names, dict[str, Path]] = defaultdict(dict)
    for photo, sample in indexed:
        if photo.role == "train":
            pictures[photo.node][sample.picture] = photo.file
    for paths in by_name(pictures).values():
        seen: dict[str, Path] = {}
        for path in paths:
            shared = [picture for picture in pictures[path] if picture in seen]
            if 2 * len(shared) > len(pictures[path]):
                raise ValueError(
                    f"{pictures[path][shared[0]]} repeats {seen[shared[0]]}, as most images of the class "
                    f"{' > '.join(path)} repeat those of another with its name; keep one of the two"
                )
            seen |= pictures[path]


def _with_occasions(indexed: Indexed, related: Iterable[Sequence[str]]) -> Indexed:
    """Give one key to the photos that a chain of occasions, copies and ``related`` pictures joins."""
    stated: dict[str, list[str]] = defaultdict(list)
    for photo, sample in indexed:
        for occasion in photo.occasions:
            stated[occasion].append(sample.picture)
    links = [*stated.values(), *map(list, related)]
    key_of = link_up(links)
    keys = {picture: key_of(picture) for link in links for picture in link}
    return [(photo, replace(sample, occasion=keys.get(sample.picture))) for photo, sample in indexed]


def _own_split(
    labelling: Labelling, train: list[Sample], test: list[Sample], versions: list[Link]
) -> Dataset:
    original = link_up(versions)
    trained = {original(sample.picture) for sample in train}
    leaked = [sample.source for sample in test if original(sample.picture) in trained]
    if len(leaked) == len(test):
        raise ValueError(
            f"every test image in {labelling.root} is also a training image, such as {leaked[0]}; add new "
            "test images, or remove the test folder to get an automatic split"
        )
    notes = name_some(
        "test images that are also training images are not scored", file_names(leaked, labelling.root)
    )
    unseen = [sample for sample in test if original(sample.picture) not in trained]
    if labelling.by_column:
        occasions = {sample.occasion for sample in train} - {None}
        related = file_names((one.source for one in unseen if one.occasion in occasions), labelling.root)
        notes += count_some("test images share an occasion with training images, and are scored", related)
    # A column that was only found changes nothing in the user's split, so the run stays the same.
    by_occasion = labelling.by_column and not labelling.column_found
    return Dataset(train, unseen, labelling.split, tuple(notes), leaked=len(leaked), by_occasion=by_occasion)


def _automatic_split(labelling: Labelling, indexed: Indexed) -> Dataset:
    samples = _samples(indexed, "train")
    if labelling.by_column:
        dataset = hold_out_occasions(samples, ONE_IN)
        if not dataset.test:
            raise ValueError(
                f"no occasion of the images in {labelling.root} can be held out, since each has all the "
                "images of some class. Add images from other occasions or, if no two photos are related, set "
                "occasions to the column of files"
            )
        return replace(dataset, split=f"{dataset.split}; occasions are kept whole", by_occasion=True)
    dataset = hold_out(samples, ONE_IN)
    if not dataset.test:
        raise ValueError(
            f"each class in {labelling.root} has a single image of its own, which leaves none to "
            "test on: copies, bursts and subfolders stay on one side of the split. Add images, move them up "
            f"into their class folders or, {HOW_TO_SPLIT}"
        )
    has_subfolders = any(photo.occasions for photo, _ in indexed)
    return replace(dataset, split=dataset.split + ("; subfolders are kept whole" if has_subfolders else ""))


def _divided(labelling: Labelling, indexed: Indexed, hold_out: bool) -> Dataset:
    """The dataset of a user who gave no split."""
    if hold_out:
        return _automatic_split(labelling, indexed)
    train = _samples(indexed, "train")
    return Dataset(train, [], "", by_occasion=labelling.by_column or any(one.occasion for one in train))


def _bursts(dataset: Dataset, remember: bool) -> list[list[str]]:
    samples = [*dataset.train, *dataset.test]
    # One pair of look-alikes would otherwise join two sites, say, for all the classes that were seen there.
    classes = Counter(occasion for occasion, _ in {(one.occasion, one.name) for one in samples} if occasion)
    return find_bursts([one for one in samples if classes[one.occasion or ""] < 2], remember)


def _parts_any(dataset: Dataset, bursts: list[list[str]]) -> bool:
    tested = {sample.picture for sample in dataset.test}
    return any(len({picture in tested for picture in burst}) > 1 for burst in bursts)


def _with_occasions_of(dataset: Dataset, indexed: Indexed) -> Dataset:
    """The same split with these photos' occasions, which validation images and intervals go by."""
    occasions = {sample.picture: sample.occasion for _, sample in indexed}
    train, test = (
        [replace(sample, occasion=occasions[sample.picture]) for sample in side]
        for side in (dataset.train, dataset.test)
    )
    return replace(dataset, train=train, test=test)


def _with_grouped(dataset: Dataset, indexed: Indexed, root: Path) -> Dataset:
    """Add the images that are known only to a group, unless that would give a test image away."""
    tested = {key for sample in dataset.test for key in (sample.picture, sample.occasion) if key}
    trained = {sample.picture for sample in dataset.train}
    grouped = []
    left_out: dict[str, list[Path]] = defaultdict(list)
    for photo, sample in indexed:
        if photo.role != "group":
            continue
        if sample.picture in tested or sample.occasion in tested:
            left_out["they are copies of test images, or share an occasion with them"].append(photo.file)
        elif sample.picture in trained:
            left_out["their copies have a class"].append(photo.file)
        else:
            grouped.append((sample, photo.node))
    notes = list(dataset.notes)
    for cause, files in left_out.items():
        notes += count_some(
            f"images known only to a group are left out, since {cause}", file_names(files, root)
        )
    grouped.sort(key=lambda pair: (pair[1], pair[0].digest))
    return replace(dataset, grouped=tuple(grouped), notes=tuple(notes))


def _content_notes(samples: list[Sample], root: Path) -> list[str]:
    files_by_class: dict[str, dict[str, str]] = defaultdict(dict)
    named = list(zip(samples, file_names((sample.source for sample in samples), root), strict=True))
    for sample, file in named:
        files_by_class[sample.picture].setdefault(sample.name, file)
    two_labels = [" = ".join(files.values()) for files in files_by_class.values() if len(files) > 1]
    depths = {sample.bits: f"{file} ({sample.bits} bits)" for sample, file in named if sample.bits}
    return name_some("the same image is in more than one class", two_labels) + name_some(
        "16-bit images are scaled by the bits that each uses, so their brightness is not comparable",
        list(depths.values()) if len(depths) > 1 else [],
    )


def _spelling_notes(paths: Iterable[Names]) -> list[str]:
    """A note on the classes of one group that differ only as typing does. Letters may differ in case."""
    spellings: dict[Names, list[str]] = defaultdict(list)
    for *groups, name in paths:
        spellings[*groups, loose_name(name) if name[1:] else name].append(repr(name))
    alike = [" and ".join(names) for names in spellings.values() if names[1:]]
    return name_some("these are separate classes, but may be two spellings of one", alike)


def assemble(labelling: Labelling, remember: bool, hold_out: bool) -> Dataset:
    """The labelled photos, divided as the user did, or else automatically if ``hold_out`` is set.

    The dataset's ``paths`` are those of all its classes, even if they make no tree.
    """
    root = labelling.root
    indexed = _index(labelling.photos, root, remember)
    masks = dict.fromkeys(find_masks([sample for _, sample in indexed], remember))
    indexed = [(photo, sample) for photo, sample in indexed if sample.source not in masks]
    indexed = _named(_with_subfolders(indexed), remember)
    _check_namesakes(indexed)
    versions = find_versions(_samples(indexed, "train", "test"), _samples(indexed, "group"), remember)
    indexed = _with_occasions(indexed, versions)
    train = _samples(indexed, "train")
    if test := _samples(indexed, "test"):
        dataset = _own_split(labelling, train, test, versions)
    else:
        dataset = _divided(labelling, indexed, hold_out)
        if bursts := _bursts(dataset, remember):
            indexed = _with_occasions(indexed, [*versions, *bursts])
            if hold_out and not _parts_any(dataset, bursts):
                dataset = _with_occasions_of(dataset, indexed)
            else:
                dataset = _divided(labelling, indexed, hold_out)
                dataset = replace(dataset, split=dataset.split and f"{dataset.split}; {BURSTS_WHOLE}")
    dataset = _with_grouped(dataset, indexed, root)
    paths = tuple(sorted({photo.node for photo, _ in indexed if photo.role == "train"}))
    notes = [*labelling.notes, *count_some(LEFT_OUT, file_names(masks, root)), *dataset.notes]
    return replace(
        dataset,
        notes=(*notes, *_content_notes(train + test, root), *_spelling_notes(paths)),
        paths=paths,
        unlabelled=tuple(sorted(map(str, labelling.unlabelled))),
        root=root,
    )
