"""Class trees and their cost matrices."""

from __future__ import annotations

import os
import warnings
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from hproto._support.names import loose_name, nearest_name
from hproto.taxonomy.files import frame_paths, read_paths
from hproto.taxonomy.levels import split_levels
from hproto.taxonomy.limits import MAX_CLASSES, MAX_DEPTH, MAX_LISTED, TOO_DEEP
from hproto.taxonomy.nodes import class_names, groups_of, namesake_notes

FACTS = Path(__file__).parents[1] / "facts"
BUILT_IN = ("cifar100", "cub200", "cub200-corrected", "digits")
KITTIWAKE = ("Charadriiformes", "Laridae", "084.Red_legged_Kittiwake")


@dataclass(frozen=True)
class Taxonomy:
    """A class tree, held as the path of names from below the root down to each class.

    A node is its whole path, so one name under two parents makes two groups, or two classes.

    Attributes:
        paths: One path a class, in label order, such as ``("animal", "fish", "trout")``.
    """

    paths: tuple[tuple[str, ...], ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "paths", tuple(tuple(path) for path in self.paths))
        if not all(self.paths):
            raise ValueError("a class needs a path of at least one name")
        if len(self.paths) < 2:
            raise ValueError(f"a tree needs at least two classes, but has only {self.classes}")
        if len(self.paths) > MAX_LISTED:
            raise ValueError(f"the tree has {len(self.paths):,} classes; the limit is {MAX_LISTED:,}")
        if self.depth > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        name, count = Counter(self.classes).most_common(1)[0]
        if count > 1:
            leaf = self.paths[self.classes.index(name)][-1]
            raise ValueError(
                f"the class {leaf!r} stands in more than one place, each written {name}; keep one"
            )
        groups = groups_of(self.paths)
        for path in self.paths:
            if path in groups:
                raise ValueError(f"{' > '.join(path)} is both a class and a group of other classes")

    @classmethod
    def load(cls, source: str | os.PathLike[str] | pd.DataFrame, levels: str | None = None) -> Taxonomy:
        """Read ``cifar100``, ``cub200``, ``cub200-corrected``, ``digits`` or a taxonomy file.

        Args:
            source: A built-in name, a path, or a pandas DataFrame, which is read as a table.
            levels: A table's columns, coarse to fine, such as ``"order > family > species"``.

        Raises:
            ValueError: With the file and the cause, if it does not hold a tree or its levels are in doubt.
        """
        tree, notes = read_taxonomy(source, levels)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return tree

    @property
    def classes(self) -> list[str]:
        """The names of the K leaves, in label order.

        Classes that share a name are known by their whole paths, such as ``Apple > healthy``.
        """
        return class_names(self.paths)

    @property
    def depth(self) -> int:
        """The number of edges from the root to the deepest class."""
        return max(map(len, self.paths))

    def ancestors(self) -> Tensor:
        """Each class's node number at each level, coarse to fine: depth × K.

        A class that ends above the last level stands for itself from there down.
        """
        levels = []
        for level in range(1, self.depth + 1):
            numbers: dict[tuple[str, ...], int] = {}
            levels.append([numbers.setdefault(path[:level], len(numbers)) for path in self.paths])
        return torch.tensor(levels)

    def cost_matrix(self) -> Tensor:
        """The paper's H: the number of edges between every two classes, K × K, float32."""
        if len(self.paths) > MAX_CLASSES:
            raise ValueError(
                f"the tree has {len(self.paths):,} classes; the limit for a cost matrix is {MAX_CLASSES:,}"
            )
        depths = torch.tensor([len(path) for path in self.paths], dtype=torch.uint8)
        shared = torch.zeros(len(depths), len(depths), dtype=torch.uint8)
        for nodes in self.ancestors():
            shared += nodes[:, None] == nodes
        return (depths[:, None] + depths - 2 * shared).fill_diagonal_(0).float()

    def tree_order(self) -> list[int]:
        """The labels sorted so that the classes of every group are neighbours."""
        return sorted(range(len(self.paths)), key=self.paths.__getitem__)

    def find(self, text: str) -> tuple[str, ...]:
        """The path of the group or class that ``A > B`` names. Its upper levels may be left out."""
        given = tuple(loose_name(name) for name in text.split(">"))
        nodes = {path[:end] for path in self.paths for end in range(1, len(path) + 1)}
        found = sorted(node for node in nodes if tuple(map(loose_name, node[-len(given) :])) == given)
        whole = [node for node in found if len(node) == len(given)]
        if len(whole) == 1 or len(found) == 1:
            return (whole or found)[0]
        if found:
            choices = " or ".join(" > ".join(node) for node in found[:5])
            raise ValueError(f"{text!r} stands in more than one place in the tree; write {choices}")
        nearest = nearest_name(text, (" > ".join(node) for node in nodes))
        raise ValueError(f"the tree has no group {text!r}; the nearest is {nearest!r}")

    def members(self, nodes: Iterable[tuple[str, ...]]) -> Tensor:
        """For each of N nodes' paths, K flags for the classes under it."""
        nodes = list(nodes)
        flags = {
            node: torch.tensor([path[: len(node)] == node for path in self.paths]) for node in set(nodes)
        }
        return torch.stack([flags[node] for node in nodes])

    def select(self, names: Iterable[str]) -> Taxonomy:
        """The tree of these classes, in this order, with their distances unchanged."""
        by_name = dict(zip(self.classes, self.paths, strict=True))
        names = list(names)
        if missing := [name for name in names if name not in by_name]:
            name, *others = missing
            if namesakes := [full for full, path in by_name.items() if path[-1] == name]:
                problem = f"{name!r} stands in more than one place; write {' or '.join(namesakes[:5])}"
            elif members := [full for full, path in by_name.items() if name in path]:
                problem = f"{name!r} is a group, not a class: it holds {', '.join(members[:5])}"
            else:
                problem = f"the tree has no class {name!r}; the nearest is {nearest_name(name, by_name)!r}"
            if others:
                problem += f". It lacks {len(others):,} more: {', '.join(others[:10])}"
            raise ValueError(problem + (", ..." if len(others) > 10 else ""))
        return Taxonomy(tuple(by_name[name] for name in names))


