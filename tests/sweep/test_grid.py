from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hproto import Settings
from hproto.sweep.grid import read_grid

STUDIES = Path(__file__).parents[2] / "book" / "results"


def read(text, file="grid.yml"):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_grid(Path(file))


def test_settings_that_a_loss_ignores_are_dropped_to_give_the_papers_13_rows():
    runs = read("loss: [chps, hps, hbl, ce]\ngamma: [0, 1/K]\nhierarchy: [full, weak, uniform]")
    hierarchies = ("full", "weak", "uniform")
    assert [(run.loss, run.gamma, run.hierarchy) for run in runs] == [
        *(("chps", gamma, hierarchy) for gamma in (0, "1/K") for hierarchy in hierarchies),
        *((loss, None, hierarchy) for loss in ("hps", "hbl") for hierarchy in hierarchies),
        ("ce", None, None),
    ]


def test_runs_go_seed_by_seed_across_groups_and_count_once():
    runs = read("- &a {seed: [0, 1], shots: [5, 10]}\n- {<<: *a, shots: [10, 20]}")
    assert [(run.seed, run.shots) for run in runs] == [(s, n) for s in (0, 1) for n in (5, 10, 20)]


@given(st.lists(st.integers(0, 5), min_size=1), st.lists(st.integers(1, 5), min_size=1, max_size=4))
def test_a_grid_is_the_product_of_its_lists(seeds, shots):
    runs = read(yaml.safe_dump({"shots": shots, "seed": seeds}, sort_keys=False))
    expected = [(seed, count) for seed in dict.fromkeys(seeds) for count in dict.fromkeys(shots)]
    assert [(run.seed, run.shots) for run in runs] == expected


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("hierarchy: no", {"hierarchy": "uniform"}),
        ("gamma: 1e-3", {"gamma": 0.001}),
        ("gamma: 1/K", {"gamma": "1/K"}),
        ("gamma: [0.9/k, .90/K]", {"gamma": "0.9/K"}),
        ("dataset: 007", {"dataset": "007"}),
        ("dataset: no", {"dataset": "no"}),
        ("seed: 010", {"seed": 10}),
        ("epochs: None", {"epochs": None}),
        ("shots: ALL", {"shots": "all"}),
        (
            "\ufeff---\r\n# Mine\r\nLoss:\tHPS \r\n\r\nShuffle_Tree: yes\r\n",
            {"loss": "hps", "shuffle_tree": True},
        ),
    ],
)
def test_values_mean_what_was_typed(line, meant):
    (run,) = read(line)
    assert {name: getattr(run, name) for name in meant} == meant


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seed: 0\nshot: 5", "line 2: there is no parameter 'shot'; did you mean 'shots'.*dataset, taxonomy"),
        ("loss:\n- hps\n- chsp", "line 3: loss is 'chsp'; choose from chps, hps, hbl, ce"),
        ("shots: 10, 20", "square brackets"),
        ("shots: [10, 20", "not valid YAML"),
        ("shots:10", "lines such as"),
        ("shots: 10\nshots: 20", "line 2: shots is given twice"),
        ("shots: []", "empty list"),
        ("shots: [[10, 20]]", "flat list"),
        ("# Nothing", "empty"),
        ("out: elsewhere", "--out"),
        ("device: [cpu, cuda]", "takes one value"),
        ("loss: custom:mine", "hproto.run"),
        ("recipe: paper\nbackbone: resnet18", "from scratch"),
        ("loss: a:b\nloss_options: {margin: []}", "empty list"),
        ("&a {<<: *a}", "includes itself"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(text, cause):
    with pytest.raises(ValueError, match=f"^grid.yml: .*{cause}"):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_grid_is_read_as_windows_saves_it(encoding):
    assert read("dataset: café\r\nshots: 5\r\n".encode(encoding))[0].dataset == "café"


def test_a_groups_own_options_replace_those_that_it_inherits():
    runs = read("- &a {loss: 'a:b', loss_options: {x: [1, 2], y: no}}\n- {<<: *a, loss_options: [z=1, z=2]}")
    assert [run.loss_options for run in runs] == ["x=1, y='no'", "x=2, y='no'", "z=1", "z=2"]


def test_a_huge_grid_is_refused_without_expanding_it():
    values = list(range(2, 1002))
    with pytest.raises(ValueError, match="1,000,000,000,000 combinations; the limit is 10,000"):
        read(f"seed: &v {values}\nshots: *v\ndim: *v\nepochs: *v")
    with pytest.raises(ValueError, match="1,001,000 combinations"):
        read(f"- seed: &v {values}\n" + "- seed: *v\n" * 1000)
    with pytest.raises(ValueError, match="at most 200,000 bytes"):
        read("#" * 200_001)


def test_a_relative_path_starts_beside_the_grid_or_else_in_the_working_folder():
    for folder in ("study/photos", "study/digits", "others"):
        Path(folder).mkdir(parents=True)
    Path("study/tree.csv").touch()
    runs = read("dataset: [photos, others, digits]\ntaxonomy: tree.csv", "study/grid.yml")
    assert [Path(run.dataset) for run in runs] == [Path("study/photos"), Path("others"), Path("digits")]
    assert {Path(run.taxonomy) for run in runs} == {Path("study/tree.csv")}
    assert read("dataset: others") == [Settings.parse({"dataset": "others"})]
    Path("photos").mkdir()
    with pytest.raises(ValueError, match="could be study.photos or .*photos"):
        read("dataset: photos", "study/grid.yml")


@pytest.mark.parametrize("grid", sorted(STUDIES.glob("*/grid.yml")), ids=lambda grid: grid.parent.name)
def test_the_books_grids_can_be_read(grid):
    assert len(read_grid(grid)) > 1
