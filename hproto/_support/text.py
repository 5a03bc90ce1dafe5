"""Turning a user's file into text."""

from charset_normalizer import from_bytes


def decode_text(content: bytes) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, without its byte-order mark."""
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None:
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return str(match)
