"""Self-checks for the chapter on the pruned loss."""

import math

import torch

from hproto.course.checking import Answer, expect, expect_gradient, on_circle
from hproto.losses.chps import contrastive_loss
from hproto.losses.hps import hps_loss


def check_keep_mask(answer: Answer) -> None:
    """An unlikely true class, then a probability exactly at gamma."""
    scores, labels = torch.tensor([[5.0, 3, 1, 1], [1, 2, 11, 6]]).log(), torch.tensor([0, 0])
    slips = {
        "The true class is always kept, however unlikely.": [[1, 1, 0, 0], [0, 0, 1, 1]],
        "Compare gamma with the softmax of the scores, not with the scores.": [[1, 1, 0, 0], [1, 1, 1, 1]],
        "True means kept, not dropped.": [[0, 0, 1, 1], [0, 1, 0, 0]],
    }
    case = "probabilities (.5, .3, .1, .1) and (.05, .1, .55, .3), labels 0 and 0, and gamma 0.25"
    expect(answer(scores, labels, 0.25), [[1, 1, 0, 0], [1, 0, 1, 1]], case, slips)
    slips = {"A wrong class must exceed gamma, not just equal it.": [[1, 1], [1, 1]]}
    result = answer(torch.zeros(2, 2), torch.tensor([1, 0]), 0.5)
    expect(result, [[0, 1], [1, 0]], "two equally likely classes, labels 1 and 0, and gamma 0.5", slips)


def check_pruned_loss(answer: Answer) -> None:
    """One feature of Eq. 3 at a time, so that the first failure names the fault."""
    prototypes = on_circle(30, 0, 90, 180)
    one, cat, bus = on_circle(0), torch.tensor([0]), torch.tensor([3])
    many, labels = on_circle(0, 100, 200) * torch.tensor([[1.0], [3], [0.5]]), torch.tensor([0, 2, 1])
    cases = (
        ("the chapter's example at gamma 0", one, cat, 0.0, 1.0, "This is cross-entropy on the cosines."),
        ("that embedding made 3 times longer", 3 * one, cat, 0.0, 1.0, "Scale embeddings to length 1."),
        ("that example twice in a batch", one.repeat(2, 1), cat.repeat(2), 0.0, 1.0, "Take the mean."),
        ("that example at gamma 1/4", one, cat, 0.25, 1.0, "A dropped class adds nothing, not exp(0)."),
        ("a true class less likely than gamma", one, bus, 0.25, 1.0, "The true class is always kept."),
        ("temperature 0.2 at gamma 0", one, cat, 0.0, 0.2, "Divide the scores by the temperature."),
        ("temperature 0.2 at gamma 0.1", one, cat, 0.1, 0.2, "The temperature applies to the mask too."),
        ("three different images", many, labels, 0.25, 1.0, "Each image has its own mask and label."),
        ("temperature 0.01", one, cat, 0.0, 0.01, "exp overflows here. Use logsumexp or cross_entropy."),
    )
    for case, embeddings, truth, gamma, temperature, hint in cases:
        arguments = (embeddings, truth, prototypes, gamma, temperature)
        expect(answer(*arguments), contrastive_loss(*arguments), case, hint=hint)
    expect_gradient(answer, contrastive_loss, many, labels, prototypes, 0.25, 1.0)


def check_hps_gradient(answer: Answer) -> None:
    """Against autograd, for a unit embedding and then a longer one."""
    prototype, unit = on_circle(60)[0], on_circle(0)[0]
    slips = {
        "Remove the part along the embedding: moving that way changes no cosine.": -prototype,
        "That is the way down. The gradient points the other way.": [0, math.sqrt(3) / 2],
    }
    expect(answer(unit, prototype), [0, -math.sqrt(3) / 2], "f = (1, 0) and a prototype at 60°", slips)
    for embedding, case, hint in (
        (4 * unit, "f = (4, 0)", "A longer embedding turns less for the same step."),
        (torch.tensor([-1.0, 2]), "f = (−1, 2)", "The square gives a factor of 2(1 − cos)."),
    ):
        right = torch.func.grad(lambda f: hps_loss(f[None], torch.tensor([0]), prototype[None]))(embedding)
        expect(answer(embedding, prototype), right, f"{case} and a prototype at 60°", hint=hint)
