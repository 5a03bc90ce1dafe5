"""Listing a folder of images: ``<class>/``, or ``train/<class>/`` with ``test/`` or ``val/`` beside it."""

import os
import unicodedata
from pathlib import Path

from hproto.images import Sample, index_files
from hproto.taxonomy import MAX_CLASSES

# HEIC is listed so that phone photos are refused by name, instead of being left out in silence.
SUFFIXES = frozenset(
    (
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".png",
        ".webp",
        ".bmp",
        ".gif",
        ".tif",
        ".tiff",
        ".ppm",
        ".pgm",
        ".avif",
    )
    + (".heic", ".heif")
)
HELD_OUT = ("test", "val", "valid", "validation")


def _visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _subfolders(folder: Path) -> list[Path]:
    return sorted(child for child in folder.iterdir() if _visible(child.name) and child.is_dir())


def _is_image(name: str) -> bool:
    return _visible(name) and name[name.rfind(".") :].lower() in SUFFIXES


def image_files(folder: Path) -> list[Path]:
    """Every image at any depth of ``folder``, sorted, without hidden files and folders."""
    found = []
    for parent, children, names in os.walk(folder):
        children[:] = sorted(filter(_visible, children))
        found += [Path(parent, name) for name in sorted(filter(_is_image, names))]
    return found


def _read_classes(folder: Path) -> list[Sample]:
    classes = _subfolders(folder)
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"{folder} has {len(classes):,} class folders; the limit is {MAX_CLASSES:,}")
    # macOS spells an accent in a file name as two characters, and spreadsheets as one.
    files = [
        (file, unicodedata.normalize("NFC", child.name).strip())
        for child in classes
        for file in image_files(child)
    ]
    if not files:
        raise ValueError(f"{folder} holds no images in class folders, such as {folder / 'cat' / '1.jpg'}")
    if broken := [file for file, _ in files if not file.exists()]:
        raise ValueError(f"cannot read the image {broken[0]}: it links to a file that is missing")
    return index_files(files, folder)


def read_folder(folder: Path) -> tuple[list[Sample], list[Sample], str | None]:
    """The training images, the held-out images and the name of their folder, if it has one."""
    children = {child.name.lower(): child for child in _subfolders(folder)}
    held_out = next((children[name] for name in HELD_OUT if name in children), None)
    # Beside other classes, and with no class folders inside, "train" is the vehicle.
    if "train" not in children or not (held_out or _subfolders(children["train"])):
        return _read_classes(folder), [], None
    train = _read_classes(children["train"])
    return (train, _read_classes(held_out), held_out.name) if held_out else (train, [], None)
