"""Checking, identifying and decoding image files, each once."""

import json
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps, UnidentifiedImageError
from torch import Tensor

from hproto._support.cache import cache_folder, recall, remember
from hproto._support.hashing import digest

MAX_PIXELS = 120_000_000
MAX_BYTES = 200_000_000
CLOCK_STEP_NS = 2_000_000_000  # The coarsest that file systems keep time in.


@dataclass(frozen=True, slots=True)
class Sample:
    """One labelled image, not yet in memory unless its dataset is an array.

    Attributes:
        source: A file, or height × width × 3 uint8 pixels.
        name: Its class.
        digest: A hash of its content, by which it is drawn and cached.
        side: Its shorter side in pixels.
    """

    source: str | np.ndarray
    name: str
    digest: str
    side: int


@dataclass(frozen=True)
class View:
    """How any image becomes a network's square input.

    Attributes:
        size: The side of the square.
        crop: The central square kept, as a fraction of the shorter side; None squashes the whole image.
        resample: The name of one of Pillow's filters.
    """

    size: int
    crop: float | None = 1.0
    resample: str = "bilinear"


def _pixel_digest(pixels: np.ndarray) -> str:
    height, width, _ = pixels.shape
    return digest(pixels.tobytes() + (b"" if height == width else f" {width}".encode()))


@contextmanager
def _opened(file: str) -> Iterator[Image.Image]:
    try:
        if (size := Path(file).stat().st_size) > MAX_BYTES:
            raise ValueError(f"it has {size:,} bytes, and the limit is {MAX_BYTES:,}")
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(file)
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise ValueError(
            f"cannot read the image {file}: it is past the limit of {MAX_PIXELS:,} pixels"
        ) from error
    except UnidentifiedImageError as error:
        raise ValueError(
            f"cannot read the image {file}: it is damaged, or in a format that Pillow lacks, "
            "such as HEIC; save it as JPEG or PNG"
        ) from error
    except Exception as error:  # Pillow's decoders raise errors of many kinds on a damaged file.
        raise ValueError(f"cannot read the image {file}: {error}") from error


def _upright_rgb(image: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to white or black.
        if image.mode == "F" or (image.mode == "I" and image.format not in ("PNG", "PPM")):
            raise ValueError("its pixels have no fixed range; save it with 8 or 16 bits a channel")
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _identify(file: str) -> tuple[str, int]:
    """A file's digest and shorter side, after decoding it to see that it is whole.

    A JPEG is known by its bytes, since decoders round differently. Any other image is known by its pixels,
    so that an archive and a lossless copy of it agree.
    """
    with _opened(file) as image:
        side = min(image.size)
        if image.format not in ("JPEG", "MPO"):
            return _pixel_digest(np.asarray(_upright_rgb(image))), side
        image.draft("L", (1, 1))
        _upright_rgb(image)
        return digest(Path(file).read_bytes()), side


def index_files(files: Sequence[tuple[Path, str]], folder: Path) -> list[Sample]:
    """Samples for the (file, class) pairs of ``folder``. Only new or changed files are opened."""
    entry = cache_folder() / "index" / f"{digest(bytes(folder.resolve()))}.json"
    known, current = json.loads(recall(entry) or "{}"), {}
    # A file that changed just now could change again and keep its times, so it is not remembered yet.
    settled, samples = time.time_ns() - CLOCK_STEP_NS, []
    try:
        for file, name in files:
            about = file.stat()
            key = f"{name}/{file.name} {about.st_ino} {about.st_size} {about.st_mtime_ns} {about.st_ctime_ns}"
            found = known.get(key) or _identify(str(file))
            samples.append(Sample(str(file), name, *found))
            if about.st_ctime_ns < settled:
                current[key] = found
    finally:  # After a damaged file or an interruption, the next start goes on from there.
        if len(samples) < len(files):
            current |= known
        if current.keys() != known.keys():
            remember(entry, json.dumps(current).encode())
    return samples


def index_array(pixels: np.ndarray, names: Sequence[str]) -> list[Sample]:
    """Samples for N × height × width × 3 uint8 pixels and their N class names."""
    side = min(pixels.shape[1:3])
    return [
        Sample(image, name, _pixel_digest(image), side) for image, name in zip(pixels, names, strict=True)
    ]


def _fit(image: Image.Image, view: View) -> np.ndarray:
    box = None
    if view.crop is not None:
        half = view.crop * min(image.size) / 2
        box = (
            image.width / 2 - half,
            image.height / 2 - half,
            image.width / 2 + half,
            image.height / 2 + half,
        )
    return np.asarray(image.resize((view.size, view.size), Image.Resampling[view.resample.upper()], box))


def decode(source: str | np.ndarray, view: View) -> np.ndarray:
    """One file or array as upright RGB: size × size × 3, uint8."""
    if isinstance(source, np.ndarray):
        return _fit(Image.fromarray(source), view)
    with _opened(source) as image:
        image.draft("RGB", (4 * view.size, 4 * view.size))  # A large JPEG decodes faster at a smaller scale.
        return _fit(_upright_rgb(image), view)


def load_images(samples: Sequence[Sample], view: View) -> Tensor:
    """The samples' pixels, N × 3 × size × size, uint8, in channels-last layout.

    Each decoded file is cached under its digest and renamed into place whole, so workers need no lock.
    """
    folder = cache_folder() / f"pixels-{view.size}-{view.crop}-{view.resample}"
    pixels = np.empty((len(samples), view.size, view.size, 3), dtype=np.uint8)
    for row, sample in zip(pixels, samples, strict=True):
        if isinstance(sample.source, np.ndarray):
            row[:] = decode(sample.source, view)
            continue
        entry = folder / sample.digest[:2] / sample.digest
        if cached := recall(entry):
            row[:] = np.frombuffer(cached, dtype=np.uint8).reshape(row.shape)
        else:
            row[:] = decode(sample.source, view)
            if _identify(sample.source)[0] != sample.digest:
                raise ValueError(
                    f"the image {sample.source} changed during the run; start it again"
                ) from None
            remember(entry, row.tobytes())
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)
