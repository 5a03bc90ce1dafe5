"""Matching the cells of a table to the files of photos. No image is opened here."""

# Paths are handled as text, since pathlib takes several times as long on 100,000 rows.
# ruff: noqa: PTH113, PTH118

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from hproto.images.listing import SUFFIXES

UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio puts one before each name.
EXTENSION = re.compile(r"\.[a-z][a-z0-9]{1,3}$")
Parts = tuple[str, ...]


def _parts(path: str) -> Parts:
    """A path's names, as any system would compare them."""
    names = unicodedata.normalize("NFC", path).casefold().replace("\\", "/").split("/")
    return tuple(name for name in names if name not in ("", ".", ".."))


def _number(name: str) -> str:
    """A whole number without the zeros that spreadsheets drop and pandas adds. Other names have none."""
    found = re.fullmatch(r"0*(\d+)(?:\.0)?", name)
    return found[1] if found else ""


def is_image_name(cell: str) -> bool:
    """Whether a cell ends like the file of an image."""
    return cell.lower().endswith(SUFFIXES)


@dataclass(frozen=True)
class Matches:
    """What the cells of one column name.

    Attributes:
        files: The photo of each cell that names just one.
        ambiguous: The photos of each cell that could name several.
    """

    files: dict[str, Path]
    ambiguous: dict[str, list[Path]]

    @property
    def count(self) -> int:
        """How many photos are named."""
        return len(set(self.files.values())) + len(self.ambiguous)


class PhotoFinder:
    """Finds photos by path, by name, or by name without the extension.

    Args:
        root: The folder of photos.
        photos: The images in it, at any depth.
        beside: The table's folder, from which its paths may start too.
    """

    def __init__(self, root: Path, photos: Iterable[Path], beside: Path) -> None:
        self._bases = list(dict.fromkeys(os.path.realpath(folder) for folder in (root, beside)))
        self._by_path: dict[str, Path] = {}
        # Each key is the end of a path, from the name alone to the whole path below the root.
        self._by_name: dict[Parts, list[Path]] = defaultdict(list)
        self._by_stem: dict[Parts, list[Path]] = defaultdict(list)
        self._by_number: dict[Parts, list[Path]] = defaultdict(list)
        self._depths: dict[Path, int] = {}
        self._real_folders: dict[str, str] = {}
        for photo in photos:
            below = photo.parts[len(root.parts) :]
            self._by_path[os.path.join(self._bases[0], *below)] = photo
            *folders, name = _parts("/".join(below))
            self._depths[photo] = len(below)
            stem = name.rpartition(".")[0]
            for start in range(len(folders) + 1):
                self._by_name[*folders[start:], name].append(photo)
                self._by_stem[*folders[start:], stem].append(photo)
                if number := _number(stem):
                    self._by_number[*folders[start:], number].append(photo)
        # The same photos by where they really are, for cells that reach them around a link.
        self._by_real_path = {self._real(path): photo for path, photo in self._by_path.items()}

    def _real(self, path: str) -> str:
        folder, _, name = path.rpartition(os.sep)
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder + os.sep)
        return os.path.join(self._real_folders[folder], name)

    def _at_path(self, base: str, cell: str) -> Path | None:
        """The photo that a cell names as a path from ``base``, in the folder of photos or outside it."""
        path = os.path.normpath(os.path.join(base, cell.replace("\\", "/")))
        if photo := self._by_path.get(path) or self._by_real_path.get(self._real(path)):
            return photo
        return Path(self._real(path)) if os.path.isfile(path) else None

    def _ending(self, index: dict[Parts, list[Path]], parts: Parts) -> list[Path]:
        """The photos whose paths end with these parts, or else whose whole paths these parts end with."""
        if parts in index:
            return index[parts]
        for start in range(1, len(parts)):
            found = [
                photo for photo in index.get(parts[start:], ()) if self._depths[photo] == len(parts) - start
            ]
            if found:
                return found
        return []

    def _by_ending(self, cell: str) -> tuple[int, list[Path]]:
        """How loosely a cell has to be read to name photos, where 1 is the strictest, and those photos."""
        parts = _parts(cell)
        if not parts:
            return 0, []
        for index in (self._by_name, self._by_stem):
            if found := self._ending(index, parts):
                return 1 if parts in index else 2, found
        *folders, name = _parts(unquote(cell).rpartition("?d=")[2].partition("?")[0]) or parts
        readings = [
            (self._by_name, name),
            (self._by_name, UPLOAD_PREFIX.sub("", name)),
            (self._by_stem, EXTENSION.sub("", name)),  # The photos may have been converted since.
            (self._by_number, _number(name)),
        ]
        for looseness, (index, reading) in enumerate(readings, start=3):
            if found := self._ending(index, (*folders, reading)):
                return looseness, found
        return 0, []

    def match(self, cells: Sequence[str]) -> Matches:
        """The photos that a column's cells name."""
        distinct = [cell for cell in dict.fromkeys(cells) if cell]
        names = [cell for cell in distinct if is_image_name(cell)]
        by_base = [
            {cell: photo for cell in names if (photo := self._at_path(base, cell))} for base in self._bases
        ]
        exact: dict[str, Path] = {}
        for found in sorted(by_base, key=len, reverse=True):  # The base that most paths start from is first.
            exact = found | exact
        readings = {cell: (0, [photo]) for cell, photo in exact.items()}
        for cell in distinct:
            # A bare name means the photo in the folder of photos, and not its namesake beside the table.
            is_outside = cell in exact and exact[cell] not in self._depths and len(_parts(cell)) == 1
            if cell not in exact or (is_outside and _parts(cell) in self._by_name):
                readings[cell] = self._by_ending(cell)
        strictest: dict[Path, int] = {}
        for looseness, photos in sorted(readings.values(), key=lambda reading: reading[0]):
            if len(photos) == 1:
                strictest.setdefault(photos[0], looseness)
        files = {}
        for cell, (looseness, photos) in readings.items():
            # A loose reading does not take a photo that another row names better: its own may be missing.
            if len(photos) == 1 and looseness <= max(1, strictest[photos[0]]):
                files[cell] = photos[0]
        return Matches(files, {cell: photos for cell, (_, photos) in readings.items() if len(photos) > 1})
