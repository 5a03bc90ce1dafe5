"""Names as people type them."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

# Zero-width spaces, soft hyphens and marks of direction, which come unseen with pasted text.
INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")


def clean_name(name: str) -> str:
    """A name without padding or invisible marks, and with accents spelt one way on every system."""
    return unicodedata.normalize("NFC", INVISIBLE.sub("", name).replace("\xa0", " ")).strip()


def loose_name(name: str) -> str:
    """What is left of a name without the differences that typing it twice may bring."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()).rstrip(".")


def nearest_name(name: str, choices: Iterable[str]) -> str:
    """The choice most like ``name``, whatever its letter case, for error messages."""
    # Spreadsheets drop the zeros of 007.
    loose = {loose_name(choice).lstrip("0"): choice for choice in choices}
    return loose[difflib.get_close_matches(loose_name(name).lstrip("0"), loose, n=1, cutoff=0)[0]]
