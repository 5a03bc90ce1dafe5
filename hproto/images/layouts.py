"""Which of a user's folders are splits, groups and classes. No image is opened here."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hproto._support.names import loose_name, nearest_name
from hproto.images.listing import Folder, list_folder
from hproto.taxonomy.limits import MAX_CLASSES

TRAINING = ("train", "training")
# The first of these that has labelled images is scored.
HELD_OUT = ("test", "testing", "val", "valid", "validation", "eval", "evaluation", "holdout")
FILLER = "images?|imgs?|photos|data|dataset|set|split"
SPLIT_NAME = re.compile(
    rf"(?:(?:{FILLER}|(?P<before>.*))[\W_])?(?P<word>{'|'.join(TRAINING + HELD_OUT)})"
    rf"(?:[\W_]*(?:{FILLER}|\d))*(?:[\W_](?P<after>.*))?"
)
HOW_TO_SPLIT = "to give your own split, lay the images out as train/<class>/ and test/<class>/"

ClassFolders = dict[Folder, tuple[str, ...]]  # The folder of each class, and the names on the way to it.


@dataclass(frozen=True)
class Layout:
    """How a folder of images is arranged.

    Attributes:
        root: The whole folder.
        train: The class folders to train on.
        test: Those to test on. There are none if the user made no split.
        split: The user's split in words, or empty.
        notes: What is left out.
    """

    root: Path
    train: ClassFolders
    test: ClassFolders
    split: str
    notes: list[str]


def name_some(what: str, things: Sequence[object]) -> list[str]:
    """A note that names the first few of these things, or no note if there are none."""
    more = f" and {len(things) - 3:,} more" if len(things) > 3 else ""
    return [f"{what}: {', '.join(map(str, things[:3]))}{more}"] if things else []


def _holds_classes(folder: Folder, classes: Collection[str]) -> bool:
    return any(inner.name in classes and inner.has_images for inner in folder.below())


def _is_plain_class(folder: Folder, classes: Collection[str]) -> bool:
    """Whether the taxonomy names this folder and none inside it."""
    return folder.name in classes and not _holds_classes(folder, classes)


def _split_folders(parent: Folder, classes: Collection[str]) -> tuple[list[Folder], list[Folder]]:
    """The subfolders that are named as training images, and as held-out images with the best first.

    A name with other words in it counts only beside its counterpart: ``cars_train`` and ``cars_test`` are a
    split, but ``freight train`` and ``test tube`` are classes.
    """
    names = {folder: SPLIT_NAME.fullmatch(folder.name.lower()) for folder in parent.filled}
    words = {folder: name["word"] for folder, name in names.items() if name}
    rests = {folder: (name["before"] or "", name["after"] or "") for folder, name in names.items() if name}
    training = [folder for folder in words if words[folder] in TRAINING]
    held_out = [folder for word in HELD_OUT for folder in words if words[folder] == word]
    held_out = [folder for folder in held_out if not _is_plain_class(folder, classes)]
    counted = {rests[folder] for folder in training} & {rests[folder] for folder in held_out} | {("", "")}
    return (
        [folder for folder in training if rests[folder] in counted],
        [folder for folder in held_out if rests[folder] in counted],
    )


def _unwrap(folder: Folder, classes: Collection[str]) -> Folder:
    """Go down through folders that only wrap all the others, as unzipping often leaves."""
    while (
        len(folder.filled) == 1 and folder.filled[0].filled and not _is_plain_class(folder.filled[0], classes)
    ):
        folder = folder.filled[0]
    return folder


def _find_classes(
    parent: Folder, classes: Collection[str], above: tuple[str, ...] = ()
) -> Iterator[tuple[Folder, tuple[str, ...]]]:
    """The folders that the taxonomy names, and elsewhere the innermost ones."""
    for folder in parent.filled:
        if folder.name.encode(errors="replace").decode() != folder.name:
            raise ValueError(f"the name of the folder {str(folder.path)!r} is not UTF-8 text; rename it")
        if folder.name in classes or not folder.filled:
            yield folder, (*above, folder.name)
        elif folder.images and not _holds_classes(folder, classes):
            raise ValueError(
                f"{folder.path} holds both images and folders of images, such as {folder.images[0].name} "
                f"and {folder.filled[0].path.name}/, so it could be a class or a group. If it is a class, "
                "name it in a taxonomy. If it is a group, move its images into class folders"
            )
        else:
            yield from _find_classes(folder, classes, (*above, folder.name))


def _class_folders(parent: Folder, classes: Collection[str]) -> ClassFolders:
    """The class folders under ``parent``, if no name leaves a doubt about an image's class."""
    paths = dict(_find_classes(_unwrap(parent, classes), classes))
    if len(paths) > MAX_CLASSES:
        raise ValueError(f"{parent.path} has {len(paths):,} class folders; the limit is {MAX_CLASSES:,}")
    first_named: dict[str, Folder] = {}
    for folder, path in paths.items():
        if paths[namesake := first_named.setdefault(folder.name, folder)] != path:
            raise ValueError(
                f"{namesake.path} and {folder.path} would both be the class {folder.name!r}. If they are one "
                "class, merge them; if two, rename one; and if the folders above them are the classes, name "
                f"those in a taxonomy. Or, {HOW_TO_SPLIT}"
            )
        for inner in filter(lambda inner: inner.has_images, folder.below()):
            # A numbered subfolder is a specimen or a batch, even if the classes are numbered too.
            if inner.name in classes and inner.name != folder.name and not inner.name.isdigit():
                raise ValueError(
                    f"{inner.path} is named as one class of the taxonomy but lies inside another, "
                    f"{folder.name!r}; move it out, or rename it"
                )
    return paths


