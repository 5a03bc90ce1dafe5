"""Names as people type them."""

import difflib
import unicodedata
from collections.abc import Iterable


def clean_name(name: str) -> str:
    """A name without padding, and with accents spelt one way: macOS and spreadsheets differ."""
    return unicodedata.normalize("NFC", name).strip()


def loose_name(name: str) -> str:
    """What is left of a name without the differences that typing it twice may bring."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()).rstrip(".")


def nearest_name(name: str, choices: Iterable[str]) -> str:
    """The choice most like ``name``, whatever its letter case, for error messages."""
    # Spreadsheets drop the zeros of 007.
    loose = {loose_name(choice).lstrip("0"): choice for choice in choices}
    return loose[difflib.get_close_matches(loose_name(name).lstrip("0"), loose, n=1, cutoff=0)[0]]
