"""Check hproto on this machine's GPU within ten minutes, and write one small file to send in.

It needs a checkout, pytest and hypothesis, but no Jupyter, network or image data.
"""

import argparse
import json
import os
import platform
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import torch

from hproto._support.files import atomic
from hproto._support.version import __version__
from hproto.training.devices import conditions, pick_device, pick_precision

CHECKOUT = Path(__file__).resolve().parents[1]
SECONDS = 560  # This leaves room, within ten minutes, for starting up and for stopping the last part.
LINES_KEPT = 120
MOST_THREADS = 4
PASSED, FAILED, OUT_OF_TIME = "passed", "failed", "out of time"


def parts(device: torch.device) -> dict[str, list[str]]:
    """The arguments to Python for each part. Those that compile come last, since they take longest."""
    tests = ["-m", "pytest", "tests/training", "-q", "--tb=short", "-p", "no:cacheprovider", "-m", "cuda"]
    benchmark = ["-m", "benchmarks", "--made-up", "--device", str(device)]
    if device.type == "cpu":  # A rehearsal would spend its whole time on the full size.
        benchmark += ["--shots", "1", "--rounds", "1"]
    every = {
        "against the CPU": ["-m", "tools.against_cpu", str(device)],
        "CUDA tests": [*tests, "-k", "not graphed"],
        "benchmark": [*benchmark, "training"],
        "CUDA graph tests": [*tests, "-k", "graphed"],
        "CUDA graph benchmark": [*benchmark, "graph"],
    }
    # A rehearsal starts even the parts that it will skip. On Apple's GPU, they must not count as passed.
    return {name: part for name, part in every.items() if device.type != "mps" or "CUDA" not in name}


def run_part(arguments: Sequence[str], seconds: float) -> dict[str, Any]:
    """Run Python in a process of its own, so that a crash or a hang costs only this part."""
    started = time.monotonic()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        threads = str(min(torch.get_num_threads(), MOST_THREADS))
        own = {"HPROTO_CACHE": scratch, "PYTHONUNBUFFERED": "1", "OMP_NUM_THREADS": threads}
        log = Path(scratch, "output")
        with log.open("wb") as output:
            streams = {"stdout": output, "stderr": output}
            process = psutil.Popen(
                [sys.executable, *arguments], cwd=CHECKOUT, env=os.environ | own, **streams
            )
        try:
            status = process.wait(max(0, seconds))
            outcome = FAILED if status else PASSED
        except psutil.TimeoutExpired:
            status, outcome = None, OUT_OF_TIME
        finally:
            with suppress(psutil.NoSuchProcess):
                for member in (*process.children(recursive=True), process):  # Compiling starts workers.
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
            process.wait()
        text = log.read_text(encoding="utf-8", errors="replace")
    lines = text.replace(str(CHECKOUT), ".").replace(str(Path.home()), "~").splitlines()
    return {
        "outcome": outcome,
        "status": status,
        "seconds": round(time.monotonic() - started, 1),
        "output": [line[:300] for line in lines[-LINES_KEPT:]],
    }


def _versions() -> dict[str, str | None]:
    return {
        "hproto": __version__,
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda,
    }


def _write(file: Path, report: dict[str, Any]) -> None:
    with atomic(file) as partial:
        partial.write_text(json.dumps(report, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the check, and return its exit status. The file is written again after each part."""
    parser = argparse.ArgumentParser(prog="python -m tools.gpu_check", description=__doc__)
    parser.add_argument("--device", default="auto", help="auto, cuda, cuda:N or mps; cpu is a rehearsal")
    parser.add_argument("--out", type=Path, default=Path("gpu-check.json"), help="the file to write")
    given, deadline = parser.parse_args(arguments), time.monotonic() + SECONDS
    report: dict[str, Any] = {"outcome": "unfinished", "versions": _versions(), "notes": [], "parts": {}}
    try:
        device = pick_device(given.device, note=report["notes"].append)
        if device.type == "cpu" and given.device != "cpu":
            raise ValueError("PyTorch finds no GPU that works here. --device cpu rehearses the check")
    except ValueError as error:
        report["notes"].append(str(error))
        _write(given.out, report | {"outcome": "no GPU"})
        print(*report["notes"], sep="\n", file=sys.stderr)
        return 1
    report |= conditions(device, pick_precision(device))
    for name, part in parts(device).items():
        _write(given.out, report)
        # No part may take more than half of the time, so that one that hangs leaves some for the others.
        report["parts"][name] = done = run_part(part, min(SECONDS / 2, deadline - time.monotonic()))
        print(f"{name}: {done['outcome']} ({done['seconds']} s)", *done["output"], sep="\n    ", flush=True)
    passed = all(done["outcome"] == PASSED for done in report["parts"].values())
    report["outcome"] = (
        FAILED if not passed else "rehearsed without a GPU" if device.type == "cpu" else PASSED
    )
    _write(given.out, report)
    print(f"{report['hardware']}: {report['outcome']}. The details are in {given.out}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
