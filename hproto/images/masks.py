"""Finding the segmentation masks that lie among photos."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from hproto.images.decoding import View
from hproto.images.samples import Sample, load_images

MASK_WORD = r"masks?|seg|segmentations?|gt|ground[\W_]?truths?"
MASK_FOLDER = re.compile(rf"(?i)(.*[\W_])?({MASK_WORD}|labels?|annotations?|trimaps?)")
MASK_STEM = re.compile(rf"(?i)(?P<photo>.+?)[\W_]({MASK_WORD})([\W_]?\d+)?")
SAMPLED = View(32, crop=None, resample="nearest")
MAX_TONES = 8


def _named_as_masks(samples: Sequence[Sample]) -> Iterator[tuple[Sample, Sample]]:
    """Each image that is named as a mask, with the photo that it would outline."""
    files = [PurePath(str(sample.source)) for sample in samples]
    # A mask lies beside its photo, or in a folder for masks one or two levels above its file.
    places = [
        next((up.parent for up in file.parents[:2] if MASK_FOLDER.fullmatch(up.name)), None) for file in files
    ]
    names = [MASK_STEM.fullmatch(file.stem) for file in files]
    if not any(places) and not any(names):
        return
    photos: dict[tuple[PurePath, str], Sample] = {}
    for sample, file, place, name in zip(samples, files, places, names, strict=True):
        if not name:
            for folder in file.parents[: 1 if place else 3]:
                photos.setdefault((folder, file.stem), sample)
    for sample, file, place, name in zip(samples, files, places, names, strict=True):
        stem = name["photo"] if name else file.stem
        beside = photos.get((file.parent, stem)) if name else None
        photo = beside or (photos.get((place, stem)) if place else None)
        if photo and photo is not sample:
            yield sample, photo


def _flatness(sample: Sample, remember: bool) -> int:
    """2 for a picture of a few exact colours, 1 for a black and white one with some blur, and else 0."""
    pixels = load_images([sample], SAMPLED, remember)[0].flatten(1)
    if pixels.unique(dim=1).shape[1] <= MAX_TONES:
        return 2
    is_extreme = (pixels.amax(dim=0) < 24) | (pixels.amin(dim=0) > 231)
    return int(is_extreme.float().mean() > 0.95)


def find_masks(samples: Sequence[Sample], remember: bool) -> list[str]:
    """The files that are named as a photo's mask, and have only a few tones where that photo has more.

    The name alone is not enough, since ``mask/1.jpg`` may be a photo of someone who wears one.
    """
    return [
        str(mask.source)
        for mask, photo in _named_as_masks(samples)
        if _flatness(mask, remember) > _flatness(photo, remember)
    ]
