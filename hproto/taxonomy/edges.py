"""From a list of edges to the path of each class."""

from collections import defaultdict
from collections.abc import Hashable

from hproto._support.names import loose_name
from hproto.taxonomy.limits import Names, check_tree_size

Edges = list[tuple[Hashable, Hashable, str]]  # A parent's key ("" above the top), a node's key, and its name.


def edge_paths(edges: Edges) -> list[Names]:
    """The path of each leaf, in the order of the edges. A single root is not part of the paths."""
    names = {parent: str(parent) for parent, _, _ in edges if parent != ""}
    parents: dict[Hashable, Hashable] = {}
    for parent, node, name in edges:
        names[node] = name
        if parent != "" and (other := parents.setdefault(node, parent)) != parent:
            raise ValueError(f"{name!r} has two parents, {other!r} and {parent!r}; keep one")
    children = defaultdict(list)
    for node in names:
        children[parents.get(node, "")].append(node)
    reached = children[""]
    paths: dict[Hashable, Names] = {root: (names[root],) if len(reached) > 1 else () for root in reached}
    tops = {loose_name(path[0]): path[0] for root, path in paths.items() if path == (root,)}
    for group in reached:
        check_tree_size(len(paths), len(paths[group]))
        if len({names[child] for child in children[group]}) < len(children[group]):
            raise ValueError(f"two entries under {names[group]!r} have one name; merge them, or rename one")
        paths |= {child: (*paths[group], names[child]) for child in children[group]}
        reached += children[group]
    if cycle := [names[node] for node in parents if node not in paths and children[node]]:
        cycle = [names[node] for node in parents if parents[node] == node] or cycle
        advice = "remove one of its pairs, or leave the parent blank if the node is the root"
        raise ValueError(f"the parents of {', '.join(cycle[:10])} form a cycle; {advice}")
    for node in parents:
        if (top := tops.get(loose_name(names[node]))) and top != paths[node][0]:
            raise ValueError(f"{top!r} has no parent, but {names[node]!r} has one; spell them alike")
    return [paths[node] or (name,) for node, name in names.items() if not children[node]]
