"""What the report and the review page share. Each is one HTML file that asks for no other."""

from base64 import b64encode
from html import escape
from io import BytesIO
from pathlib import Path

from PIL import Image

from hproto.images import Sample, View, load_images

FRAME = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; {policy}">
<title>{title}</title><style>
{style}</style></head><body>
{body}
</body></html>
"""


def source(name: str) -> str:
    """The text of a style sheet, script or template, by its path in this package."""
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def whole_page(title: str, body: str, style: str, policy: str = "img-src data:") -> str:
    """A page with the shared styles and those in the file ``style``. ``policy`` says what it may load."""
    styles = source("pages.css") + source(style)
    return FRAME.format(title=escape(title), body=body, style=styles, policy=policy)


def thumbnail(sample: Sample, view: View, size: tuple[int, int]) -> str:
    """A photo in this view as a JPEG of this width and height, in a ``data:`` address."""
    pixels = load_images([sample], view, remember=False)[0].permute(1, 2, 0).numpy()
    saved = BytesIO()
    Image.fromarray(pixels).resize(size).save(saved, "JPEG", quality=72, optimize=True)
    return f"data:image/jpeg;base64,{b64encode(saved.getvalue()).decode()}"
