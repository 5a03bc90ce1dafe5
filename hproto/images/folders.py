"""Listing a folder of images: ``<class>/``, or ``train/<class>/`` with ``test/`` or ``val/`` beside it."""

import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from hproto._support.names import clean_name
from hproto.images.decoding import Sample, index_files
from hproto.taxonomy.limits import MAX_CLASSES

# HEIC is listed so that phone photos are refused by name, instead of being left out.
SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm",
            ".pgm", ".avif", ".heic", ".heif")  # fmt: skip
CLUTTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir", "icon\r")
TRAINING = ("train", "training")
HELD_OUT = ("test", "testing", "val", "valid", "validation")


def _warn(what: str, paths: Sequence[Path]) -> None:
    if paths:
        more = f" and {len(paths) - 3:,} more" if len(paths) > 3 else ""
        warnings.warn(f"{what}: {', '.join(map(str, paths[:3]))}{more}", stacklevel=2)


def _is_image(file: Path) -> bool:
    return file.name.lower().endswith(SUFFIXES)


def _children(folder: Path) -> tuple[list[Path], list[Path]]:
    """The folders and the files in ``folder``, sorted, without hidden ones and the system's clutter."""
    folders: list[Path] = []
    files: list[Path] = []
    try:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name.startswith(".") or entry.name.lower() in CLUTTER:
                continue
            if not (entry.is_dir() or entry.is_file()):
                raise ValueError(f"cannot read {entry.path}: it is a broken link, or not a file")
            (folders if entry.is_dir() else files).append(folder / entry.name)
    except OSError as error:
        raise ValueError(f"cannot read the folder {folder}: {error}") from error
    return folders, files


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Every file at any depth. Links are followed, but no folder is entered twice."""
    if (real := folder.resolve()) not in seen:
        seen.add(real)
        folders, files = _children(folder)
        yield from files
        for child in folders:
            yield from _walk(child, seen)


def image_files(folder: Path) -> list[Path]:
    """Every image at any depth of ``folder``, sorted, without hidden files and folders."""
    return list(filter(_is_image, _walk(folder, set())))


def _has_images(folder: Path) -> bool:
    return any(map(_is_image, _walk(folder, set())))


def _has_classes(folder: Path) -> bool:
    return any(map(_has_images, _children(folder)[0]))


def _read_classes(folder: Path) -> list[Sample]:
    classes, loose = _children(folder)
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"{folder} has {len(classes):,} class folders; the limit is {MAX_CLASSES:,}")
    above = {folder.resolve()}
    labelled, others, empty, nested = [], [], [], []
    for child in classes:
        files, name = list(_walk(child, set(above))), clean_name(child.name)
        if name.encode(errors="replace").decode() != name:
            raise ValueError(f"the name of the folder {str(child)!r} is not UTF-8 text; rename it")
        images = list(filter(_is_image, files))
        labelled += [(file, name) for file in images]
        others += [file for file in files if not _is_image(file)]
        empty += [] if images else [child]
        nested += sorted({file.parent for file in images} - {child})
    if not labelled:
        raise ValueError(f"{folder} holds no images in class folders, such as {folder / 'cat' / '1.jpg'}")
    _warn("images outside the class folders are not used", list(filter(_is_image, loose)))
    _warn("folders with no images are not classes", empty)
    _warn("files that are not named as images are not used", others)
    _warn("folders inside a class folder count as that class", nested)
    return index_files(labelled, folder)


def read_folder(folder: Path) -> tuple[list[Sample], list[Sample], str | None]:
    """The training images, the held-out images and the name of their folder, if it has one.

    Whatever holds images and is not used is named in a warning.
    """
    children, loose = _children(folder)
    tests = [child for name in HELD_OUT for child in children if child.name.lower() == name]
    trains = [child for child in children if child.name.lower() in TRAINING]
    test = next(filter(_has_classes, tests), None)
    # With no class folders inside, and no test folder beside it, "train" is the vehicle.
    train = next(filter(_has_classes, trains), trains[0] if trains and tests else None)
    if train is None:
        if test:
            raise ValueError(
                f"{folder} has {test.name}/ but no train/; put the classes to train on in train/"
            )
        _warn("with no train/ beside them, these folders are read as classes", tests)
        return _read_classes(folder), [], None
    samples = _read_classes(train)
    unused = [child for child in children if child not in (train, test) and _has_images(child)]
    used = f"{train.name}/<class>/" + (f" and {test.name}/<class>/ are" if test else " is")
    _warn(f"only {used} used, and not", unused + list(filter(_is_image, loose)))
    return (samples, _read_classes(test), test.name) if test else (samples, [], None)
