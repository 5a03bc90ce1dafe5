"""Self-checks for the chapter on training."""

import torch

from hproto.course.checking import Answer, expect, numbers, on_circle, require


def check_draw_shots(answer: Answer) -> None:
    """A balanced draw without repeats, which the seed alone decides."""
    labels = torch.tensor([2, 0, 1] * 12 + [3, 3])

    def draw(seed: int) -> list[int]:
        rows = numbers(answer(labels, 8, seed))
        require(rows.ndim == 1, "should return one flat tensor of row numbers.")
        require(set(rows.tolist()) <= set(range(len(labels))), "returns numbers that are not rows of labels.")
        return sorted(rows.long().tolist())

    rows = draw(0)
    require(len(set(rows)) == len(rows), "draws an image twice. Draw without replacement.")
    counts = labels[rows].bincount(minlength=4).tolist()
    require(
        counts == [8, 8, 8, 2],
        f"draws {counts} images from classes of 12, 12, 12 and 2 at 8 shots, not [8, 8, 8, 2].",
    )
    require(draw(0) == rows, "draws other images with the same seed. Use a seeded torch.Generator.")
    require(draw(1) != rows, "draws the same images whatever the seed. Shuffle each class first.")


def check_mirror_half(answer: Answer) -> None:
    """Each image whole or mirrored, on a coin of its own."""
    images = torch.arange(200 * 12.0).view(200, 3, 2, 2)
    result = numbers(answer(images), images.shape)
    same, mirrored = ((result == wanted).flatten(1).all(dim=1) for wanted in (images, images.flip(3)))
    require((same | mirrored).all(), "should mirror left to right, which is the last of the four dimensions.")
    count = int(mirrored.sum())
    require(0 < count < 200, "treats the whole batch alike. Toss one coin for each image.")
    require(50 < count < 150, f"mirrors {count} of 200 images, where about half is expected.")
    again = numbers(answer(images), images.shape)
    require(not torch.equal(again, result), "mirrors the same images every time. Toss the coins afresh.")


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
    both = torch.cat([embedding, -embedding]).requires_grad_()
    loss = answer(both, torch.cat([wrong, safe]), prototypes)
    expect(loss, 0.5, "a batch with losses 1 and 0", {"Take the mean, not the sum.": 1})
    require(getattr(loss, "requires_grad", False), "has no gradient. Return a tensor, without .item().")
