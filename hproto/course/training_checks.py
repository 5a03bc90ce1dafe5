"""Self-checks for the chapter on training."""

import math

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from hproto.course.cases import random_cases
from hproto.course.checking import EVERY_ROW, Answer, expect, expect_gradient, numbers, on_circle, require
from hproto.scores import cosines


def check_draw_shots(answer: Answer) -> None:
    """A balanced draw without repeats, which the seed alone decides."""

    def draw(labels: Tensor, shots: int, seed: int) -> list[int]:
        rows = numbers(answer(labels, shots, seed))
        require(rows.ndim == 1, "should return one flat tensor of row numbers.")
        require(set(rows.tolist()) <= set(range(len(labels))), "returns numbers that are not rows of labels.")
        require(len(rows.unique()) == len(rows), "draws an image twice. Draw without replacement.")
        return sorted(rows.long().tolist())

    def require_balance(labels: Tensor, shots: int, seed: int) -> None:
        sizes = labels.bincount()
        counts = labels[draw(labels, shots, seed)].bincount(minlength=len(sizes)).tolist()
        right = sizes.clamp_max(shots).tolist()
        require(
            counts == right, f"draws {counts} from classes of {sizes.tolist()} at {shots} shots, not {right}."
        )

    labels = torch.tensor([2, 0, 1] * 12 + [3, 3])
    rows = draw(labels, 8, 0)
    require(
        len(draw(labels, 3, 0)) != len(rows),
        f"draws {len(rows)} images at both 3 and 8 shots. Take `shots` images of each class.",
    )
    require_balance(labels, 8, 0)
    require(draw(labels, 8, 0) == rows, "draws other images with the same seed. Use a seeded Generator.")
    require(draw(labels, 8, 1) != rows, "draws the same images whatever the seed. Shuffle each class first.")
    for case in random_cases():
        classes = len(case.prototypes)
        labels = torch.cat([torch.arange(classes), case.normal(6 * classes, classes).argmax(dim=1)])
        require_balance(labels, 1 + 2 * case.seed, case.seed)


def _mirrored(answer: Answer, images: Tensor) -> Tensor:
    """Which of the images the answer mirrors. It must leave the others as they are."""
    result = numbers(answer(images), images.shape)
    same, mirrored = ((result == wanted).flatten(1).all(dim=1) for wanted in (images, images.flip(3)))
    require((same | mirrored).all(), "should mirror left to right, which is the last of the four dimensions.")
    return mirrored


def check_mirror_half(answer: Answer) -> None:
    """Each image whole or mirrored, on a coin of its own."""
    images = torch.arange(400 * 12.0).view(400, 3, 2, 2)
    mirrored = _mirrored(answer, images)
    count = int(mirrored.sum())
    require(0 < count < 400, "treats the whole batch alike. Toss one coin for each image.")
    require(140 < count < 260, f"mirrors {count} of 400 images, where about half is expected.")
    again = _mirrored(answer, images)
    require(not torch.equal(again, mirrored), "mirrors the same images every time. Toss the coins afresh.")
    for case in random_cases():
        _mirrored(answer, case.normal(len(case.labels), 3, *case.prototypes.shape))


def _margin_loss(embeddings: Tensor, labels: Tensor, prototypes: Tensor) -> Tensor:
    scores, own = cosines(embeddings, prototypes), one_hot(labels, len(prototypes)).bool()
    return (0.5 + scores.masked_fill(own, -math.inf).amax(dim=1) - scores[own]).relu().mean()


def check_margin_loss(answer: Answer) -> None:
    """A wrong image, a safe one and both, with the default margin of 0.5."""
    prototypes, embedding = on_circle(60, 0, 180), on_circle(0)
    wrong, safe = torch.tensor([0]), torch.tensor([2])
    case = "cosines (0.5, 1, −1) and label 0"
    expect(answer(embedding, wrong, prototypes), 1, case, {"The two cosines have changed places.": 0})
    expect(answer(3 * embedding, wrong, prototypes), 1, "a longer embedding", hint="Use cosines.")
    slips = {
        "The true class is taken as its own rival. Mask it first.": 0.5,
        "The loss stops at 0 once the margin is met.": -1,
    }
    expect(answer(-embedding, safe, prototypes), 0, "cosines (−0.5, −1, 1) and label 2", slips)
    masked = {"Masking with 0 makes a rival of cosine 0. Mask with −∞.": 0.5}
    result = answer(on_circle(90), torch.tensor([0]), on_circle(0, 240, 270))
    expect(result, 0, "cosines (0, −0.87, −1) and label 0", masked)
    both, labels = torch.cat([embedding, -embedding]), torch.cat([wrong, safe])
    slips = {"Take the mean, not the sum.": 1}
    expect(answer(both, labels, prototypes), 0.5, "a batch with losses 1 and 0", slips)
    result = answer(embedding.repeat(2, 1), torch.tensor([0, 1]), prototypes)
    expect(result, 0.5, "cosines (0.5, 1, −1) twice, with labels 0 and 1", {EVERY_ROW: 0})
    for batch in random_cases():
        arguments = (batch.embeddings, batch.labels, batch.prototypes)
        hint = "Each image has its own label and its own likeliest rival."
        expect(answer(*arguments), _margin_loss(*arguments), str(batch), hint=hint)
        expect_gradient(answer, _margin_loss, *arguments)
