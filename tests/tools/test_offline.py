"""A packed study must give the runs that the whole dataset gives."""

import json
import shutil
import zipfile
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from sweeping import GRID, table, write_study

import hproto
from hproto.images import load_images
from hproto.results import add_rows
from hproto.results.rows import run_row
from hproto.sweep.grid import read_grid
from tools.offline import running
from tools.offline.__main__ import main
from tools.offline.packs import read_pack, unpack

PACK = ["pack", "grid.yml", "--study", "out", "--out", "pack.zip"]
RUN = ["run", "pack.zip", "--work", "work", "--out", "records.zip", "--jobs", "2"]
COLLECT = ["collect", "records.zip", "--study", "out"]


@pytest.mark.parametrize(
    "grid",
    [
        "{dataset: digits, loss: ce, shots: [1, 3], seed: [0, 1], evaluation: [test, validation]}",
        "{dataset: photos, taxonomy: tree.csv, loss: ce, shots: 1, seed: [0, 1]}",
        "[{dataset: photos, loss: ce, shots: 2}, {dataset: digits, loss: ce, shots: 2}]",
    ],
)
def test_a_pack_gives_the_same_plans_from_fewer_images(grid):
    write_study()
    Path("grid.yml").write_text(grid)
    plans = [hproto.Experiment(settings).plan for settings in read_grid(Path("grid.yml"))]
    pixels = [load_images([*plan.drawn, *plan.held_out], plan.recipe.view, remember=False) for plan in plans]
    assert main(PACK) == 0
    shutil.rmtree("photos"), Path("tree.csv").unlink()
    used = {sample.digest for plan in plans for sample in (*plan.drawn, *plan.held_out)}
    assert set(zipfile.ZipFile("pack.zip").namelist()) == used | {"manifest.json"}
    runs = read_pack(unpack(Path("pack.zip"), Path.cwd())).values()
    for packed, plan, expected in zip(runs, plans, pixels, strict=True):
        far = hproto.Experiment(packed.run.settings, sources=packed.sources()).plan
        assert replace(far, drawn=[], held_out=[]) == replace(plan, drawn=[], held_out=[])
        samples = [*far.drawn, *far.held_out]
        assert [one.name for one in samples] == [one.name for one in (*plan.drawn, *plan.held_out)]
        assert torch.equal(load_images(samples, far.recipe.view, remember=False), expected)


def test_a_study_that_is_stopped_and_goes_on_gives_the_table_of_plain_runs(monkeypatch, capsys):
    write_study()
    Path("grid.yml").write_text(GRID + "hierarchy: frame\n")
    for settings in read_grid(Path("grid.yml")):
        hproto.run(**settings.defining(), device="cpu", threads=1, out="plain", progress=None)
        add_rows(Path("plain"), [run_row(Path("plain"))])
    assert main(PACK) == 0
    Path("photos").rename("away")

    with monkeypatch.context() as patch:  # Time is up as soon as a checkpoint or a record exists.
        clock = SimpleNamespace(sleep=running.time.sleep)
        clock.monotonic = lambda: float("inf") if any(Path("work/runs").glob("*/*.pt")) else 0
        patch.setattr(running, "time", clock)
        assert main([*RUN, "--minutes", "9"]) == 0
    assert main(RUN) == 0 and "2 done, 0 failed, 0 left." in capsys.readouterr().out
    assert main(COLLECT) == 0 and table() == table("plain")
    assert main(COLLECT) == 0 and "0 new records" in capsys.readouterr().out
    Path("away").rename("photos")
    assert main(PACK) == 1 and "already holds every run" in capsys.readouterr().err


def test_at_the_deadline_runs_are_stopped_and_count_as_left(monkeypatch):
    write_study()
    assert main(PACK) == 0
    started, start = [], running._start
    monkeypatch.setattr(running, "_start", lambda *given: started.append(start(*given)) or started[-1])
    ticks = chain([0], repeat(2))
    monkeypatch.setattr(running, "time", SimpleNamespace(sleep=lambda _: None, monotonic=lambda: next(ticks)))
    assert running.run_pack(Path("pack.zip"), Path("work"), Path("records.zip"), 1, None, 1) == (0, 0, 2)
    assert len(started) == 1 and started[0].returncode


def test_a_failed_run_is_named_and_its_log_comes_back(capsys):
    write_study()
    Path("mine.py").write_text("def loss(embeddings, labels, prototypes):\n    return 1 / 0\n")
    Path("grid.yml").write_text("{dataset: photos, loss: 'mine.py:loss', hierarchy: uniform, dim: 4}")
    assert main(PACK) == 0 and main(RUN) == 1
    assert "0 done, 1 failed, 0 left" in capsys.readouterr().out
    with zipfile.ZipFile("records.zip") as archive:
        (log,) = archive.namelist()
        assert b"ZeroDivisionError" in archive.read(log)


def test_a_pack_over_the_limit_is_not_written(capsys):
    write_study()
    assert main([*PACK, "--limit", "0.001"]) == 1
    assert "--limit is 0.001" in capsys.readouterr().err and not Path("pack.zip").exists()


def test_collecting_overwrites_nothing_and_refuses_a_damaged_record(capsys):
    record = hproto.run(loss="ce", epochs=1, shots=1, progress=None)
    (place,) = Path("runs").iterdir()
    shutil.copytree("runs", "out/runs")
    with zipfile.ZipFile("records.zip", "w") as archive:
        archive.writestr("../result.json", json.dumps(record | {"metrics": {"accuracy": 99}}))
    with pytest.warns(UserWarning, match="different results of one run"):
        assert main(COLLECT) == 0
    assert json.loads(Path("out", place, "result.json").read_text()) == record
    assert sorted(float(row["accuracy"]) for row in table()) == [record["metrics"]["accuracy"], 99]
    with zipfile.ZipFile("records.zip", "w") as archive:
        archive.writestr("run/result.json", "{")
    assert main(COLLECT) == 1 and "run/result.json in records.zip is not" in capsys.readouterr().err
