"""A real Dask scheduler and two workers, all on loopback."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
from sweeping import GRID, SWEEP, alive, kernels, started, sweeping, table, until, write_study

pytest_plugins = ["sweeping"]
distributed = pytest.importorskip("distributed")

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def test_losing_the_sweep_a_worker_or_the_scheduler_loses_no_result(unbroken, command, tmp_path):
    write_study()
    contact = tmp_path / "scheduler.json"
    with ExitStack() as stack:

        def start(program, *words, **options):
            words = (program, *LOOPBACK, "--scheduler-file", contact, *words)
            return stack.enter_context(started("dask", *words, cwd=tmp_path, **options))

        scheduler = start("scheduler", "--port", "0")
        workers = [
            start(
                *("worker", "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path / name),
                env=os.environ | {"HPROTO_CACHE": str(tmp_path / name / "cache")},
            )
            for name in ("doomed", "spared")
        ]
        until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2)
        sockets = [found for process in (scheduler, *workers) for found in process.net_connections()]
        assert {found.laddr.ip for found in sockets} == {"127.0.0.1"}

        with sweeping("--scheduler", address):
            abandoned = [until(partial(kernels, worker))[0] for worker in workers]
        until(lambda: not any(map(alive, abandoned)))
        assert not list(Path("out").rglob("result*"))

        def kill_midway():
            until(lambda: list((tmp_path / "doomed").rglob("checkpoint-*.pt")))
            (kernel,) = kernels(workers[0])
            workers[0].kill()
            return kernel

        with ThreadPoolExecutor(1) as beside:
            killing = beside.submit(kill_midway)
            status, _, errors = command(*SWEEP, "--scheduler", address)
            assert status == 0, errors
        assert not alive(killing.result()) and not kernels(workers[1])
        assert not list((tmp_path / "spared").rglob("weights.pt"))

        Path("grid.yml").write_text(GRID.replace("[0, 1]", "[0, 1, 2, 3]"))
        with ThreadPoolExecutor(1) as beside:
            beside.submit(lambda: until(partial(kernels, workers[1])) and scheduler.kill())
            status, _, errors = command(*SWEEP, "--scheduler", address)
        assert status == 1 and f"cannot reach the Dask scheduler at {address}" in errors, errors
        until(lambda: not alive(workers[1]) or not kernels(workers[1]))

    assert table() == table(unbroken / "out")
    for run in Path("out/runs").iterdir():
        assert sorted(file.name for file in run.iterdir()) == [
            "experiment.ipynb",
            "held_out.csv",
            "result.json",
            "weights.pt",
        ]
        notebook = json.loads((run / "experiment.ipynb").read_text())
        assert str(tmp_path / "spared") in notebook["metadata"]["papermill"]["parameters"]["out"]
        assert command("predict", run, "photos/test")[0] == 0
