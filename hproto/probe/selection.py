"""``features: auto``: the views and layers under which left-out photos' classes are likeliest."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import normalize

from hproto._support.progress import counted
from hproto.probe.calibration import class_balanced, effective_scenes
from hproto.probe.features import EDGES, LAST, WHOLE, Choice, Layers, join_views
from hproto.probe.heads import Examples, ridge
from hproto.probe.scenes import find_scenes
from hproto.probe.validation import Folds, Trial

MOST_PHOTOS, LEAST_PER_CLASS = 600, 5
LEAST_SCENES = 10  # With fewer, luck would choose.
FOLDS = 5
PENALTIES = (0.55, 1.8, 10.0)
MOST_PARTS = 4
# A choice has to lower the cross-entropy by this much, and by this many standard errors. Other layers need
# the clearer gain: there are many mixtures to be lucky with, and related photos flatter the early ones.
LEAST_GAIN = 0.01
LAYER_ERRORS, VIEW_ERRORS = 2.0, 1.0


def sample_rows(labels: Tensor) -> Tensor:
    """The photos to choose on: the first few of each class that has two or more, or of some such classes."""
    classes = labels.argsort(stable=True).split(labels.bincount().tolist())
    classes = tuple(rows for rows in classes if len(rows) > 1)
    if len(classes) < 2:
        return labels[:0]
    each = max(LEAST_PER_CLASS, MOST_PHOTOS // len(classes))
    picked = torch.linspace(0, len(classes) - 1, min(len(classes), MOST_PHOTOS // each)).round().long()
    return torch.cat([classes[number][:each] for number in picked])


def _choice(views: tuple[str, ...], parts: tuple[str, ...], layers: Layers) -> Choice:
    """Each part adds the same variance to the mixture. A layer may be several of the parts."""
    variances = {name: max(float(layers[name].var(dim=0).sum()), 1e-12) for name in parts}
    return Choice(views, {name: (count / variances[name]) ** 0.5 for name, count in Counter(parts).items()})


def _narrowed(features: Tensor) -> Tensor:
    """Rows with the same inner products, and no more columns than rows. Ridge cannot tell them apart."""
    return torch.linalg.qr(features.T, mode="r").R.T if features.shape[1] > len(features) else features


def _try(features: Tensor, labels: Tensor, folds: Folds) -> Trial:
    """Ridge at its best penalty. Its targets are evenly spread, so no head or tree sways the choice."""
    features = _narrowed(features)
    targets = torch.eye(int(labels.max()) + 1)
    targets = normalize(targets - targets.mean())

    def score(fold: int, rows: Tensor) -> Iterator[Tensor]:
        kept = folds.numbers != fold
        examples = Examples(features[kept], labels[kept], torch.ones(int(kept.sum())))
        return (head.scores(features[rows]) for head in ridge(examples, PENALTIES, targets))

    return min(map(folds.trial, folds.predict(score)), key=lambda trial: trial.loss)


def _is_clear_gain(before: Trial, after: Trial, folds: Folds, errors: float) -> bool:
    gain = before.loss - after.loss
    deviations = before.entropies - after.entropies - gain
    # The rows of a scene count as one observation.
    error = ((class_balanced(folds.shares, folds.labels) * deviations).square() / folds.shares).sum().sqrt()
    return gain > max(LEAST_GAIN, errors * float(error))


def choose(views: Mapping[str, Layers], labels: Tensor, occasions: Tensor) -> Choice:
    """Choose from every layer of some photos in every view.

    The search takes the best layer, and adds others while they help. Then it tries a second view beside the
    whole photo, which always stays, since a class may show only at the picture's edge.
    """
    labels = labels.unique(return_inverse=True)[1]
    folds = Folds(find_scenes(views[WHOLE][LAST], labels, occasions), labels, FOLDS)
    if not len(folds.rows) or round(effective_scenes(folds.shares, folds.labels)) < LEAST_SCENES:
        return Choice()

    @cache
    def tried(seen: tuple[str, ...], parts: tuple[str, ...]) -> tuple[Choice, Trial]:
        layers = join_views([views[view] for view in seen])
        choice = _choice(seen, parts, layers)
        return choice, _try(choice.mix(layers), labels, folds)

    alone = (WHOLE,)
    mixtures: list[tuple[str, ...]] = [()]
    for _ in counted(range(MOST_PARTS), "choosing features", MOST_PARTS):
        longer = (tuple(sorted((*mixtures[-1], name))) for name in views[WHOLE])
        mixtures.append(min(longer, key=lambda parts: tried(alone, parts)[1].loss))
    parts = min(mixtures[1:], key=lambda parts: tried(alone, parts)[1].loss)
    if not _is_clear_gain(tried(alone, (LAST,))[1], tried(alone, parts)[1], folds, LAYER_ERRORS):
        parts = (LAST,)
    choice, trial = tried(alone, parts)
    pairs = [tried((WHOLE, view), parts) for view in views if view != WHOLE and set(parts) != {EDGES}]
    best_choice, best_trial = min(pairs, key=lambda pair: pair[1].loss, default=(choice, trial))
    return best_choice if _is_clear_gain(trial, best_trial, folds, VIEW_ERRORS) else choice
