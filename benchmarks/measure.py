"""Timing rivals in turn, and the peak memory of a program."""

import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median


def seconds(work: Callable[[], object]) -> float:
    """The wall time of one call."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_turn(rivals: dict[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Each rival's seconds in each round. Taking turns spreads any drift of the machine over all of them."""
    turns = [{name: timed() for name, timed in rivals.items()} for _ in range(rounds)]
    return {name: [turn[name] for turn in turns] for name in rivals}


def ratio(slow: list[float], fast: list[float]) -> str:
    """The median of the rounds' ratios, with their range."""
    ratios = [one / other for one, other in zip(slow, fast, strict=True)]
    return f"{median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"


def peak_gigabytes(program: str) -> float:
    """The peak resident memory of Python code in a process of its own, imports included. Linux only."""
    report = "\nprint(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
    done = subprocess.run([sys.executable, "-c", program + report], stdout=subprocess.PIPE, check=True)
    return int(done.stdout.split()[-1]) * 1024 / 1e9
