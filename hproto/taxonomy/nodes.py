"""The names of a tree's classes, and finding the node that a user's names stand for."""

from collections import Counter
from collections.abc import Iterable, Sequence

from hproto.taxonomy.limits import Names


def class_names(paths: Sequence[Names]) -> list[str]:
    """Each class's own name, or its whole path, as in ``Apple > healthy``, if another class has that name."""
    counts = Counter(path[-1] for path in paths)
    return [path[-1] if counts[path[-1]] == 1 else " > ".join(path) for path in paths]


def groups_of(paths: Iterable[Names]) -> set[Names]:
    """The path of every group above these nodes."""
    parents = {path[:-1] for path in paths}
    return {parent[:end] for parent in parents for end in range(1, len(parent) + 1)}


def by_name(paths: Iterable[Names]) -> dict[str, list[Names]]:
    """The nodes that have each name."""
    nodes: dict[str, list[Names]] = {}
    for path in dict.fromkeys(paths):
        nodes.setdefault(path[-1], []).append(path)
    return nodes


def best_fits(given: Names, namesakes: Sequence[Names]) -> list[Names]:
    """Of nodes with one name, those that share the most groups with ``given``. Several mean a tie."""
    if len(given) > 1 and given in namesakes:
        return [given]
    fits = {path: len(set(path[:-1]).intersection(given[:-1])) for path in namesakes}
    best = max(fits.values(), default=0)
    tied = [path for path, fit in fits.items() if fit == best]
    # A class that has no groups is the one meant when none of its namesakes' groups is named.
    return [path for path in tied if len(path) == 1] or tied


def namesake_notes(paths: Iterable[Names]) -> list[str]:
    """A note on the class names that stand under several groups, in case that is a slip."""
    repeated = [nodes for nodes in by_name(paths).values() if len(nodes) > 1]
    if not repeated:
        return []
    example = " and ".join(" > ".join(path) for path in repeated[0][:2])
    more = f" ({len(repeated):,} names are repeated)" if len(repeated) > 1 else ""
    return [f"a name under several groups is a separate class in each, such as {example}{more}"]
