"""Self-checks for the chapter on other ways to use a tree."""

import math

import torch
from torch import Tensor

from hproto.course.cases import random_cases
from hproto.course.checking import Answer, expect, expect_gradient, numbers, require
from hproto.decisions import hedged_answers
from hproto.losses.hxe import hxe_loss
from hproto.taxonomy import Taxonomy

SMALL = Taxonomy((("mammal", "cat"), ("mammal", "dog"), ("vehicle", "bus"), ("vehicle", "train")))
PROBABILITIES = torch.tensor([0.3, 0.5, 0.15, 0.05])


def _expect_targets(answer: Answer, labels: Tensor, cost: Tensor, beta: float, case: str) -> None:
    exponents = -beta * cost[labels] / cost.max()
    slips = {
        "Divide the costs by the largest one.": (-beta * cost[labels]).softmax(dim=1),
        "Each row must sum to 1.": exponents.exp(),
        "Take the softmax over the classes, which is dim=1.": exponents.softmax(dim=0),
        "The target falls with the distance, so mind the minus sign.": (-exponents).softmax(dim=1),
    }
    hint = "Each image takes the row of its own label."
    expect(answer(labels, cost, beta), exponents.softmax(dim=1), case, slips, hint)


def check_soft_targets(answer: Answer) -> None:
    """The chapter's four classes, then random trees."""
    _expect_targets(answer, torch.tensor([0, 2]), SMALL.cost_matrix(), 5.0, "a cat and a bus at beta 5")
    for batch in random_cases():
        beta = 1.0 + 2 * batch.seed
        _expect_targets(answer, batch.labels, batch.tree.cost_matrix(), beta, f"{batch} at beta {beta}")


def check_tree_loss(answer: Answer) -> None:
    """The chapter's example, alone and twice in a batch, then random trees with their gradients."""
    logits, cat, ancestors = PROBABILITIES.log()[None] + 1, torch.tensor([0]), SMALL.ancestors()
    right = hxe_loss(logits, cat, SMALL, 0.5)
    slips = {
        "The top groups have depth 1, not 0.": right * math.exp(0.5),
        "Divide each node's probability by its parent's.": -math.log(0.8) / math.exp(0.5)
        - math.log(0.3) / math.e,
        "Weigh each step by exp(−alpha · depth).": -math.log(0.3),
        "The loss is minus the sum of the logarithms.": -right,
    }
    hint = "Take the softmax of the logits, and add up the classes under each node."
    expect(answer(logits, cat, ancestors, 0.5), right, "the chapter's cat at alpha 0.5", slips, hint)
    twice = answer(logits.repeat(2, 1), cat.repeat(2), ancestors, 0.5)
    expect(twice, right, "that cat twice in a batch", hint="Take the mean.")
    for batch in random_cases():
        alpha, tree = 0.2 * batch.seed, batch.tree
        given = (batch.normal(len(batch.labels), len(tree.paths)), batch.labels, tree.ancestors(), alpha)

        def reference(
            logits: Tensor, labels: Tensor, _: Tensor, alpha: float, tree: Taxonomy = tree
        ) -> Tensor:
            return hxe_loss(logits, labels, tree, alpha)

        hint = "Each image has its own nodes, and the tree may have any depth."
        expect(answer(*given), reference(*given), f"{batch} at alpha {alpha:.1f}", hint=hint)
        expect_gradient(answer, reference, *given)


def _expect_factor(answer: Answer, wishes: Tensor, case: str) -> None:
    rows = numbers(answer(wishes))
    require(rows.ndim == 2 and len(rows) == len(wishes), f"must return a row for each class of {case}.")
    require(rows.isfinite().all(), f"gives NaN for {case}. Raise negative eigenvalues to 0 before the root.")
    values = torch.linalg.eigvalsh(wishes)
    slips = {
        "Scale by the roots of the eigenvalues.": wishes @ wishes,
        "The eigenvectors are the columns, so scale those and not the rows.": values.diag(),
        "Scale each eigenvector by the root of its eigenvalue.": torch.eye(len(wishes)),
    }
    hint = "Neither centre the wishes nor scale the rows to length 1."
    expect(rows @ rows.T, wishes, f"the dot products under {case}", slips, hint)


def check_factor_wishes(answer: Answer) -> None:
    """Any rotation passes. Random prototypes in few dimensions give wishes with eigenvalues of zero."""
    _expect_factor(answer, torch.tensor([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]), "wishes for three classes")
    wishes = torch.tensor([[4.0, 1], [1, 2]])
    _expect_factor(answer, wishes, "wishes for lengths other than 1")
    for case in random_cases():
        wishes = case.prototypes @ case.prototypes.T
        _expect_factor(answer, wishes, f"random wishes for {len(wishes)} classes")


def check_answer_depth(answer: Answer) -> None:
    """The chapter's four classes at each depth and on a threshold, then random trees."""
    exact = torch.tensor([0.25, 0.5, 0.125, 0.125])
    for confidence, depth, hint in (
        (0.4, 2, "The dog reaches it, and a class is at depth 2."),
        (0.7, 1, "A group's probability is the sum over its classes."),
        (0.9, 0, "No group reaches it, so the answer is empty."),
        (0.75, 1, "A node that equals the confidence reaches it."),
    ):
        case = f"probabilities (.25, .5, .125, .125) in two groups, at confidence {confidence}"
        expect(answer(exact, SMALL.ancestors(), confidence), depth, case, hint=hint)
    for confidence, depth in ((0.55, 1), (0.35, 2)):
        case = f"probabilities (.3, .3, .4, 0) in two groups, at confidence {confidence}"
        hint = "The likeliest class need not lie in the likeliest group, so look at every node of a level."
        result = answer(torch.tensor([0.3, 0.3, 0.4, 0]), SMALL.ancestors(), confidence)
        expect(result, depth, case, hint=hint)
    for batch in random_cases():
        probabilities = (2 * batch.normal(len(batch.prototypes))).softmax(dim=0)
        for confidence in (0.2, 0.55, 0.8):
            (path,) = hedged_answers(probabilities[None], batch.tree, confidence)
            case = f"a random tree of {len(probabilities)} classes at confidence {confidence}"
            result = answer(probabilities, batch.tree.ancestors(), confidence)
            expect(result, len(path), case, hint="The tree may have any depth.")
