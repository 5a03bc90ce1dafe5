"""Make the image folders of the book's studies from their public sources.

``python -m tools.image_folders NAME SOURCE`` writes the folder ``NAME`` under ``$HPROTO_DATA``.
"""

import argparse
import csv
import shutil
from collections.abc import Iterator
from pathlib import Path

from hproto._support.files import data_folder
from hproto._support.hashing import digest
from hproto.taxonomy import Taxonomy

# Each file to copy, and the folder that it goes to.
Copies = Iterator[tuple[Path, Path]]

PLANKTON_TEST, PLANKTON_TRAIN = 10, 20
SIGNS_TEST = 25
# These groups are model-labelled.
SIGN_GROUPS = {
    "prohibitory": [*range(6), *range(7, 11), 15, 16],
    "danger": [11, *range(18, 32)],
    "mandatory": [*range(33, 41)],
    "end": [6, 32, 41, 42],
    "other": [12, 13, 14, 17],
}
SIGN_FOLDERS = {
    sign: Path(group, f"sign {sign:02}") for group, signs in SIGN_GROUPS.items() for sign in signs
}


def _shuffled(files: Iterator[Path]) -> list[Path]:
    return sorted(files, key=lambda file: digest(file.name.encode()))


def plankton(source: Path) -> Copies:
    """From PlanktonSet 1.0's ``train``: of each class that has 20, 10 to test on and up to 20 more."""
    for path in Taxonomy.load(Path(__file__).with_name("plankton_taxonomy.txt")).paths:
        files = _shuffled((source / path[-1]).glob("*.jpg"))[: PLANKTON_TEST + PLANKTON_TRAIN]
        if len(files) >= 2 * PLANKTON_TEST:
            for number, file in enumerate(files):
                yield file, Path("test" if number < PLANKTON_TEST else "train", *path)


def _test_signs(source: Path) -> Copies:
    with (source / "Final_Test" / "GT-final_test.csv").open() as table:
        rows = list(csv.DictReader(table, delimiter=";"))
    for sign, folder in SIGN_FOLDERS.items():
        names = (row["Filename"] for row in rows if int(row["ClassId"]) == sign)
        for file in _shuffled(source / "Final_Test" / "Images" / name for name in names)[:SIGNS_TEST]:
            yield file, "test" / folder


def _tracks(source: Path, sign: int) -> list[list[Path]]:
    """A class's training images, as a list of frames for each sign that the camera drove past."""
    tracks: dict[str, list[Path]] = {}
    for file in sorted((source / "Final_Training" / "Images" / f"{sign:05}").glob("*.ppm")):
        tracks.setdefault(file.name[:5], []).append(file)
    return list(tracks.values())


def signs(source: Path) -> Copies:
    """From ``GTSRB``: one frame of each of a class's first 20 tracks, and 25 of its test images."""
    yield from _test_signs(source)
    for sign, folder in SIGN_FOLDERS.items():
        for frames in _tracks(source, sign)[:20]:
            yield _shuffled(iter(frames))[0], "train" / folder


def sign_tracks(source: Path) -> Copies:
    """The same test images, and every fifth frame of a class's first five tracks."""
    yield from _test_signs(source)
    for sign, folder in SIGN_FOLDERS.items():
        for frames in _tracks(source, sign)[:5]:
            yield from ((file, "train" / folder) for file in frames[::5])


COLLECTIONS = {"plankton": plankton, "signs": signs, "sign-tracks": sign_tracks}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=COLLECTIONS)
    parser.add_argument("source", type=Path)
    given = parser.parse_args()
    for file, folder in COLLECTIONS[given.name](given.source):
        (place := data_folder() / given.name / folder).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, place / file.name)
