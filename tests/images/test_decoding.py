"""Image files as cameras and editors save them, and the cache of their pixels."""

import io
import os
import struct
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hproto._support.cache import cache_folder
from hproto.images import View, load_images
from hproto.images import decoding as images
from hproto.images.decoding import decode, index_array, index_files

RED, BLUE, WHITE = (200, 30, 30), (20, 40, 220), (255, 255, 255)


def flag(size=(48, 48)):
    """Red above and blue below."""
    image = Image.new("RGB", size, BLUE)
    image.paste(RED, (0, 0, size[0], size[1] // 2))
    return image


def index(*names):
    return index_files([(Path(name), "class") for name in names], Path())


def top_and_bottom(name):
    pixels = load_images(index(name), View(16))
    assert pixels.shape == (1, 3, 16, 16)
    return np.array([pixels[0, :, 2, 2].tolist(), pixels[0, :, 13, 13].tolist()])


@pytest.fixture
def settled(monkeypatch):
    """Remember files as soon as they are written, as if they were old."""
    monkeypatch.setattr(images, "CLOCK_STEP_NS", -(10**9))


@pytest.mark.parametrize(
    ("name", "mode", "size"),
    [
        ("a.JPG", "RGB", (640, 480)),
        ("a.jpg", "CMYK", (30, 90)),
        ("a.png", "RGBA", (17, 17)),
        ("a.png", "P", (48, 48)),
        ("a.gif", "P", (48, 48)),
        ("a.webp", "RGB", (90, 60)),
        ("a.bmp", "RGB", (4, 4)),
        ("a.tif", "CMYK", (48, 48)),
    ],
)
def test_every_mode_format_and_size_becomes_rgb(name, mode, size):
    flag(size).convert(mode, palette=Image.Palette.ADAPTIVE).save(name)
    assert np.abs(top_and_bottom(name) - [RED, BLUE]).max() <= 8


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("a.jpg", np.uint8([64, 192])),
        ("a.png", np.uint8([64, 192])),
        ("a.png", np.uint16([64, 192]) * 257),
        ("a.tif", np.uint16([64, 192]) * 257),
    ],
)
def test_grey_of_8_or_16_bits_keeps_its_levels(name, levels):
    Image.fromarray(levels.repeat(16 * 32).reshape(32, 32)).save(name)
    assert top_and_bottom(name).tolist() == [[64] * 3, [192] * 3]


@pytest.mark.parametrize("kind", [np.float32, np.int32])
def test_pixels_with_no_fixed_range_are_refused_rather_than_turned_black(kind):
    Image.fromarray(np.full((8, 8), 200, kind)).save("a.tif")
    with pytest.raises(ValueError, match="a.tif: its pixels have no fixed range"):
        index("a.tif")


def test_what_is_transparent_becomes_white():
    image = flag().convert("RGBA")
    image.paste((0, 0, 0, 0), (0, 24, 48, 48))
    image.save("a.png")
    assert top_and_bottom("a.png").tolist() == [list(RED), list(WHITE)]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize(("orientation", "stored_turn"), [(3, 180), (6, 90), (8, 270)])
def test_exif_rotation_is_undone(suffix, orientation, stored_turn):
    exif = Image.Exif()
    exif[0x0112] = orientation
    flag((160, 240)).rotate(stored_turn, expand=True).save(f"a.{suffix}", exif=exif)
    assert np.abs(top_and_bottom(f"a.{suffix}") - [RED, BLUE]).max() <= 8


def test_a_view_keeps_the_centre_or_squashes_the_whole():
    wide = np.zeros((10, 30, 3), np.uint8)
    wide[:, 10:20] = 255
    assert decode(wide, View(3, resample="nearest"))[0, :, 0].tolist() == [255, 255, 255]
    assert decode(wide, View(3, None, "nearest"))[0, :, 0].tolist() == [0, 255, 0]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "gif", "bmp", "tif"])
