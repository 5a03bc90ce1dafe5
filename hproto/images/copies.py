"""Finding one picture that was saved twice under one name, in two formats or at two JPEG qualities."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from hproto.images.decoding import View, is_saved_again
from hproto.images.samples import Sample, load_images

THUMBNAIL = View(16, crop=None)
SAME_FORMAT = {
    ".jpeg": ".jpg",
    ".jpe": ".jpg",
    ".jfif": ".jpg",
    ".tiff": ".tif",
    ".heif": ".heic",
    ".hif": ".heic",
}
NEAREST = 4  # How many of a JPEG's namesakes it is compared with at full size.


def link_up(links: Iterable[Iterable[str]]) -> Callable[[str], str]:
    """A function from a digest to the lowest digest that a chain of these links joins it to."""
    lower: dict[str, str] = {}

    def lowest(digest: str) -> str:
        while lower.get(digest, digest) != digest:
            digest = lower[digest]
        return digest

    for link in links:
        ends = set(map(lowest, link))
        lower.update(dict.fromkeys(ends, min(ends)))
    return lowest


def _copies(namesakes: list[Sample], remember: bool) -> Iterator[tuple[str, str]]:
    """The pairs that are one picture. Two photos can look alike, so in one format they must match closely."""
    files = [Path(str(sample.source)) for sample in namesakes]
    formats = [SAME_FORMAT.get(file.suffix.lower(), file.suffix.lower()) for file in files]
    if len(files) == 1 or (len(set(formats)) == 1 and not namesakes[0].copy_key):
        return
    grey = load_images(namesakes, THUMBNAIL, remember).float().mean(dim=1).flatten(1)
    contrast = grey.std(dim=1)
    for one, file in enumerate(files):
        gaps = (grey - grey[one]).std(dim=1)
        alike = (gaps <= 0.4 * contrast.maximum(contrast[one]) + 2).nonzero().flatten()
        for rank, other in enumerate(alike[gaps[alike].argsort(stable=True)].tolist()):
            pair = namesakes[one].picture, namesakes[other].picture
            if formats[one] != formats[other] or (
                rank <= NEAREST and pair[0] != pair[1] and is_saved_again(str(file), str(files[other]))
            ):
                yield pair


def mark_copies(samples: list[Sample], remember: bool) -> list[Sample]:
    """Give one ``copy_key`` to the images of a class that have one name and show one picture.

    The names alone are not enough, because photos are often numbered apart for each format or folder.
    """
    namesakes = defaultdict(list)
    for sample in samples:
        namesakes[sample.name, Path(str(sample.source)).stem].append(sample)
    original = link_up(pair for group in namesakes.values() for pair in _copies(group, remember))
    return [replace(sample, copy_key=original(sample.picture)) for sample in samples]
