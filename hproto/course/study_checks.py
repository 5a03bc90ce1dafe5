"""Self-checks for the chapter on experiments."""

import random
from itertools import product
from typing import Any

import torch
from scipy.special import stdtrit

from hproto.course.cases import random_cases
from hproto.course.checking import Answer, expect, require

# A grid, its runs, and the advice for an answer that gives others.
Crossing = tuple[dict[str, Any], list[dict[str, Any]], str]


def _random_grid(size: int) -> Crossing:
    chance = random.Random(size)
    grid = {name: chance.sample(range(10), chance.randint(2, 3)) for name in "abcd"[:size]}
    runs = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    return grid, runs, "A grid may have any number of parameters, with any names."


def check_cross_grid(answer: Answer) -> None:
    """Lists are crossed, and anything else is one value."""
    crossed = [{"shots": shots, "seed": seed} for shots in (5, 10) for seed in (0, 1, 2)]
    cases: list[Crossing] = [
        ({"shots": [5, 10], "seed": [0, 1, 2]}, crossed, "Every value goes with every other."),
        ({"loss": "hps", "seed": [0]}, [{"loss": "hps", "seed": 0}], "A string is one value, not a list."),
        ({"shots": 5, "seed": [0]}, [{"shots": 5, "seed": 0}], "A number is one value."),
        *map(_random_grid, (1, 2, 3, 4)),
    ]
    for grid, right, advice in cases:
        runs = answer(grid)
        require(isinstance(runs, list), f"returns a {type(runs).__name__}, where a list is expected.")
        require(
            len(runs) == len(right) and all(run in runs for run in right),
            f"gives {runs} for {grid}, but the right result is {right}. {advice}",
        )


def check_paired_interval(answer: Answer) -> None:
    """Differences of 1, 2 and 3 between scores that vary far more, then five pairs."""
    slips = {
        "With so few pairs, 1.96 is too small. Use Student's t.": [0.8684, 3.1316],
        "The standard deviation divides by n − 1.": [-0.0283, 4.0283],
        "Student's t has n − 1 degrees of freedom.": [0.1626, 3.8374],
        "A 95% interval leaves 2.5% on each side, so take the 0.975 quantile.": [0.3141, 3.6859],
        "Divide the standard deviation by √n.": [-2.3027, 6.3027],
        "Subtract the second from the first.": [-4.4841, 0.4841],
    }
    first, second = torch.tensor([21.0, 32, 43]), torch.tensor([20.0, 30, 40])
    hint = "Subtract seed by seed first, then take the spread of those differences."
    expect(answer(first, second), [-0.4841, 4.4841], "(21, 32, 43) against (20, 30, 40)", slips, hint)
    result = answer(torch.arange(5.0), torch.zeros(5))
    expect(result, [0.0368, 3.9632], "differences 0, 1, 2, 3 and 4", hint="The quantile depends on n.")
    for case in random_cases():
        pairs = len(case.prototypes)
        first, second = 20 + 3 * case.normal(2, pairs)
        gains = first - second
        margin = float(stdtrit(pairs - 1, 0.975)) * gains.std() / pairs**0.5
        right = (gains.mean() - margin, gains.mean() + margin)
        expect(answer(first, second), right, f"{pairs} random pairs", hint=hint)
