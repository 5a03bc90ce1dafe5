"""Commands to print, in which users' paths stay one argument each."""

import os
import shlex
import subprocess
from pathlib import Path


def command_line(*words: str | Path) -> str:
    """The words as this system's shell takes them. A path that looks like an option is made absolute."""
    texts = [
        str(word.absolute() if isinstance(word, Path) and str(word).startswith("-") else word)
        for word in words
    ]
    return subprocess.list2cmdline(texts) if os.name == "nt" else shlex.join(texts)
