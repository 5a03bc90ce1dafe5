"""Trees written as ``parent child`` pairs."""

import warnings
from collections import defaultdict

from hproto._support.names import loose_name
from hproto.taxonomy.limits import MAX_DEPTH, TOO_DEEP, Names


def _parents(pairs: dict[int, tuple[str, str]]) -> dict[str, str]:
    parents: dict[str, str] = {}
    for parent, child in filter(all, pairs.values()):
        if parents.setdefault(child, parent) != parent:
            distinct = set(filter(all, pairs.values()))
            swapped = len({first for first, _ in distinct}) == len(distinct)
            raise ValueError(
                f"{child!r} has two parents, {parents[child]!r} and {parent!r}"
                + ("; the pairs seem to be written 'child parent', not 'parent child'" if swapped else "")
            )
    return parents


def _cycle(name: str, parents: dict[str, str]) -> str:
    trail: dict[str, int] = {}
    while name not in trail:
        trail[name] = len(trail)
        name = parents[name]
    return " > ".join([*list(trail)[trail[name] :], name][::-1][:MAX_DEPTH])


def pair_paths(pairs: dict[int, tuple[str, str]]) -> list[Names]:
    """The path of each leaf, from (parent, child) by row number. A single root is not part of the paths."""
    parents = _parents(pairs)
    groups = set(parents.values())
    for number, (parent, child) in pairs.items():
        if not parent and child not in groups:
            raise ValueError(f"{child!r} in row {number} has no parent; fill it in")
    names = dict.fromkeys(name for pair in pairs.values() for name in pair if name)
    children = defaultdict(list)
    for name in names:
        children[parents.get(name)].append(name)
    roots = children[None]

    paths: dict[str, Names] = {root: (root,) if len(roots) > 1 else () for root in roots}
    reached = list(roots)
    for group in reached:
        if len(paths[group]) > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        paths |= {child: (*paths[group], child) for child in children[group]}
        reached += children[group]
    if stray := next((name for name in names if name not in paths), None):
        raise ValueError(f"the pairs form a cycle: {_cycle(stray, parents)}")

    tops = {loose_name(root): root for root in roots if root in groups and len(roots) > 1}
    for name in parents:
        if (top := tops.get(loose_name(name))) and top != paths[name][0]:
            raise ValueError(f"{top!r} has no parent, but {name!r} has one; spell them alike, or apart")
    return [paths[name] or (name,) for name in names if name not in groups]


def refuse_hidden_pairs(paths: list[Names], headed: bool = False) -> list[Names]:
    """Check that two levels are not a deeper tree written as pairs, whose groups would recur as classes.

    One such name may be chance, and so may more if the file is ``headed`` as groups and classes.
    """
    if all(len(path) <= 2 for path in paths):
        groups = {path[0] for path in paths}
        linked = [path[-1] for path in paths if path[-1] != path[0] and path[-1] in groups]
        advice = "If the file lists pairs, make it a table headed parent,child"
        if len(linked) > 1 and not headed:
            raise ValueError(f"{linked[0]!r} and {linked[1]!r} are both groups and classes. {advice}")
        if linked:
            warnings.warn(f"the taxonomy has a group and a class named {linked[0]!r}. {advice}", stacklevel=2)
    return paths
