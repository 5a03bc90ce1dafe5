"""A study on a machine with no network and no Jupyter: pack it here, run it there, collect it here."""

import argparse
import sys
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path

# Each command imports what it needs, so that the time limit also covers importing PyTorch.


def _pack(given: argparse.Namespace) -> int:
    from tools.offline.packs import write_pack

    runs, images = write_pack(given.grid, given.study or given.grid.parent, given.out, given.limit)
    print(
        f"{given.out} has {runs:,} runs and {images:,} images in {given.out.stat().st_size / 2**20:.1f} MiB"
    )
    return 0


def _run(given: argparse.Namespace) -> int:
    deadline = time.monotonic() + 60 * given.minutes
    from hproto import Settings
    from tools.offline.running import run_pack

    if given.jobs < 1 or not given.minutes > 0:
        raise ValueError("--jobs must be 1 or more, and --minutes above 0")
    device = given.device and Settings.parse({"device": given.device}).device
    done, failed, left = run_pack(given.pack, given.work, given.out, given.jobs, device, deadline)
    more = "; the same command goes on" if failed or left else ""
    print(f"{done} done, {failed} failed, {left} left{more}. Bring back {given.out}")
    return 1 if failed else 0


def _collect(given: argparse.Namespace) -> int:
    from hproto.results import TABLE
    from tools.offline.returning import collect

    print(f"{collect(given.records, given.study)} new records are in {given.study / TABLE}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="python -m tools.offline", description=__doc__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    pack = commands.add_parser("pack", help="pack a grid's unfinished runs with the images that they use")
    pack.set_defaults(command=_pack)
    pack.add_argument("grid", type=Path, metavar="GRID.yml")
    pack.add_argument(
        "--study", type=Path, metavar="DIR", help="holds results.csv; by default the grid's own"
    )
    pack.add_argument("--out", type=Path, required=True, metavar="PACK.zip")
    pack.add_argument("--limit", type=float, default=60, metavar="MIB", help="its largest size (default: 60)")

    run = commands.add_parser("run", help="go on with a pack's runs, side by side")
    run.set_defaults(command=_run)
    run.add_argument("pack", type=Path, metavar="PACK.zip")
    run.add_argument("--work", type=Path, required=True, metavar="DIR", help="gets checkpoints and weights")
    run.add_argument("--out", type=Path, required=True, metavar="RECORDS.zip", help="the file to bring back")
    run.add_argument("--jobs", type=int, default=1, metavar="N", help="runs at a time")
    run.add_argument("--minutes", type=float, default=float("inf"), help="stop after this long")
    run.add_argument("--device", help="replaces the grid's; cuda refuses to fall back on the CPU")

    collect = commands.add_parser("collect", help="add the records that came back to a study")
    collect.set_defaults(command=_collect)
    collect.add_argument("records", type=Path, metavar="RECORDS.zip")
    collect.add_argument(
        "--study", type=Path, required=True, metavar="DIR", help="gets results.csv and runs/"
    )

    given = parser.parse_args(arguments)
    try:
        return given.command(given)
    except (ValueError, OSError, zipfile.BadZipFile) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
