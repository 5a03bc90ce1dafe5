"""Finding a model's photos and tables again. Its files name them from the folder in which ``fit`` ran."""

import json
import os
from contextlib import suppress
from pathlib import Path

import pandas as pd

from hproto._support.files import data_folder
from hproto._support.spreadsheets import restore
from hproto.experiment.folder import ORIGIN, whole_run


def route(place: Path, start: Path) -> str:
    """The path from one folder to a place, which is absolute if they are on different drives."""
    return Path(os.path.relpath(place, start)).as_posix() if place.anchor == start.anchor else str(place)


def real_place(file: str | Path) -> Path:
    """One spelling for all paths to a file. A link to a photo stays a photo of its own."""
    return Path(file).parent.resolve() / Path(file).name


def write_origin(staged: Path, model: Path) -> None:
    """Note the working folder in ``staged``, whose files will be moved to ``model``."""
    origin = {"working_folder": str(Path.cwd()), "from_model": route(Path.cwd(), model.resolve())}
    (staged / ORIGIN).write_text(json.dumps(origin, indent=1), encoding="utf-8")


def start_of(model: Path, name: str) -> Path | None:
    """The folder from which a path in the model's settings leads to something, if there is one.

    It is where ``fit`` ran, or the same place as seen from a model that was moved with its photos. A model
    that does not say where it was made is taken to be from the working folder.
    """
    starts = []
    with suppress(OSError, ValueError, KeyError, TypeError):
        origin = json.loads((whole_run(model) / ORIGIN).read_bytes())
        starts = [Path(origin["working_folder"]), model.resolve() / origin["from_model"]]
    starts += [Path.cwd(), data_folder()]
    return next((start for start in starts if (start / Path(name).expanduser()).exists()), None)


def stored_table(model: Path, name: str, dataset: str) -> pd.DataFrame | None:
    """One of the model's tables as text, indexed by each photo's real place, or None if it has none."""
    file = whole_run(model) / name
    if not file.exists():
        return None
    try:
        table = pd.read_csv(file, dtype=object, na_filter=False, encoding_errors="surrogateescape")
        table = table.map(restore)
        paths = table["path"]
    except (ValueError, KeyError) as error:
        raise ValueError(f"{file} is not as hproto fit wrote it ({error}); fit the model again") from error
    start = start_of(model, dataset) or Path.cwd()
    table.index = pd.Index([real_place(start / path) for path in paths], dtype=object)
    return table[(paths != "").to_numpy() & ~table.index.duplicated()]
