"""Class trees: the built-in ones, distances, selection and limits."""

import subprocess
import sys
from collections import deque

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hproto import Taxonomy
from hproto._support.hashing import digest

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

BUILT_IN = ("cifar100", "cub200", "cub200-corrected", "digits")
groups = st.lists(st.lists(st.sampled_from("abc"), max_size=5), min_size=2, max_size=14)
trees = groups.map(lambda above: Taxonomy(tuple((*path, f"leaf{n}") for n, path in enumerate(above))))


def walked_distances(tree):
    """Breadth-first search over the tree's edges, which shares nothing with ``cost_matrix``."""
    neighbours = {}
    for path in tree.paths:
        for end in range(len(path)):
            neighbours.setdefault(path[:end], set()).add(path[: end + 1])
            neighbours.setdefault(path[: end + 1], set()).add(path[:end])
    rows = []
    for start in tree.paths:
        steps, queue = {start: 0}, deque([start])
        while queue:
            node = queue.popleft()
            for other in neighbours[node] - steps.keys():
                steps[other] = steps[node] + 1
                queue.append(other)
        rows.append([steps[path] for path in tree.paths])
    return rows


def assert_tree_metric(cost):
    """Positive, symmetric, and the four-point condition, which holds for tree metrics alone."""
    assert torch.equal(cost, cost.T)
    assert torch.equal(cost == 0, torch.eye(len(cost), dtype=torch.bool)) and cost.min() == 0
    a, b, c, d = torch.randint(len(cost), (4, 5000), generator=torch.Generator().manual_seed(0))
    sums = torch.stack([cost[a, b] + cost[c, d], cost[a, c] + cost[b, d], cost[a, d] + cost[b, c]])
    _, middle, largest = sums.sort(dim=0).values
    assert torch.equal(middle, largest)


@pytest.mark.parametrize(
    ("name", "widths", "largest", "pinned"),
    [
        ("cifar100", [2, 4, 8, 20, 100], 10, "30d859c992c3395d99232376"),
        ("cub200", [13, 38, 200], 6, "1f95aa4f48196a041e8a7573"),
        ("cub200-corrected", [13, 37, 200], 6, "976b0b96aa3f4ecaebed6e71"),
        ("digits", None, 6, "eca33b2decfaf87a5aa881ba"),
    ],
)
def test_built_in_trees_keep_their_levels_and_label_order(name, widths, largest, pinned):
    tree = Taxonomy.load(name)
    assert widths is None or [len(level.unique()) for level in tree.ancestors()] == widths
    assert tree.cost_matrix().max() == largest
    assert digest(repr(tree.paths).encode()) == pinned


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_costs_are_tree_metrics(name):
    tree = Taxonomy.load(name)
    assert tree.cost_matrix().tolist() == walked_distances(tree)
    assert_tree_metric(tree.cost_matrix())


def test_the_correction_moves_only_the_kittiwake_to_the_gulls():
    published, corrected = Taxonomy.load("cub200"), Taxonomy.load("cub200-corrected")
    assert published.classes == corrected.classes
    moved = [new for old, new in zip(published.paths, corrected.paths, strict=True) if old != new]
    assert moved == [("Charadriiformes", "Laridae", "084.Red_legged_Kittiwake")]
    pair = ["084.Red_legged_Kittiwake", "062.Herring_Gull"]
    assert [tree.select(pair).cost_matrix()[0, 1] for tree in (published, corrected)] == [6, 2]


@given(trees)
def test_the_cost_of_any_tree_counts_edges(tree):
    assert tree.cost_matrix().tolist() == walked_distances(tree)
    assert_tree_metric(tree.cost_matrix())


@given(trees, st.data())
def test_select_keeps_distances_and_takes_the_given_order(tree, data):
    labels = data.draw(st.lists(st.integers(0, len(tree.classes) - 1), min_size=2, unique=True))
    names = [tree.classes[label] for label in labels]
    assert tree.select(names).classes == names
    assert torch.equal(tree.select(names).cost_matrix(), tree.cost_matrix()[labels][:, labels])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["apple", "Aquarium Fish"], "no class 'Aquarium Fish'; the nearest is 'aquarium_fish'"),
        (["apple", "fish"], "'fish' is a group, not a class: it holds aquarium_fish, "),
        (["aple", "bare", "bee", "bead"], "'aple'.* lacks 2 more: bare, bead"),
        (["apple"], r"at least two classes.*\['apple'\]"),
        (["apple", "apple"], "'apple' stands in more than one place"),
    ],
)
def test_select_names_what_does_not_fit(names, message):
    with pytest.raises(ValueError, match=message):
        Taxonomy.load("cifar100").select(names)


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(ValueError, match="'cifar10' is neither a file nor one of cifar100, cub200"):
        Taxonomy.load("cifar10")


def test_the_deepest_tree_has_exact_costs_and_a_deeper_one_is_refused():
    paths = ((*"a" * 63, "x"), (*"a" * 63, "y"), (*"b" * 63, "z"), ("w",))
    assert Taxonomy(paths).cost_matrix()[0].tolist() == [0, 2, 128, 65]
    with pytest.raises(ValueError, match="limit is 64 levels"):
        Taxonomy((("c", *paths[0]), ("w",)))


def test_a_tree_may_list_more_classes_than_a_run_can_hold():
    tree = Taxonomy(tuple((f"group{n // 10}", f"{n}") for n in range(10_001)))
    with pytest.raises(ValueError, match="10,001 classes; the limit for a cost matrix is 10,000"):
        tree.cost_matrix()
    assert tree.select(["0", "9", "10000"]).cost_matrix()[0].tolist() == [0, 2, 4]
    with pytest.raises(ValueError, match="limit is 100,000"):
        Taxonomy(tuple((f"{n}",) for n in range(100_001)))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_ten_thousand_classes_load_from_a_file_in_under_a_gigabyte(tmp_path):
    rows = [f"o{n // 1000},f{n // 100},g{n // 10},s{n}" for n in range(10_000)]
    (tmp_path / "tree.csv").write_text("\n".join(["order,family,genus,species", *rows]))
    program = """
import sys
from hproto import Taxonomy
peak = lambda: int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
before = peak()
cost = Taxonomy.load(sys.argv[1]).cost_matrix()
print(peak() - before, *cost[9999].long().bincount().tolist())
"""
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "tree.csv"])
    kilobytes, *counts = map(int, printed.split())
    assert counts == [1, 0, 9, 0, 90, 0, 900, 0, 9000]
    assert kilobytes < 1_000_000
