"""Self-checks for the chapter on the pruned loss."""

import math

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from hproto.course.cases import random_cases
from hproto.course.checking import EVERY_ROW, Answer, expect, expect_gradient, on_circle
from hproto.losses.chps import contrastive_loss
from hproto.losses.hps import hps_loss


def _expect_mask(answer: Answer, scores: Tensor, labels: Tensor, gamma: float, case: str) -> None:
    own, probabilities = one_hot(labels, scores.shape[1]).bool(), scores.softmax(dim=1)
    likely = probabilities > gamma
    slips = {
        "The true class is always kept, however unlikely.": likely,
        EVERY_ROW: likely | own.any(dim=0),
        "Take the softmax over the classes, which is dim=1.": (scores.softmax(dim=0) > gamma) | own,
        "Compare gamma with the softmax of the scores, not with the scores.": (scores > gamma) | own,
        "True means kept, not dropped.": ~(likely | own),
    }
    hint = "Keep each row's true class, and the classes whose probability exceeds the gamma that is given."
    expect(answer(scores, labels, gamma), likely | own, case, slips, hint)


def check_keep_mask(answer: Answer) -> None:
    """Two rows on which each known slip gives another mask, then a probability exactly at gamma."""
    scores = torch.tensor([[15.0, 9, 3, 3], [1, 2, 11, 6]]).log()
    case = "probabilities (.5, .3, .1, .1) and (.05, .1, .55, .3), labels 0 and 1, and gamma 0.25"
    _expect_mask(answer, scores, torch.tensor([0, 1]), 0.25, case)
    for batch in random_cases():
        classes = len(batch.prototypes)
        scores, gamma = batch.normal(len(batch.labels), classes), (0.5 + batch.seed / 4) / classes
        _expect_mask(answer, scores, batch.labels, gamma, f"{batch} at gamma {gamma:.3f}")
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
        unpruned = contrastive_loss(embeddings, truth, prototypes)
        slips = {"Nothing is pruned. Compare gamma with the softmax over the classes, dim=1.": unpruned}
        expect(answer(*arguments), contrastive_loss(*arguments), case, slips, hint)
    for batch in random_cases():
        gamma, temperature = (1, 0.7)[batch.seed % 2] / len(batch.prototypes), (1, 0.5, 0.1)[batch.seed % 3]
        arguments = (batch.embeddings, batch.labels, batch.prototypes, gamma, temperature)
        case = f"{batch} at gamma {gamma:.3f} and temperature {temperature}"
        hint = "Each image has its own mask and label, and the batch may have any size."
        expect(answer(*arguments), contrastive_loss(*arguments), case, hint=hint)
        expect_gradient(answer, contrastive_loss, *arguments)


def _hps_gradient(embedding: Tensor, prototype: Tensor) -> Tensor:
    return torch.func.grad(lambda f: hps_loss(f[None], torch.tensor([0]), prototype[None]))(embedding)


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
        right = _hps_gradient(embedding, prototype)
        expect(answer(embedding, prototype), right, f"{case} and a prototype at 60°", hint=hint)
    for batch in random_cases():
        pair = (batch.embeddings[0], batch.prototypes[0])
        case = f"a random embedding and prototype in {len(pair[0])} dimensions"
        expect(answer(*pair), _hps_gradient(*pair), case, hint="The cosine may have any value.")
