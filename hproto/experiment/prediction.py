"""Using a stored run on new images."""

import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from hproto.decisions import CONFIDENCE, check_confidence
from hproto.experiment.evaluation import decide
from hproto.experiment.models import load_model
from hproto.experiment.records import read_record
from hproto.images.decoding import decode
from hproto.images.given import Given, images_to_predict
from hproto.networks.probe import Probe
from hproto.recipes import Recipe
from hproto.taxonomy import Taxonomy
from hproto.training.devices import pick_device, pick_precision
from hproto.training.inference import batch_features, batch_scores, head_scores
from hproto.training.probe import calibration_note

if TYPE_CHECKING:
    import pandas as pd


def predict(
    run: str | os.PathLike[str],
    images: Given | Iterable[Given],
    device: str = "auto",
    *,
    confidence: float = CONFIDENCE,
    top: int = 1,
) -> "pd.DataFrame":
    """Classify images with a stored run.

    Args:
        run: The run's folder.
        images: One or many of: image files; folders, which are searched at any depth; Pillow images;
            uint8 arrays of height × width × channels; uint8 tensors of channels × height × width.
        device: As in a run's settings.
        confidence: The probability that a probe's ``answer`` must reach.
        top: How many guesses to give. The second adds ``class_2`` and ``score_2``, and so on.

    Returns:
        A row an image, with ``path``, ``class``, ``score`` and ``tree_path``. The score is the cosine to
        the class's prototype or, if the loss has no fixed prototypes, the class's probability. A probe adds
        the class's calibrated ``probability``; ``answer``, the deepest node of the tree that reaches the
        confidence; and ``familiar``, whether the image is like the training images.
    """
    check_confidence(confidence)
    if not isinstance(top, int | np.integer) or top < 1:
        raise ValueError(f"top is {top}; give a whole number of 1 or more")
    record = read_record(Path(run).expanduser())
    view, where = Recipe.from_record(record["recipe"]).view, pick_device(device)
    sources, model, familiar = images_to_predict(images, view), load_model(run).to(where), None

    def load(batch: Sequence[str | np.ndarray]) -> Tensor:
        pixels = [decode(source, view) if isinstance(source, str) else source for source in batch]
        return torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2)

    if isinstance(model, Probe):
        if note := calibration_note(record["history"][0]["left_out"]):
            warnings.warn(note, stacklevel=2)
        features = torch.cat(list(batch_features(model, sources, view, load)))
        scores, familiar = head_scores(model, features), model.familiar(features)
    else:
        if confidence != CONFIDENCE:
            warnings.warn(
                "confidence is not used, since only a probe gives answers; see hproto fit", stacklevel=2
            )
        # The run's own precision, where it is native, so that near ties fall as they did in its record.
        precision = pick_precision(where) if record["precision"] == "bfloat16" else "float32"
        scores = batch_scores(model, sources, view, load, precision)
    predictions = decide(scores, model.loss, Taxonomy(record["paths"]), familiar=familiar, top=top)
    return predictions.table(sources, confidence, top)
