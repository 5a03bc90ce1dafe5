"""Finding the versions of one photo: edits, augmented exports, and renamed or resized copies."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress
from pathlib import PurePath

import torch
from torch import Tensor

from hproto.images.copies import THUMBNAIL
from hproto.images.samples import Sample, load_images

# Names that programs give to a version, which may look quite unlike its original.
ROBOFLOW = re.compile(r"(?i)(.+?)(?:_(?:jpe?g|png|bmp|webp|tiff?|heic))?\.rf\.[0-9a-f]{8,}")
EDITED = re.compile(
    r"(?i)(.+?)[-_ ](?:edited|edit|bearbeitet|modifié|editado|modificato|bewerkt)(?:-\d+|\(\d+\))?"
)
APPLE_EDIT = re.compile(r"(IMG_)E(\d{4,})")
SEPARATOR = re.compile(r"[\W_]+")
LUMA = torch.tensor([0.299, 0.587, 0.114])[:, None, None]

Link = tuple[str, str]  # The pictures of two versions of one photo.
Images = list[tuple[Sample, str | None]]  # Each with its class, or None if it is known only to a group.


def _original_stem(stem: str) -> str | None:
    """The name of the photo that this name says it was made from."""
    found = ROBOFLOW.fullmatch(stem) or EDITED.fullmatch(stem) or APPLE_EDIT.fullmatch(stem)
    if not found:
        return None
    original = "".join(found.groups())
    return _original_stem(original) or original


def _shorter_stems(stem: str) -> set[str]:
    """The name without words at one end: ``x`` from ``x (1)``, ``x-300x200`` or ``small_x``."""
    marks = list(SEPARATOR.finditer(stem))
    return {part for mark in marks for part in (stem[: mark.start()], stem[mark.end() :]) if part}


class _Namesakes:
    """Images by their class and the names of their files. One known only to a group may be of any class."""

    def __init__(self) -> None:
        self._of_class: dict[tuple[str | None, str], list[Sample]] = defaultdict(list)
        self._of_any: dict[str, list[Sample]] = defaultdict(list)

    def add(self, sample: Sample, name: str | None, stem: str) -> None:
        self._of_class[name, stem].append(sample)
        self._of_any[stem].append(sample)

    def get(self, name: str | None, stem: str) -> list[Sample]:
        if name is None:
            return self._of_any.get(stem, [])
        return self._of_class.get((name, stem), []) + self._of_class.get((None, stem), [])


def _file(sample: Sample) -> PurePath:
    return PurePath(str(sample.source))


def _by_name(images: Images) -> Iterator[Link]:
    """The versions that their names declare. Cameras reuse names, so the original beside one comes first."""
    originals = _Namesakes()
    edits = _Namesakes()
    declared = []
    for sample, name in images:
        if stem := _original_stem(_file(sample).stem):
            declared.append((sample, name, stem))
        else:
            originals.add(sample, name, _file(sample).stem)
    for sample, name, stem in declared:
        candidates = originals.get(name, stem)
        beside = [other for other in candidates if _file(other).parent == _file(sample).parent]
        for other in beside or candidates or edits.get(name, stem)[:1]:
            yield sample.picture, other.picture
        edits.add(sample, name, stem)


def _same_picture(thumbnail: Tensor, others: Tensor) -> list[bool]:
    """Whether each of ``others`` differs from the thumbnail by no more than resizing and saving explain."""
    contrast = (thumbnail * LUMA).sum(dim=0).std()
    change = others.float() - thumbnail
    gaps = (change * LUMA).sum(dim=1).flatten(1).abs()
    is_close = (gaps.mean(dim=1) <= 0.06 * contrast + 1) & (gaps.amax(dim=1) <= 0.25 * contrast + 4)
    is_close &= change.flatten(1).abs().mean(dim=1) <= 0.25 * contrast + 2  # JPEG keeps colours less well.
    return (is_close & (contrast > 4)).tolist()  # Nearly blank pictures all look alike.


def _by_look(images: Images, remember: bool) -> Iterator[Link]:
    """The copies with a longer name or another size. ``x (1)`` may be another photo, so pixels decide."""
    thumbnail = cache(lambda sample: load_images([sample], THUMBNAIL, remember)[0])
    namesakes = _Namesakes()
    for sample, name in images:
        namesakes.add(sample, name, _file(sample).stem)
    for sample, name in images:
        stem = _file(sample).stem
        others = [other for shorter in _shorter_stems(stem) for other in namesakes.get(name, shorter)]
        others += [other for other in namesakes.get(name, stem) if other.side > sample.side or name is None]
        others = [other for other in others if other.picture != sample.picture]
        if others:
            same = _same_picture(thumbnail(sample), torch.stack(list(map(thumbnail, others))))
            for other in compress(others, same):
                yield sample.picture, other.picture


def find_versions(classed: Sequence[Sample], grouped: Sequence[Sample], remember: bool) -> list[Link]:
    """The pairs of pictures that are versions of one photo, within a class or with an image of a group."""
    images: Images = [(sample, sample.name) for sample in classed]
    images += [(sample, None) for sample in grouped]
    return [*_by_name(images), *_by_look(images, remember)]
