"""Arranging the photos that need a class into screens, each of which one decision can settle."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from hproto.decisions import Verdict, hedged_answers
from hproto.photos.review.clusters import Known, novel_clusters
from hproto.taxonomy import Taxonomy
from hproto.taxonomy.limits import Names

SCREENFUL = 24
LEAST_FOR_A_CLASS = 0.25  # A photo whose best guess is less likely goes under its group, if that is sure.


@dataclass(frozen=True)
class Screen:
    """Photos that are shown together.

    Attributes:
        photos: Their numbers.
        label: What accepting them makes them: a class, a group, or ``()`` for none. A cluster has no label.
        group: The group under which a new class is proposed.
    """

    photos: list[int]
    label: Names | None
    group: Names


def _likeliest_group(probabilities: Tensor, tree: Taxonomy) -> Names:
    """The deepest group that is likelier than not, given K probabilities."""
    (node,) = hedged_answers(probabilities[None], tree, 0.5)
    return node[:-1] if node in tree.paths else node


def _sorting(verdict: Verdict, rows: list[int], tree: Taxonomy) -> list[Screen]:
    assert verdict.familiar is not None
    probabilities, guesses = (part.tolist() for part in verdict.probabilities.max(dim=1))
    answers = hedged_answers(verdict.probabilities, tree)
    piles: dict[Names, list[int]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: -probabilities[row]):
        guess = tree.paths[guesses[row]]
        label = guess if probabilities[row] >= LEAST_FOR_A_CLASS else answers[row] or guess
        piles[label if verdict.familiar[row] else ()].append(row)
    classes = set(tree.paths)
    order = sorted(piles, key=lambda label: (not label, -fmean(probabilities[row] for row in piles[label])))
    return [
        Screen(piles[label][first : first + SCREENFUL], label, label[:-1] if label in classes else label)
        for label in order
        for first in range(0, len(piles[label]), SCREENFUL)
    ]


def arrange(
    verdict: Verdict, last: Tensor, tree: Taxonomy, known: Known
) -> tuple[list[Screen], list[Screen]]:
    """The screens to sort and the clusters that are perhaps new. Each photo is on exactly one.

    Args:
        verdict: On the N photos.
        last: Their unit rows in the network's last layer.
        tree: The model's classes.
        known: Where those lie in that layer.
    """
    assert verdict.familiar is not None and verdict.novelty is not None
    flagged = ~verdict.familiar if verdict.new is None else verdict.new | ~verdict.familiar
    rest = torch.ones(len(last), dtype=torch.bool)
    clusters = []
    for rows in novel_clusters(last, verdict.novelty, flagged, known):
        rest[rows] = False
        is_familiar = verdict.familiar[rows].float().mean() >= 0.5
        group = _likeliest_group(verdict.probabilities[rows].mean(dim=0), tree) if is_familiar else ()
        clusters.append(Screen(rows.tolist(), None, group))
    return _sorting(verdict, rest.nonzero()[:, 0].tolist(), tree), clusters