@pytest.mark.filterwarnings("ignore:Truncated File Read")
@pytest.mark.parametrize("kept", [0, 0.01, 0.8])
def test_a_truncated_file_is_named_when_it_is_listed(suffix, kept):
    file = Path(f"photo.{suffix}")
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)).save(file)
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(ValueError, match=f"cannot read the image {file}"):
        index(file)


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header_alone(side):
    stream = io.BytesIO()
    flag().save(stream, "PNG")
    png = bytearray(stream.getvalue())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    Path("huge.png").write_bytes(png)
    with pytest.raises(ValueError, match="huge.png: it is past the limit of 120,000,000 pixels"):
        index("huge.png")


def test_too_many_bytes_are_refused():
    flag().save("huge.jpg")
    os.truncate("huge.jpg", 200_000_001)
    with pytest.raises(ValueError, match="huge.jpg: .*limit is 200,000,000"):
        index("huge.jpg")


def test_lossless_copies_share_a_digest_and_other_shapes_do_not():
    pixels = np.random.default_rng(0).integers(256, size=(6, 4, 3), dtype=np.uint8)
    Image.fromarray(pixels).save("a.png")
    Image.fromarray(pixels).save("a.bmp")
    Image.fromarray(pixels.reshape(4, 6, 3)).save("b.png")
    png, bmp, other = index("a.png", "a.bmp", "b.png")
    assert png.digest == bmp.digest == index_array(pixels[None], ["class"])[0].digest != other.digest


def test_a_change_with_the_same_size_and_time_is_seen(settled):
    flag().save("a.bmp")
    before = Path("a.bmp").stat()
    assert top_and_bottom("a.bmp").tolist() == [list(RED), list(BLUE)]
    while Path("a.bmp").stat().st_ctime_ns == before.st_ctime_ns:  # Until the file system's clock ticks.
        flag().rotate(180).save("a.bmp")
        os.utime("a.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert top_and_bottom("a.bmp").tolist() == [list(BLUE), list(RED)]


def test_a_change_within_one_tick_of_the_clock_is_seen(monkeypatch):
    flag().save("a.bmp")
    frozen, stat = Path("a.bmp").stat(), Path.stat
    monkeypatch.setattr(time, "time_ns", lambda: frozen.st_ctime_ns + 1)
    monkeypatch.setattr(
        Path, "stat", lambda path, **how: frozen if path.name == "a.bmp" else stat(path, **how)
    )
    first = index("a.bmp")
    flag().rotate(180).save("a.bmp")
    assert index("a.bmp") != first


def test_a_change_after_listing_is_refused_and_not_cached():
    flag().save("a.png")
    samples = index("a.png")
    flag().rotate(180).save("a.png")
    with pytest.raises(ValueError, match="a.png changed during the run"):
        load_images(samples, View(16))
    flag().save("a.png")
    assert top_and_bottom("a.png").tolist() == [list(RED), list(BLUE)]


def test_files_are_opened_once_even_if_a_later_one_was_damaged(settled, monkeypatch):
    flag().save("a.png")
    Path("b.png").touch()
    with pytest.raises(ValueError, match="b.png"):
        index("a.png", "b.png")
    opened, open_image = [], Image.open
    monkeypatch.setattr(Image, "open", lambda file: opened.append(file) or open_image(file))
    samples = index("a.png")
    assert not opened
    first = load_images(samples, View(16))
    opened.clear()
    assert load_images(samples, View(16)).equal(first) and not opened


def test_a_damaged_or_unwritable_cache_changes_no_result(settled, monkeypatch):
    flag().save("a.png")
    expected = top_and_bottom("a.png").tolist()
    entries = [entry for entry in cache_folder().rglob("*") if entry.is_file()]
    assert len(entries) == 2
    for entry in entries:
        os.truncate(entry, 5)
    assert top_and_bottom("a.png").tolist() == expected
    monkeypatch.setenv("HPROTO_CACHE", "a.png/cache")
    assert top_and_bottom("a.png").tolist() == expected
