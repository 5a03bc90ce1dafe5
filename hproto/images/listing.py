"""Listing the files under a folder."""

import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hproto._support.names import clean_name
from hproto.images.decoding import identify
from hproto.images.samples import refuse_unreadable

SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm",
            ".pgm", ".avif", ".heic", ".heif", ".hif")  # fmt: skip
CLUTTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir", "icon\r")


@dataclass(eq=False)
class Folder:
    """A folder and what lies directly in it, in order of name."""

    path: Path
    images: list[Path] = field(default_factory=list)
    other_files: list[Path] = field(default_factory=list)
    subfolders: list["Folder"] = field(default_factory=list)

    @property
    def name(self) -> str:
        """Its name as a taxonomy spells it."""
        return clean_name(self.path.name)

    @cached_property
    def filled(self) -> list["Folder"]:
        """The subfolders that have images, at any depth."""
        return [folder for folder in self.subfolders if folder.has_images]

    @property
    def has_images(self) -> bool:
        """Whether it has images, at any depth."""
        return bool(self.images or self.filled)

    def unwrapped(self) -> "Folder":
        """Itself or, if all its images are in one subfolder, the deepest folder that holds them all."""
        return self.filled[0].unwrapped() if len(self.filled) == 1 and not self.images else self

    def below(self) -> Iterator["Folder"]:
        """The folders inside it, at any depth."""
        for folder in self.subfolders:
            yield from folder.walk()

    def walk(self) -> list["Folder"]:
        """Itself, and then the folders inside it."""
        return [self, *self.below()]

    def all_images(self) -> list[Path]:
        """Its images, at any depth."""
        return [file for folder in self.walk() for file in folder.images]


def list_folder(path: Path, above: tuple[Path, ...] = ()) -> Folder:
    """Everything under ``path``, without hidden files and the system's clutter.

    Links are followed, except back to the folders ``above``, which are being listed already.
    """
    folder, above = Folder(path), (*above, path.resolve())
    try:
        for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
            if entry.name.startswith(".") or entry.name.lower() in CLUTTER:
                continue
            child = path / entry.name
            if entry.is_dir():
                folder.subfolders += [] if child.resolve() in above else [list_folder(child, above)]
            elif entry.name.lower().endswith(SUFFIXES):
                folder.images.append(child)
            elif entry.is_file():
                folder.other_files.append(child)
            else:
                raise ValueError(f"cannot read {child}: it is a broken link, or not a file; remove it")
    except OSError as error:
        raise ValueError(f"cannot read the folder {path}: {error}") from error
    return folder


def images_to_predict(sources: Iterable[str | os.PathLike[str]]) -> list[str]:
    """The given files, and the images at any depth of the given folders, once all are known to be readable.

    One warning names every file that is left out, and one error every image that cannot be read.
    """
    files, left_out, errors = [], [], []
    for source in (Path(source).expanduser() for source in sources):
        folder = list_folder(source) if source.is_dir() else Folder(source.parent, [source])
        if not folder.has_images:
            raise ValueError(f"{source} holds no images: no file's name ends in {', '.join(SUFFIXES)}")
        files += [str(file) for file in folder.all_images()]
        left_out += [str(file) for inner in folder.walk() for file in inner.other_files]
    if not files:
        raise ValueError("no images were given")
    if left_out:
        warnings.warn(f"files that are not named as images are left out: {', '.join(left_out)}", stacklevel=3)
    for file in files:
        try:
            identify(file)
        except ValueError as error:
            errors.append(str(error))
    refuse_unreadable(errors)
    return files
