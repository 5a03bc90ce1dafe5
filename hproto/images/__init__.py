"""Images: decoding, folders, archives, datasets and the draw."""

from hproto.images.decoding import View
from hproto.images.samples import Sample, load_images

__all__ = ["Sample", "View", "load_images"]
