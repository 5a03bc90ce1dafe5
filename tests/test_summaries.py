"""Which runs are averaged, and the statistics over them."""

import pytest
from changes import before_and_after
from hypothesis import given
from hypothesis import strategies as st
from made_up_results import row, stored
from scipy import stats

from hproto.reporting.estimates import estimate, paired_values
from hproto.settings import DEFINING
from hproto.summaries import paper_results, sections


def paired_difference(first, second, metric):
    return estimate(paired_values([first], [second], metric).values())


def cells(rows):
    """Each cell's accuracies, by what the reader sees: title, row and column."""
    return {
        (section.title, method.label, at): sorted(run["accuracy"] for run in runs)
        for section in sections(rows)
        for method, columns in section.runs.items()
        for at, runs in columns.items()
    }


@pytest.mark.parametrize("name", [name for name in DEFINING if name != "seed"])
def test_any_changed_setting_gets_a_cell_and_a_name_of_its_own(name, tmp_path):
    base, changed = before_and_after(name)
    rows = [row(10 + seed, seed=seed, **base) for seed in (0, 1)]
    rows += [row(50 + seed, seed=seed, **changed) for seed in (0, 2)]
    assert sorted(cells(stored(tmp_path, rows)).values()) == [[10, 11], [50, 52]]


def test_the_machine_does_not_separate_runs_and_a_repeated_run_counts_once():
    rows = [row(10, extra={"device": "cpu"}), row(12, extra={"device": "cuda"}, seed=1), row(10)]
    assert list(cells(rows).values()) == [[10, 12]]


def test_a_folder_counts_by_its_content():
    rows = [
        row(10, extra={"images_id": "aaaaaaaa"}, dataset="photos", loss="ce"),
        row(20, extra={"images_id": "aaaaaaaa"}, dataset="moved", loss="ce", seed=1),
        row(30, extra={"images_id": "bbbbbbbb"}, dataset="photos", loss="ce", seed=2),
    ]
    found = {title.split(",")[0]: values for (title, _, _), values in cells(rows).items()}
    assert found == {"photos (version aaaaaaaa)": [10, 20], "photos (version bbbbbbbb)": [30]}


@pytest.mark.parametrize("others", [[], [row(5)], [row(5, backbone="resnet18", loss="ce")]])
def test_a_pretrained_row_says_so_whatever_stands_beside_it(others):
    rows = [row(60, backbone="resnet18"), row(70, backbone="resnet18", frozen=True), *others]
    labels = {values[0]: label for (_, label, _), values in cells(rows).items()}
    assert labels[60] == "cHPS 1/K, full, pretrained resnet18, fine-tuned"
    assert labels[70] == "cHPS 1/K, full, pretrained resnet18, frozen"


@pytest.mark.parametrize(
    ("given", "paper"),
    [
        ({"dataset": "cifar100"}, "cifar100"),
        ({"dataset": "cub200"}, "cub200"),
        ({"dataset": "cub50"}, None),
        ({"dataset": "cifar100", "loss": "hxe"}, None),
        ({"dataset": "cifar100", "hierarchy": "frame", "dim": 99}, None),
        ({"dataset": "cifar100", "shots": 5}, None),
        ({"dataset": "cifar100", "evaluation": "validation"}, None),
    ],
)
def test_only_the_papers_own_cells_are_set_beside_it(given, paper):
    assert sections([row(10, **given)])[0].paper == paper


def test_an_interval_worked_by_hand():
    found = estimate([1, 2, 3])
    assert (found.mean, found.deviation, found.count) == (2, 1, 3)
    assert found.interval == pytest.approx((2 - 4.303 / 3**0.5, 2 + 4.303 / 3**0.5), abs=1e-3)
    assert estimate([5]).interval is None


@given(st.lists(st.tuples(st.integers(0, 100), st.integers(0, 100)), min_size=2, max_size=8))
def test_paired_intervals_equal_scipys(pairs):
    first, second = zip(*pairs, strict=True)
    first = [value + seed / 100 for seed, value in enumerate(first)]  # SciPy needs some spread.
    ours, theirs = ([row(value, seed=seed) for seed, value in enumerate(side)] for side in (first, second))
    expected = stats.ttest_rel(first, second).confidence_interval(0.95)
    assert paired_difference(ours, theirs[::-1], "accuracy").interval == pytest.approx(tuple(expected))


def test_a_pair_needs_the_same_seed_and_the_same_images():
    ours = [row(12), row(30, seed=1), row(40, seed=2)]
    theirs = [row(10), row(0, extra={"draw_id": "other"}, seed=1), row(0, seed=3)]
    found = paired_difference(ours, theirs, "accuracy")
    assert (found.mean, found.count) == (2, 1)


def test_a_run_without_a_draw_id_is_paired_by_its_seed():
    assert paired_values([[row(12, extra={"draw_id": None})]], [[row(10)]], "accuracy") == {0: 2}


def test_the_papers_tables_are_whole():
    for dataset, first in {"cifar100": 16.84, "cub200": 12.21}.items():
        table = {method.label: columns for method, columns in paper_results(dataset).items()}
        assert [list(columns) for columns in table.values()] == [[10, 15, 20, 25, 30]] * 13
        assert table["cHPS 1/K, full"][10].mean == first


def test_two_folders_with_trees_of_their_own_name_no_taxonomy():
    rows = [row(50, None, {"images_id": name, "tree_id": name}, dataset=name) for name in ("birds", "fruit")]
    assert [section.title.partition(", quick")[0] for section in sections(rows)] == [
        "birds, tree from its folders",
        "fruit, tree from its folders",
    ]
