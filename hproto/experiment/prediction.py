"""Using a stored run on new images."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from hproto.experiment.models import load_model
from hproto.experiment.records import read_record
from hproto.images.decoding import decode
from hproto.images.listing import images_to_predict
from hproto.recipes import Recipe
from hproto.training.devices import pick_device, pick_precision
from hproto.training.inference import best_guesses

if TYPE_CHECKING:
    import pandas as pd

Location = str | os.PathLike[str]


def predict(run: Location, images: Location | Iterable[Location], device: str = "auto") -> "pd.DataFrame":
    """Classify images with a stored run.

    Args:
        run: The run's folder.
        images: Image files, or folders, which are searched at any depth.
        device: As in a run's settings.

    Returns:
        A row an image, with ``path``, ``class``, ``score`` and ``tree_path``. The score is the cosine to
        the class's prototype or, if the loss has no fixed prototypes, the class's probability.
    """
    import pandas as pd

    record = read_record(Path(run).expanduser())
    files = images_to_predict([images] if isinstance(images, str | os.PathLike) else images)
    view, where = Recipe.from_record(record["recipe"]).view, pick_device(device)
    # The run's own precision, where it is native, so that near ties fall as they did in its record.
    precision = pick_precision(where) if record["precision"] == "bfloat16" else "float32"

    def load(batch: Sequence[str]) -> Tensor:
        return torch.from_numpy(np.stack([decode(file, view) for file in batch])).permute(0, 3, 1, 2)

    scores, ranked = best_guesses(load_model(run).to(where), files, view, load, precision)
    paths = [record["paths"][label] for label in ranked[:, 0].tolist()]
    return pd.DataFrame(
        {
            "path": files,
            "class": [path[-1] for path in paths],
            "score": scores[:, 0].tolist(),
            "tree_path": [" > ".join(path) for path in paths],
        }
    )
