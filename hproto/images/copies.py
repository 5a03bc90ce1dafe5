"""Finding one picture that was saved in two formats, such as ``a.png`` and ``a.jpg``."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

from hproto.images.decoding import View
from hproto.images.samples import Sample, load_images

THUMBNAIL = View(16, crop=None)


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


def _look_alike(pair: tuple[Sample, Sample], remember: bool) -> bool:
    """Whether two images differ by no more than compression and exposure explain."""
    grey = load_images(pair, THUMBNAIL, remember).float().mean(dim=1)
    return bool((grey[0] - grey[1]).std() <= 0.4 * grey.std(dim=(1, 2)).max() + 2)


def mark_copies(samples: list[Sample], remember: bool) -> list[Sample]:
    """Set ``copy_of`` on the images of a class that differ in name only by their extension, and look alike.

    The names alone are not enough, because downloads are often numbered apart for each format.
    """
    namesakes: dict[tuple[str, str], dict[str, list[Sample]]] = defaultdict(lambda: defaultdict(list))
    for sample in samples:
        file = Path(str(sample.source))
        namesakes[sample.name, file.stem][file.suffix].append(sample)
    original = link_up(
        [sample.digest for sample in pair]
        for formats in namesakes.values()
        for one, other in combinations(formats.values(), 2)
        for pair in product(one, other)
        if _look_alike(pair, remember)
    )
    return [
        sample
        if original(sample.digest) == sample.digest
        else replace(sample, copy_of=original(sample.digest))
        for sample in samples
    ]
