"""Turning a user's file into text."""

import math

from charset_normalizer import from_bytes

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode_text(content: bytes) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, without its byte-order mark."""
    # The first encoding that fits is taken. The library's own ranking garbles short files with a sign like €.
    matches = from_bytes(content, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or "\0" in str(match):
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return str(match)
