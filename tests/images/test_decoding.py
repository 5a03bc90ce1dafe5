"""Image files as cameras and editors save them, and the cache of their pixels."""

import io
import os
import struct
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from pillow_heif import from_pillow

from hproto._support.cache import cache_folder
from hproto.images import View, load_images
from hproto.images import samples as images
from hproto.images.decoding import decode
from hproto.images.samples import index_array, index_files

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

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
        ("a.avif", "RGB", (90, 60)),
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


@pytest.mark.parametrize(("name", "kind"), [("a.png", "<u2"), ("a.tif", "<u2"), ("a.tif", ">u2")])
@pytest.mark.parametrize("bits", [8, 10, 12])
def test_16_bit_grey_is_scaled_by_the_bits_that_it_uses(name, kind, bits):
    levels = (np.array([64, 192]) << (bits - 8)).astype(kind)
    Image.fromarray(levels.repeat(16 * 32).reshape(32, 32)).save(name)
    assert top_and_bottom(name).tolist() == [[64] * 3, [192] * 3]


def test_16_bit_grey_in_a_narrow_band_is_refused_as_blank():
    Image.fromarray(np.uint16([29_000, 29_400]).repeat(32).reshape(8, 8)).save("thermal.png")
    with pytest.raises(ValueError, match="thermal.png: it would be blank.*save them with 8 bits"):
        index("thermal.png")


def write_16_bit_colour(name, pixels):
    """Pillow cannot write such a PNG."""
    height, width, _ = pixels.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    header = struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0)
    content = b"\x89PNG\r\n\x1a\n"
    for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"):
        content += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    Path(name).write_bytes(content)


def test_16_bit_colour_is_read_unless_it_would_be_blank():
    write_16_bit_colour("full.png", np.asarray(flag(), np.uint16) * 257)
    assert top_and_bottom("full.png").tolist() == [list(RED), list(BLUE)]
    write_16_bit_colour("dim.png", np.asarray(flag(), np.uint16) * 16)
    with pytest.raises(ValueError, match="dim.png: it would be blank"):
        index("dim.png")


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_a_white_icon_is_laid_on_black(mode):
    icon = Image.new("RGBA", (48, 48), (255, 255, 255, 0))
    icon.convert(mode).save("nothing.png")
    icon.paste((255, 255, 255, 255), (0, 0, 48, 24))
    icon.convert(mode).save("icon.png")
    assert top_and_bottom("icon.png").tolist() == [list(WHITE), [0, 0, 0]]
    with pytest.raises(ValueError, match="nothing.png: it would be blank"):
        index("nothing.png")


def test_a_tiff_stack_is_refused_but_a_preview_page_is_not():
    red, *others = flag().split()
    red.save("stack.tif", save_all=True, append_images=others)
    with pytest.raises(ValueError, match="stack.tif: it has 3 pages.*merge them"):
        index("stack.tif")
    flag().save("scan.tif", save_all=True, append_images=[Image.new("L", (12, 12))])
    assert top_and_bottom("scan.tif").tolist() == [list(RED), list(BLUE)]


def exif_block(*tags):
    """An EXIF block from (tag, type, count, value), where type 2 is text and 3 a 16-bit number."""
    entries = b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4)


@pytest.mark.parametrize(
    "tags",
    [
        [(0x0112, 3, 1, b"\6"), (0x011A, 2, 3, b"72")],
        [(0x0112, 3, 1, b"\6"), (0x0131, 2, 500, b"\xff\xff")],
        [(0x0112, 2, 2, b"6")],
    ],
    ids=["resolution as text", "a tag past the end", "orientation as text"],
)
def test_a_photo_with_a_faulty_exif_tag_is_turned_upright(tags):
    flag().rotate(90).save("a.jpg", exif=exif_block(*tags))
    assert np.abs(top_and_bottom("a.jpg") - [RED, BLUE]).max() <= 8


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(10))
def test_every_orientation_agrees_with_pillow(suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    pixels = np.random.default_rng(0).integers(256, size=(6, 4, 3), dtype=np.uint8)
    Image.fromarray(pixels).save("reference.png", exif=exif)
    Image.fromarray(pixels).save(f"a.{suffix}", exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open("reference.png")))
    assert index(f"a.{suffix}")[0].digest == index_array(expected[None], ["class"])[0].digest


@pytest.mark.parametrize(("orientation", "stored_turn"), [(1, 0), (6, 90)])
def test_heic_is_read_upright_and_refused_if_cut_short(orientation, stored_turn):
    exif = Image.Exif()
    exif[0x0112] = orientation
    from_pillow(flag((160, 240)).rotate(stored_turn, expand=True)).save("a.HEIC", exif=exif.tobytes())
    assert np.abs(top_and_bottom("a.HEIC") - [RED, BLUE]).max() <= 8
    os.truncate("a.HEIC", Path("a.HEIC").stat().st_size - 40)
    with pytest.raises(ValueError, match="cannot read the image a.HEIC"):
        index("a.HEIC")


def test_other_formats_need_no_heic_plugin(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    flag().save("a.jpg")
    assert len(index("a.jpg")) == 1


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


@pytest.mark.parametrize("kind", ["index", "pixels"])
@pytest.mark.parametrize("start", [0, 25], ids=["all", "after the checksum"])
def test_an_entry_that_was_zeroed_at_the_same_size_is_made_again(settled, kind, start):
    flag().save("a.png")
    expected = top_and_bottom("a.png").tolist()
    (entry,) = (entry for entry in cache_folder().glob(f"{kind}*/**/*") if entry.is_file())
    sound = entry.read_bytes()
    entry.write_bytes(sound[:start].ljust(len(sound), b"\0"))
    assert top_and_bottom("a.png").tolist() == expected
    assert entry.read_bytes() == sound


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


@pytest.mark.parametrize("mode", ["L", "I;16", "P", "RGBA", "CMYK"])
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_an_uncompressed_tiff_that_is_stored_turned_comes_out_upright(mode, orientation):
    grey = Image.fromarray(np.random.default_rng(0).integers(256, size=(6, 10), dtype=np.uint8))
    turns = {5: "TRANSPOSE", 6: "ROTATE_270", 7: "TRANSVERSE", 8: "ROTATE_90"}
    grey.convert(mode).save("turned.tif", tiffinfo={274: orientation})
    grey.transpose(Image.Transpose[turns[orientation]]).save("upright.png")
    turned, upright = index("turned.tif", "upright.png")
    assert turned.digest == upright.digest


def test_a_heic_with_a_sound_thumbnail_and_a_damaged_picture_is_named_at_once():
    pixels = np.random.default_rng(0).integers(256, size=(1000, 1000, 3), dtype=np.uint8)
    from_pillow(Image.fromarray(pixels // 64)).save("a.heic", thumbnails=[900], quality=1)
    content = Path("a.heic").read_bytes()
    start = content.index(b"mdat") + 4
    Path("a.heic").write_bytes(content[:start] + b"\xff" * 64 + content[start + 64 :])
    with pytest.raises(ValueError, match="cannot read the image a.heic"):
        index("a.heic")
