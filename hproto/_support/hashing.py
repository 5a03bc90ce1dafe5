"""The hash by which images, trees and runs are known."""

import hashlib


def digest(content: bytes) -> str:
    """A short hash that is the same on every machine."""
    return hashlib.blake2b(content, digest_size=12).hexdigest()
