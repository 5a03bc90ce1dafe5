"""Self-checks for the chapter on cost matrices."""

import math
import random
from itertools import combinations

import torch

from hproto.course.cases import random_cases
from hproto.course.checking import Answer, expect
from hproto.decisions import least_cost
from hproto.metrics import mistake_severity
from hproto.taxonomy import Taxonomy

COST = torch.tensor([[0.0, 2, 6, 6], [2, 0, 6, 6], [6, 6, 0, 2], [6, 6, 2, 0]])


def check_edges_between(answer: Answer) -> None:
    """Siblings, then a class with itself, then leaves at different depths."""
    paths = (("animal", "mammal", "cat"), ("animal", "mammal", "dog"), ("animal", "trout"), ("bus",))
    parents = {child: parent for path in paths for parent, child in zip(("root", *path), path, strict=False)}
    tree = Taxonomy(paths)
    cost = tree.cost_matrix()
    half = "That is the height of the common ancestor. Count the edges up to it and down again."
    expect(answer(parents, "cat", "dog"), 2, "two siblings", {half: 1, "Count edges, not nodes.": 3})
    expect(answer(parents, "cat", "cat"), 0, "a class and itself")
    for first, second in ((0, 2), (2, 0), (0, 3), (3, 2)):
        case = " and ".join(" > ".join(("root", *paths[number])) for number in (first, second))
        result = answer(parents, tree.classes[first], tree.classes[second])
        expect(result, cost[first, second], case, hint="The two leaves may lie at different depths.")
    for seed, size in enumerate((4, 9, 20)):
        choose = random.Random(seed).choice
        above: dict[str, tuple[str, ...]] = {"top": ("top",)}
        for node in map(str, range(size)):
            above[node] = (*choose(list(above.values())), node)
        parents = {node: path[-2] for node, path in above.items() if len(path) > 1}
        tree = Taxonomy(tuple(path for node, path in above.items() if node not in parents.values()))
        cost = tree.cost_matrix()
        for first, second in combinations(range(len(cost)), 2):
            case = " and ".join(" > ".join(tree.paths[number]) for number in (first, second))
            result = answer(parents, tree.classes[first], tree.classes[second])
            expect(result, cost[first, second], case, hint="A tree may have any depth, and any root.")


def check_severity(answer: Answer) -> None:
    """Two mistakes among four images, then none."""
    labels = torch.tensor([0, 1, 2, 3])
    slips = {"That is the hierarchical cost. Average over the mistakes alone.": 2, "Take the mean.": 8}
    expect(answer(torch.tensor([1, 1, 0, 3]), labels, COST), 4, "mistakes of cost 2 and 6 in 4 images", slips)
    expect(answer(torch.tensor([0, 0, 0, 0]), labels, COST), 14 / 3, "mistakes of cost 2, 6 and 6")
    empty = {"The mean of no numbers is NaN, so treat that case apart.": math.nan}
    expect(answer(labels, labels, COST), 0, "no mistakes", empty)
    for case in random_cases():
        cost = case.tree.cost_matrix()
        arguments = (case.normal(len(case.labels), len(cost)).argmax(dim=1), case.labels, cost)
        hint = "Look each mistake up in the costs that are given."
        expect(answer(*arguments), mistake_severity(*arguments), str(case), hint=hint)


def check_cautious_prediction(answer: Answer) -> None:
    """Rows where the likeliest class is, and is not, the cheapest guess."""
    probabilities = torch.tensor([[0.4, 0, 0.35, 0.25], [0.1, 0.7, 0.1, 0.1], [0.32, 0.28, 0, 0.4]])
    slips = {
        "Those are the likeliest classes. Weigh the cost of each guess by every probability.": [0, 1, 3],
        "Those guesses have the largest expected cost. Take the smallest.": [1, 2, 2],
    }
    hint = "The cost of guess j is Σ_k p[k] · H[k, j]."
    expect(answer(probabilities, COST), [2, 1, 0], "three images of two pairs of siblings", slips, hint)
    for case in random_cases():
        cost = case.tree.cost_matrix()
        probabilities = case.normal(len(case.labels), len(cost)).softmax(dim=1)
        expect(answer(probabilities, cost), least_cost(probabilities, cost), str(case), hint=hint)
