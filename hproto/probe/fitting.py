"""Fitting a head to features: its penalty, its probabilities, and what it calls familiar or new."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from hproto.decisions import CONFIDENCE, Verdict
from hproto.probe import calibration, familiarity
from hproto.probe.groups import Grouped, self_train
from hproto.probe.heads import Examples, HeadEntry, Solution, head_scores
from hproto.probe.model import Head
from hproto.probe.scenes import find_scenes, scene_shares
from hproto.probe.validation import Folds, Trial


@dataclass(frozen=True)
class Problem:
    """What a head is fitted to, on the CPU.

    Attributes:
        features: N × d unit rows.
        last: The same photos' unit rows in the network's last layer, by which they are compared.
        labels: N class numbers, among which every class occurs.
        prototypes: K × n, for ridge.
        occasions: N numbers, which photos share if they are known to be related.
        grouped: Further photos, which are known only to a group.
    """

    features: Tensor
    last: Tensor
    labels: Tensor
    prototypes: Tensor | None = None
    occasions: Tensor | None = None
    grouped: Grouped | None = None

    def examples(self, kept: Tensor | slice = slice(None)) -> Examples:
        """The labelled photos, or those that N flags keep."""
        labels = self.labels[kept]
        return Examples(self.features[kept], labels, torch.ones(len(labels)))

    def class_means(self, kept: Tensor | slice = slice(None)) -> Tensor:
        """The direction of each class in the last layer."""
        labels = self.labels[kept]
        return normalize(Examples(self.last[kept], labels, torch.ones(len(labels))).class_means()).to(
            self.last
        )


@dataclass(frozen=True)
class Fitted:
    """A head, and the evidence on it.

    Attributes:
        head: It has learned from every photo.
        penalty: The strength of its regularisation.
        scenes: A number for each photo, which related ones share.
        sizes: The number of scenes of each class.
        rows: The photos that could be left out.
        shares: Each one's share of its scene.
        left_out: The verdict on those from heads that had not seen them, if there are any.
        loss: Their calibrated cross-entropy.
    """

    head: Head
    penalty: float
    scenes: Tensor
    sizes: Tensor
    rows: Tensor
    shares: Tensor
    left_out: Verdict | None = None
    loss: float = 0.0

    @property
    def left_out_scenes(self) -> int:
        """How many scenes could be left out."""
        return round(float(self.shares.sum()))


def _choose_penalty(problem: Problem, entry: HeadEntry, folds: Folds) -> tuple[float, Trial | None]:
    if not len(folds.rows):
        return entry.usual_penalty, None

    def score(fold: int, rows: Tensor) -> Iterator[Tensor]:
        heads = entry.solve(problem.examples(folds.numbers != fold), entry.penalties, problem.prototypes)
        return (head.scores(problem.features[rows]) for head in heads)

    trials = map(folds.trial, folds.predict(score, "testing on left-out photos"))
    return min(zip(entry.penalties, trials, strict=True), key=lambda pair: pair[1].loss)


def _left_out_cosines(problem: Problem, folds: Folds) -> Tensor:
    def score(fold: int, rows: Tensor) -> Iterator[Tensor]:
        yield problem.last[rows] @ problem.class_means(folds.numbers != fold).T

    return folds.predict(score)[0]


def _head(problem: Problem, solution: Solution, **parts: Tensor | float | None) -> Head:
    parts |= {"weight": solution.weight, "bias": solution.bias, "landings": solution.landings}
    parts |= {"class_means": problem.class_means(), "prototypes": problem.prototypes}
    tensors = {name: torch.as_tensor(part) for name, part in parts.items() if part is not None}
    return Head(**tensors).to(problem.features.dtype)


def _add_claims(problem: Problem, head: Head, folds: Folds, trial: Trial, sizes: Tensor) -> None:
    """Give classes with little evidence a share of the probability of those that they could be taken for."""
    own = (trial.scale * trial.scores).softmax(dim=1).gather(1, folds.labels[:, None])[:, 0]
    misses = calibration.unproven_misses(sizes, folds.labels, folds.shares, 1 - own)
    if not misses.any():
        return
    centres = normalize(problem.examples().class_means()).to(problem.features)
    scores = head_scores(centres, head.weight, head.bias, head.landings)
    head.neighbours, likelihoods = calibration.taken_for(scores, trial.scale)
    alike = (head.class_means @ head.class_means.T >= head.familiar_from).gather(1, head.neighbours)
    head.claims = (misses[:, None] * likelihoods * alike).to(scores)


@torch.no_grad()
def fit_head(problem: Problem, entry: HeadEntry) -> Fitted:
    """Fit a head to all the photos, and all else to what heads made of the photos that they had not seen."""
    scenes = find_scenes(problem.last, problem.labels, problem.occasions)
    sizes = problem.labels.bincount(scene_shares(scenes, problem.labels)).round().long()
    folds = Folds(scenes, problem.labels, entry.folds)
    penalty, trial = _choose_penalty(problem, entry, folds)
    first_scale = trial.scale if trial else calibration.UNCALIBRATED_SCALE

    def solve(examples: Examples) -> Solution:
        return next(entry.solve(examples, [penalty], problem.prototypes))

    def score_with_groups(fold: int, rows: Tensor) -> Iterator[Tensor]:
        assert problem.grouped
        kept = folds.numbers != fold
        grouped = problem.grouped.select(kept[problem.grouped.twins])
        yield self_train(solve, problem.examples(kept), grouped, first_scale).scores(problem.features[rows])

    if problem.grouped:
        solution = self_train(solve, problem.examples(), problem.grouped, first_scale)
    else:
        solution = solve(problem.examples())
    doubt = calibration.even_doubt(round(float(folds.shares.sum())), len(sizes))
    if trial is None:  # With nothing to leave out, the nearest other class stands in for a photo's own.
        means = problem.class_means()
        least = (means @ means.T).fill_diagonal_(-1).amax(dim=1).min()
        head = _head(problem, solution, scale=first_scale, doubt=doubt, familiar_from=least)
        return Fitted(head, solution.penalty, scenes, sizes, folds.rows, folds.shares)
    if problem.grouped:
        trial = folds.trial(folds.predict(score_with_groups, "testing with the groups' photos")[0])
    cosines = _left_out_cosines(problem, folds)
    limits = familiarity.familiar_from(cosines, folds.labels, folds.shares)
    usual = (cosines >= limits).any(dim=1)  # A stray gets no answer, so it says nothing about the others'.
    scale, _ = calibration.calibrate(trial.scores[usual], folds.labels[usual], folds.shares[usual])
    trial = replace(trial, scale=scale)
    sure = (trial.scale * trial.scores).softmax(dim=1).amax(dim=1) >= CONFIDENCE
    head = _head(
        problem,
        solution,
        scale=trial.scale,
        doubt=doubt,
        familiar_from=limits,
        known_from=familiarity.known_from(trial.scores, folds.labels, folds.shares, sure),
    )
    _add_claims(problem, head, folds, trial, sizes)
    left_out = head.judge(trial.scores, cosines)
    return Fitted(head, solution.penalty, scenes, sizes, folds.rows, folds.shares, left_out, trial.loss)