def _check_no_split(root: Folder, paths: ClassFolders, classes: Collection[str]) -> None:
    """Before an automatic split, refuse folders that look like part of a split that the user made."""
    for parent in root.walk():
        training, held_out = _split_folders(parent, classes)
        # A folder named train may be a class, as in CIFAR-100, or may wrap all the classes.
        training = [folder for folder in training if folder not in paths]
        # A group needs no counterpart to be in doubt, as with alphabets_evaluation/ beside background/.
        groups = [folder for folder in parent.filled if any(inner in paths for inner in folder.below())]
        training += [folder for folder in groups if SPLIT_NAME.fullmatch(folder.name.lower())]
        if doubtful := held_out + (training if len(parent.filled) > 1 else []):
            raise ValueError(
                f"{doubtful[0].path} is named like part of a split, but {root.path} has no train/ with a "
                f"test/ beside it; {HOW_TO_SPLIT}. To use one folder alone, give it as the dataset. If "
                f"{doubtful[0].name!r} is a class, name it in a taxonomy; if it is a group, rename it"
            )


def _check_lone_classes(paths: ClassFolders) -> list[str]:
    """Refuse a class that is alone in its group, or only note it if a group at that depth has several."""
    sizes = Counter(path[:depth] for path in paths.values() for depth in range(1, len(path)))
    lone = [folder for folder, path in paths.items() if sizes[path[:-1]] == 1]
    depths = {len(path) for path in paths.values() if sizes[path[:-1]] > 1}
    if doubtful := [folder.path for folder in lone if len(paths[folder]) not in depths]:
        raise ValueError(
            f"{doubtful[0]} is the only folder of images in {doubtful[0].parent.name}/, so either could be "
            "the class. Name the classes in a taxonomy, or move its images up into the folder above"
        )
    what = "folders that are alone in their group are read as classes, unless a taxonomy names the group"
    return name_some(what, [folder.path for folder in lone])


def _is_labelled(test: ClassFolders, train: ClassFolders) -> bool:
    """Whether held-out images are sorted into classes, and not all in one folder such as ``unknown``."""
    trained = {loose_name(folder.name) for folder in train}
    return len(test) > 1 or any(loose_name(folder.name) in trained for folder in test)


def _left_out(folder: Folder, used: Collection[Folder]) -> Iterator[Path]:
    """The images outside the class folders. A folder that has no class folder stands for its images."""
    if not any(inner in used for inner in folder.walk()):
        yield folder.path
    elif folder not in used:
        yield from folder.images
        for inner in folder.filled:
            yield from _left_out(inner, used)


def _notes(root: Folder, sides: Sequence[Folder], used: ClassFolders) -> list[str]:
    inside = {inner for folder in used for inner in folder.walk()}
    parents = [folder for side in sides for folder in side.walk() if folder.filled and folder not in inside]
    empty = [folder.path for parent in parents for folder in parent.subfolders if not folder.has_images]
    other_files = sorted(file for folder in inside for file in folder.other_files)
    return [
        *name_some("images outside the class folders in use are left out", list(_left_out(root, used))),
        *name_some("folders with no images are not classes", empty),
        *name_some("files that are not named as images are left out", other_files),
    ]


def read_layout(path: Path, classes: Collection[str] = ()) -> Layout:
    """The layout of a folder, given the taxonomy's classes. A layout with two meanings is refused."""
    root, classes = list_folder(path), set(classes)
    top = _unwrap(root, classes)
    training, held_out = _split_folders(top, classes)
    is_split = bool(training and held_out)
    if is_split and len(training) > 1:
        raise ValueError(
            f"{training[0].path} and {training[1].path} are both named as training images; keep one, or "
            "merge them into train/<class>/"
        )
    if not is_split:
        _check_no_split(root, dict(_find_classes(top, classes)), classes)
    source = training[0] if is_split else top
    train = _class_folders(source, classes)
    if not train:
        example = source.path / "cat" / "1.jpg"
        raise ValueError(f"{source.path} holds no images in class folders, such as {example}")
    notes = [] if classes else _check_lone_classes(train)
    tests = ((folder, _class_folders(folder, classes)) for folder in held_out if is_split and folder.filled)
    # The sort is stable, so it only moves unlabelled folders to the end.
    candidates = sorted(tests, key=lambda candidate: not _is_labelled(candidate[1], train))
    if not candidates:
        return Layout(path, train, {}, "", _notes(root, [source], train) + notes)
    (scored, test), trained = candidates[0], {folder.name for folder in train}
    if unknown := sorted({folder.name for folder in test} - trained):
        raise ValueError(
            f"{scored.path} has classes with no images in {source.path.name}/: {', '.join(unknown[:10])}; "
            f"the nearest to {unknown[0]!r} is {nearest_name(unknown[0], trained)!r}. Rename those folders "
            "or, if their images have no labels, move them away"
        )
    for other, folders in candidates[1:]:
        if (count := len(trained & {folder.name for folder in folders})) > len(test):
            raise ValueError(
                f"{scored.path} has {len(test)} of the {len(trained)} classes and {other.path} has {count}, "
                "so either could be the test set. Move away the one that is not, or add the missing classes"
            )
    split = f"the folders {source.path.name}/ and {scored.path.name}/"
    return Layout(path, train, test, split, _notes(root, [source, scored], train | test) + notes)
