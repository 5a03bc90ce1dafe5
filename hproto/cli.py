"""The ``hproto`` command."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from tqdm import tqdm

import hproto
from hproto.files import atomic
from hproto.prototypes import DISTANCES, WEAKENING
from hproto.records import read_record
from hproto.results import RUNS, TABLE
from hproto.spreadsheets import to_csv

INTERRUPTED = 130


def _say(message: object) -> None:
    """One line on standard error, above the progress bar if there is one."""
    tqdm.write(f"hproto: {' '.join(str(message).splitlines())}", file=sys.stderr)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _sweep(given: argparse.Namespace) -> int:
    from hproto.sweep import list_runs, sweep

    if given.out.is_file():
        raise ValueError(f"--out is the file {given.out}; give a folder")
    if given.dry_run:
        runs = list_runs(given.grid, given.out, given.scheduler)
        for name, done in runs.items():
            print(f"{'done' if done else 'to do':8}{name}")
        print(f"{len(runs)} runs: {sum(runs.values())} done, {len(runs) - sum(runs.values())} to do")
        return 0
    failures = sweep(given.grid, given.out, given.jobs, given.scheduler)
    for name, cause in failures.items():
        _say(f"failed: {given.out / RUNS / name}: {cause}")
    if failures:
        _say(f"{len(failures)} of the runs failed; the same command tries them again")
        return 1
    print(f"Every run is in {given.out / TABLE}")
    return 0


def _report(given: argparse.Namespace) -> int:
    from hproto.report import build_report

    print(build_report(given.folder))
    return 0


def _prototypes(given: argparse.Namespace) -> int:
    names = ("hierarchy", "dim", "seed", "weakening", "distance")
    settings = hproto.Settings.parse({name: getattr(given, name) for name in names})
    options = {name: value for name in names if (value := getattr(settings, name)) is not None}
    tree = hproto.Taxonomy.load(given.taxonomy)
    if given.out.is_dir():
        raise ValueError(f"--out is the folder {given.out}; give a file")
    if given.out.resolve() == _path(given.taxonomy).resolve():
        raise ValueError(f"--out would overwrite the taxonomy {given.taxonomy}")
    cost = tree.cost_matrix()
    prototypes = hproto.learn_prototypes(cost, **options)
    table = pd.DataFrame(prototypes.tolist()).add_prefix("x")
    table.insert(0, "name", tree.classes)
    with atomic(given.out) as partial:
        partial.write_bytes(to_csv(table).encode())
    distortion = hproto.distortion_loss(prototypes, cost, given.distance)
    print(f"{len(table):,} {settings.hierarchy} prototypes in {settings.dim} dimensions are in {given.out}")
    print(f"separation {hproto.uniform_loss(prototypes):.4f} (Eq. 1: mean cosine to the nearest prototype)")
    print(f"distortion {distortion:.4f} (Eq. 2: 0 copies the tree's distances)")
    return 0


def _predict(given: argparse.Namespace) -> int:
    device = hproto.Settings.parse({"device": given.device}).device
    table = hproto.predict(given.run, given.images, device)
    record = read_record(given.run)
    if record["pretrained"]:
        _say(f"this run is pretrained: it started from {record['settings']['backbone']}, not from scratch")
    sys.stdout.buffer.write(to_csv(table).encode(errors="surrogateescape"))
    sys.stdout.flush()
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="hproto", description=hproto.__doc__)
    parser.add_argument("--version", action="version", version=f"hproto {hproto.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    sweep = commands.add_parser("sweep", help="execute the experiment notebook for every run of a grid")
    sweep.set_defaults(command=_sweep)
    sweep.add_argument("grid", type=_path, metavar="GRID.yml", help="parameters whose lists are crossed")
    sweep.add_argument("--out", type=_path, required=True, metavar="DIR", help=f"gets {TABLE} and {RUNS}/")
    sweep.add_argument("--jobs", type=int, default=1, metavar="N", help="runs at a time (default: 1)")
    sweep.add_argument("--scheduler", metavar="ADDRESS", help="send the runs to this Dask scheduler")
    sweep.add_argument("--dry-run", action="store_true", help="check the grid and list the runs")

    report = commands.add_parser("report", help="render a sweep as DIR/report/index.html")
    report.set_defaults(command=_report)
    report.add_argument("folder", type=_path, metavar="DIR", help="a sweep, finished or not")

    prototypes = commands.add_parser("prototypes", help="place a prototype for each class of a tree")
    prototypes.set_defaults(command=_prototypes)
    prototypes.add_argument(
        "taxonomy", metavar="TAXONOMY", help="a built-in name, such as cifar100, or a file"
    )
    prototypes.add_argument("--hierarchy", default="weak", help="full, weak (default) or uniform")
    prototypes.add_argument("--dim", help="the number of coordinates (default: 64)")
    prototypes.add_argument("--seed", help="fixes the random start (default: 0)")
    prototypes.add_argument("--weakening", help=f"from 0 for full to 1 for uniform (default: {WEAKENING})")
    prototypes.add_argument(
        "--distance", type=str.lower, choices=DISTANCES, default="cosine", help="in Eq. 2"
    )
    prototypes.add_argument("--out", type=_path, required=True, metavar="FILE.csv", help="gets a row a class")

    predict = commands.add_parser("predict", help="classify images with a finished run, as CSV")
    predict.set_defaults(command=_predict)
    predict.add_argument("run", type=_path, metavar="RUN", help="the run's folder")
    predict.add_argument("images", nargs="+", metavar="IMAGE_OR_FOLDER", help="folders are searched in depth")
    predict.add_argument("--device", help="auto (default), cpu, cuda, cuda:N or mps")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. A user's error is one line, with no traceback."""
    given = _parser().parse_args(arguments)
    said = set()

    def warn_once(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            _say(f"warning: {message}")

    try:
        with warnings.catch_warnings():
            warnings.showwarning = warn_once
            return given.command(given)
    except BrokenPipeError:  # As after "| head".
        return 1
    except (ValueError, OSError) as error:
        _say(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        _say("interrupted" + ("; the same command goes on from here" if given.command is _sweep else ""))
        return INTERRUPTED