def _with_kittiwake_among_gulls(tree: Taxonomy) -> Taxonomy:
    """Correct any levels of ``cub200``, in which the kittiwake has a family to itself."""
    (published,) = (path for path in Taxonomy.load("cub200").paths if path[-1] == KITTIWAKE[-1])
    corrected = dict(zip(published, KITTIWAKE, strict=True))
    paths = (
        tuple(map(corrected.__getitem__, path)) if path[-1] in published[1:] else path for path in tree.paths
    )
    return Taxonomy(tuple(dict.fromkeys(paths)))


def read_taxonomy(
    source: str | os.PathLike[str] | pd.DataFrame,
    levels: str | None = None,
    names: Collection[str] | None = None,
) -> tuple[Taxonomy, list[str]]:
    """A run's tree, and notes for its record on how the file was read.

    ``names`` are those that could be the classes of the run's images. Unless ``levels`` is given, a table's
    classes come from the column that holds them.
    """
    notes: list[str] = []
    wanted = split_levels(levels)
    if isinstance(source, pd.DataFrame):
        try:
            tree = Taxonomy(tuple(frame_paths(source, wanted, set(names or ()), notes)))
        except ValueError as error:
            raise ValueError(f"the taxonomy's DataFrame: {error}") from error
        return tree, notes + namesake_notes(tree.paths)
    if source == "cub200-corrected":
        published, notes = read_taxonomy("cub200", levels, names)
        return _with_kittiwake_among_gulls(published), notes
    file = FACTS / f"{source}_taxonomy.csv" if source in BUILT_IN else Path(source).expanduser()
    if not file.is_file():
        raise ValueError(f"taxonomy {str(source)!r} is neither a file nor one of {', '.join(BUILT_IN)}")
    try:
        tree = Taxonomy(tuple(read_paths(file, wanted, set(names or ()), notes)))
    except (OSError, ValueError) as error:
        raise ValueError(f"{source if source in BUILT_IN else file}: {error}") from error
    return tree, notes + namesake_notes(tree.paths)
