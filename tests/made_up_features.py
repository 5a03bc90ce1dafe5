"""Features that stand in for a network's, for the probe's mathematics."""

import torch
from torch.nn.functional import normalize

import hproto
from hproto.probe.fitting import Problem, fit_head
from hproto.probe.heads import HEADS

WIDTH = 192
CENTRES = torch.randn(40, WIDTH, generator=torch.Generator().manual_seed(0))


def noise(rows, seed):
    return torch.randn(rows, WIDTH, generator=torch.Generator().manual_seed(seed))


def sample(counts, seed=1, spread=4.0, centres=CENTRES):
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    return normalize(centres[labels] + spread * noise(len(labels), seed)), labels


def shots_of(features, labels, each, shake=0.02):
    """Several slightly different photos of each scene."""
    shaken = features.repeat(each, 1) + shake * noise(each * len(labels), 3)
    return normalize(shaken), labels.repeat(each)


def flat_tree(count):
    return hproto.Taxonomy([(str(number),) for number in range(count)])


def simplex(count):
    return hproto.learn_prototypes(flat_tree(count).cost_matrix(), "frame", dim=max(2, count - 1))


def fitted(features, labels, head="ridge", **more):
    return fit_head(Problem(features, features, labels, simplex(int(labels.max()) + 1), **more), HEADS[head])


def judged(fit, features):
    return fit.head(features, features)


def share(flags):
    return float(torch.as_tensor(flags).double().mean())
