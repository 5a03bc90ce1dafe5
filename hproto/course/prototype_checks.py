"""Self-checks for the chapter on prototypes."""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from hproto.course.cases import random_cases
from hproto.course.checking import Answer, expect, expect_gradient, numbers, on_circle, require
from hproto.prototypes import distortion_loss
from hproto.taxonomy import Taxonomy


def _require_unit_rows(rows: Tensor) -> None:
    lengths = rows.norm(dim=1)
    worst = lengths[(lengths - 1).abs().nan_to_num(math.inf).argmax()]
    require(abs(worst - 1) < 1e-4, f"has a row of length {worst:.3f}. Prototypes have length 1.")


def check_best_packing(answer: Answer) -> None:
    """Unit rows with no positive cosine, up to K = 2n."""
    sizes = [case.prototypes.shape for case in random_cases()]
    fitting = [(min(classes, 2 * dim), dim) for classes, dim in sizes]
    for classes, dim in ((4, 2), (5, 3), (100, 64), (128, 64), *fitting):
        rows = numbers(answer(classes, dim), (classes, dim))
        _require_unit_rows(rows)
        largest = (rows @ rows.T).fill_diagonal_(-1).max()
        advice = "Two rows are the same." if largest > 0.9999 else "No optimiser is needed."
        require(
            largest < 1e-5,
            f"has a largest cosine of {largest:.3f} for {classes} classes in {dim} dimensions, where 0 is "
            f"possible. {advice} Each axis has two ends.",
        )


def check_chord_distortion(answer: Answer) -> None:
    """The chapter's three points, then a larger tree."""
    points, cost = on_circle(0, 60, 180), torch.tensor([[0.0, 2, 4], [2, 0, 4], [4, 4, 0]])
    right = distortion_loss(points, cost, "euclidean")
    slips = {
        "The diagonal divides 0 by 0. Leave it out.": math.nan,
        "That is the loss for 1 − cos. Use the length of the chord.": distortion_loss(points, cost),
        "That is the loss at z = 1. Use the best scale.": 0.2738,
        "Divide by the K(K − 1) pairs of different classes, not by K².": right * 2 / 3,
    }
    expect(answer(points, cost), right, "the chapter's three points", slips)
    cost = Taxonomy.load("digits").cost_matrix()
    points = on_circle(*(number**2 * 4 for number in range(10)))
    expect(answer(points, cost), distortion_loss(points, cost, "euclidean"), "ten points on a circle")
    for case in random_cases():
        points, cost = case.prototypes, case.tree.cost_matrix()
        name = "{} random points in {} dimensions".format(*points.shape)
        hint = "The chord runs through all the coordinates."
        expect(answer(points, cost), distortion_loss(points, cost, "euclidean"), name, hint=hint)


def _soft_uniform_loss(points: Tensor, sharpness: float) -> Tensor:
    others = (points @ points.T)[~torch.eye(len(points), dtype=torch.bool)].view(len(points), -1)
    return (sharpness * others).logsumexp(dim=1).mean() / sharpness


def check_soft_uniform_loss(answer: Answer) -> None:
    """Values worked out by hand, at a gentle and at an extreme sharpness."""
    points = on_circle(0, 60, 180)
    slips = {
        "Each prototype still counts as its own neighbour.": 1.1236,
        "Masking with 0 leaves exp(0) in the sum. Mask with −∞.": 0.5274,
        "Divide by the sharpness afterwards.": 0.4963,
    }
    expect(answer(points, 2.0), 0.2481, "points at 0°, 60° and 180° with sharpness 2", slips)
    overflow = {"exp overflows here. Use torch.logsumexp.": math.nan}
    expect(answer(points, 5000.0), 1 / 6, "the same points with sharpness 5,000", overflow)
    for case in random_cases():
        points, sharpness = case.prototypes, (0.5, 3.0, 10.0)[case.seed % 3]
        name = f"{len(points)} random points with sharpness {sharpness}"
        hint = "Leave each prototype out of its own sum altogether, and average over all the rows."
        expect(answer(points, sharpness), _soft_uniform_loss(points, sharpness), name, hint=hint)
        # An answer may scale the rows again, which changes only the gradient along each row.
        expect_gradient(
            lambda rows, value: answer(normalize(rows), value),
            lambda rows, value: _soft_uniform_loss(normalize(rows), value),
            points,
            sharpness,
        )


def check_exact_prototypes(answer: Answer) -> None:
    """No distortion, also where two groups share a name."""
    twins = Taxonomy((("plant", "other", "moss"), ("plant", "tree", "oak"), ("animal", "other", "sponge")))
    trees = [case.tree for case in random_cases()]
    for tree, case, advice in (
        (Taxonomy.load("digits"), "the tree of digits", "Two rows should overlap once for each shared edge."),
        (twins, "a tree with two groups named 'other'", "A node is its whole path, not its name."),
        *((tree, f"a random tree of depth {len(tree.paths[0])}", "Use every level.") for tree in trees),
    ):
        rows = numbers(answer(tree.paths))
        require(rows.ndim == 2 and len(rows) == len(tree.paths), "should return one row for each class.")
        _require_unit_rows(rows)
        distortion = distortion_loss(rows, tree.cost_matrix())
        require(distortion < 1e-6, f"has distortion {distortion:.4f} on {case}, not 0. {advice}")
