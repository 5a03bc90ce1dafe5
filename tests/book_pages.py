"""The pages of the book, for the tests that visit each one."""

from pathlib import Path

import yaml

from book.extensions.plain import ROOT

TOC = yaml.safe_load((ROOT / "_toc.yml").read_bytes())
SOURCES = [TOC["root"], *(chapter["file"] for part in TOC["parts"] for chapter in part["chapters"])]


def address(source):
    return Path(source).with_suffix(".html").as_posix()
