"""Images: decoding, folders, archives, datasets and the draw."""

from hproto.images.decoding import Sample, View, load_images

__all__ = ["Sample", "View", "load_images"]
