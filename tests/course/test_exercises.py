"""Each self-check passes its solution, and tells the blank and typical slips what is wrong with them."""

import ast
import re
import sys
from functools import cache

import jupytext
import pytest
import torch

from book.extensions.coursework import chapters
from book.extensions.pages import EXERCISE, SOLUTION, tags
from book.extensions.plain import ROOT
from hproto.course import CHECKS, check, find_mistake
from hproto.course.checking import Mistake, expect

# An exercise, a piece of its solution, what a student might write instead, and the advice that this must get.
SLIPS = [
    ("edges_between", "^ above(second))", "- above(second))", "height of the common ancestor"),
    ("edges_between", "len(above(first) ^ above(second))", "2 * len(above(first) - above(second))", "depths"),
    ("severity", "mistakes.clamp_min(1)", "len(labels)", "That is the hierarchical cost"),
    ("severity", ".clamp_min(1)", "", "mean of no numbers is NaN"),
    ("cautious_prediction", "(probabilities @ cost).argmin", "probabilities.argmax", "likeliest classes"),
    ("cautious_prediction", "argmin", "argmax", "largest expected cost"),
    ("best_packing", "-torch.eye", "torch.eye", "Two rows are the same"),
    ("best_packing", "-torch.eye", "-2 * torch.eye", "length 2.000"),
    ("soft_uniform_loss", ".masked_fill(own, -torch.inf)", "", "its own neighbour"),
    ("soft_uniform_loss", "-torch.inf", "0", "Mask with −∞"),
    ("soft_uniform_loss", " / sharpness", "", "Divide by the sharpness"),
    ("soft_uniform_loss", "logsumexp(dim=1)", "exp().sum(dim=1).log()", "overflows"),
    ("chord_distortion", ".norm(dim=2)", ".norm(dim=2).square()", "length of the chord"),
    ("chord_distortion", "ratios.sum() / ratios.square().sum() * ", "", "best scale"),
    ("chord_distortion", "cost > 0", "cost >= 0", "diagonal"),
    ("exact_prototypes", "normalize(torch.tensor(rows))", "torch.tensor(rows)", "length 1"),
    ("exact_prototypes", "path[: len(node)] == node", "node[-1] in path", "whole path"),
    ("keep_mask", "kept[torch.arange(len(labels)), labels] = True", "pass", "always kept"),
    ("keep_mask", ".softmax(dim=1)", "", "softmax of the scores"),
    ("keep_mask", "> gamma", ">= gamma", "not just equal"),
    ("keep_mask", "kept[torch.arange(len(labels)), labels]", "kept[:, labels]", "each row its own label"),
    ("keep_mask", "softmax(dim=1)", "softmax(dim=0)", "over the classes, which is dim=1"),
    ("pruned_loss", "keep_mask(scores, labels, gamma)", "(scores.softmax(dim=0) > gamma)", "dim=1"),
    ("draw_shots", "[:shots]", "[:8]", "Take `shots` images of each class"),
    ("draw_shots", "[:shots]", "", "Take `shots` images of each class"),
    (
        "margin_loss",
        "rival = cosines.scatter(1, labels[:, None], -torch.inf).amax(dim=1)",
        "m = cosines.clone(); m[:, labels] = -9; rival = m.amax(dim=1)",
        "each row its own label",
    ),
    ("pruned_loss", "torch.nn.functional.normalize(embeddings)", "embeddings", "length 1"),
    ("pruned_loss", "-torch.inf", "0", "not exp(0)"),
    ("pruned_loss", "entropy(scores, labels)", "entropy(scores, labels, reduction='sum')", "the mean"),
    ("pruned_loss", "keep_mask(scores,", "keep_mask(scores * temperature,", "the mask too"),
    ("pruned_loss", "entropy(scores, labels)", "entropy(scores, labels).item()", "no gradient"),
    ("hps_gradient", "(prototype - cosine * unit)", "prototype", "Remove the part along"),
    ("hps_gradient", "unit) / embedding.norm()", "unit)", "longer embedding"),
    ("draw_shots", "manual_seed(seed)", "manual_seed(0)", "whatever the seed"),
    ("draw_shots", ", generator=torch.Generator().manual_seed(seed)", "", "with the same seed"),
    ("mirror_half", "len(images), 1, 1, 1", "1", "one coin for each image"),
    ("mirror_half", "flip(3)", "flip(2)", "left to right"),
    ("margin_loss", ".scatter(1, labels[:, None], -torch.inf)", "", "its own rival"),
    ("margin_loss", ".relu()", "", "stops at 0"),
    ("margin_loss", "-torch.inf", "0", "Mask with −∞"),
    ("cross_grid", "isinstance(given, list)", "isinstance(given, list | str)", "A string is one value"),
    ("paired_interval", "stats.t.ppf(0.975, n - 1)", "1.96", "Student's t"),
    ("paired_interval", "std()", "std(correction=0)", "divides by n − 1"),
    ("paired_interval", "0.975", "0.95", "2.5% on each side"),
    ("paired_interval", "0.975, n - 1", "0.975, n", "degrees of freedom"),
    ("soft_targets", " / cost.max()", "", "by the largest one"),
    ("soft_targets", "softmax(dim=1)", "softmax(dim=0)", "which is dim=1"),
    ("soft_targets", "softmax(dim=1)", "exp()", "sum to 1"),
    ("soft_targets", "-beta", "beta", "minus sign"),
    ("tree_loss", "enumerate(ancestors, 1)", "enumerate(ancestors)", "depth 1, not 0"),
    ("tree_loss", "(node / parent)", "node", "by its parent's"),
    ("tree_loss", "torch.e ** (-alpha * depth) * ", "", "Weigh each step"),
    ("tree_loss", "total.mean()", "total.sum()", "Take the mean"),
    ("tree_loss", "logits.softmax(dim=1)", "logits.exp()", "Take the softmax"),
    ("factor_wishes", ".sqrt()", "", "by the roots"),
    ("factor_wishes", ".sqrt()", ".sqrt()[:, None]", "not the rows"),
    ("factor_wishes", ".clamp_min(0)", "", "negative eigenvalues"),
    (
        "factor_wishes",
        "vectors * values.clamp_min(0).sqrt()",
        "normalize(vectors * values.sqrt())",
        "length 1",
    ),
    ("answer_depth", ".max()", "[numbers[probabilities.argmax()]]", "look at every node"),
    ("answer_depth", ">= confidence", "> confidence", "equals the confidence"),
    ("answer_depth", "numbers.bincount(probabilities)", "probabilities", "sum over its classes"),
]
# Answers that are right on the worked examples alone, and the words of the random case that finds them out.
NARROW = [
    ("edges_between", "if node in parents", "if node != 'root'", "KeyError"),
    ("severity", "cost[", "cost.clamp_max(6)[", "random batch"),
    ("cautious_prediction", "probabilities @ cost", "probabilities[:, :4] @ cost[:4]", "random batch"),
    ("best_packing", "[:classes]", "[: max(classes, dim)]", "shape (7, 9) is expected"),
    ("soft_uniform_loss", ".mean()", ".sum() / 3", "4 random points"),
    ("chord_distortion", ".norm(dim=2)", "[..., :2].norm(dim=2)", "random points in 3 dimensions"),
    ("exact_prototypes", "len(path) + 1", "4", "random tree"),
    ("keep_mask", "> gamma", "> max(gamma, 0.25)", "random batch"),
    ("pruned_loss", "entropy(scores, labels)", "entropy(scores[:3], labels[:3])", "random batch of 4"),
    ("hps_gradient", "unit @ prototype", "unit[:2] @ prototype[:2]", "in 3 dimensions"),
    ("draw_shots", "labels.unique()", "range(4)", "at 5 shots"),
    ("mirror_half", "images.flip(3)", "images.roll(1, 3)", "left to right"),
    ("margin_loss", "rival - right", "rival.detach() - right", "wrong gradient"),
    ("cross_grid", "grid.items()", "list(grid.items())[:2]", "any number of parameters"),
    ("paired_interval", "stats.t.ppf(0.975, n - 1)", "(4.30265 if n == 3 else 2.77645)", "4 random pairs"),
    ("soft_targets", "cost.max()", "4", "random batch"),
    ("tree_loss", "enumerate(ancestors, 1)", "enumerate(ancestors[:2], 1)", "any depth"),
    (
        "factor_wishes",
        "vectors * values.clamp_min(0).sqrt()",
        "(vectors * values.abs().sqrt())[:, -3:]",
        "random",
    ),
    ("answer_depth", "in ancestors]", "in ancestors[:2]]", "any depth"),
]
# Other right ways to write an answer.
VARIANTS = [
    ("margin_loss", "-torch.inf", "-9"),
    ("margin_loss", ".amax(dim=1)", ".max(dim=1).values"),
    ("soft_uniform_loss", "points @ points.T", "hproto.cosines(points, points)"),
    ("pruned_loss", "-torch.inf", "-1e9"),
    ("chord_distortion", "(points[:, None] - points).norm(dim=2)", "torch.cdist(points, points)"),
    ("draw_shots", "labels.unique()", "range(labels.max() + 1)"),
    ("paired_interval", "first - second", "(first - second).double()"),
    ("factor_wishes", ".sqrt()", ".sqrt() @ vectors.T"),
    ("answer_depth", "bool(probability >= confidence)", "(probability >= confidence).int()"),
]
HPS = "lambda f: (1 - f @ prototype / f.norm()) ** 2"
# Bodies that give the right result in a way that the exercise rules out, and the advice that they must get.
RULED_OUT = [
    ("hps_gradient", f"f = embedding.requires_grad_(); ({HPS})(f).backward(); return f.grad", "autograd"),
    ("hps_gradient", f"return torch.autograd.functional.jacobian({HPS}, embedding)", "autograd"),
    ("hps_gradient", f"return torch.func.grad({HPS})(embedding)", "autograd"),
    ("hps_gradient", f"return torch.func.jacfwd({HPS})(embedding)", "autograd"),
    (
        "best_packing",
        "torch.ones(1, requires_grad=True).backward(); return solution(classes, dim)",
        "optimiser",
    ),
    ("paired_interval", "return stats.ttest_rel(first, second).confidence_interval()", "from SciPy"),
    (
        "paired_interval",
        "d = first - second; return stats.t.interval(0.95, 2, d.mean(), stats.sem(d))",
        "SciPy",
    ),
    ("mirror_half", "return torch.cat([solution(image[None]) for image in images])", "loops over the images"),
    ("mirror_half", "list(map(torch.atleast_3d, images)); return solution(images)", "loops over the images"),
    (
        "mirror_half",
        "rows = [image * 1 for image in images]; return solution(images)",
        "loops over the images",
    ),
    (
        "pruned_loss",
        "return sum(solution(f[None], k[None], prototypes, gamma, temperature) "
        "for f, k in zip(embeddings, labels)) / len(labels)",
        "loops over the images",
    ),
    ("severity", "return hproto.mistake_severity(predicted, labels, cost)", "hproto's `mistake_severity`"),
    ("chord_distortion", "return hproto.distortion_loss(points, cost, 'euclidean')", "`distortion_loss`"),
    ("edges_between", "return hproto.Taxonomy((('a',), ('b',))).cost_matrix()[0, 1]", "Climb the tree"),
]
ALLOWED = [
    ("hps_gradient", "with torch.no_grad(): return solution(embedding, prototype)"),
    (
        "severity",
        "total = hproto.hierarchical_cost(predicted, labels, cost) * len(labels); "
        "return total / max(1, (predicted != labels).sum())",
    ),
    ("exact_prototypes", "return solution(hproto.Taxonomy(paths).paths)"),
    (
        "pruned_loss",
        "rows = torch.stack([row.clone() for row in prototypes]); "
        "return solution(embeddings, labels, rows, gamma, temperature)",
    ),
]


@cache
def sources(tag):
    """For each function in a cell with this tag: the imports and answers before it, and its own text."""
    found = {}
    for chapter in chapters():
        before = []
        for cell in jupytext.read(chapter).cells:
            for node in ast.parse(cell.source).body if cell.cell_type == "code" else []:
                text = ast.get_source_segment(cell.source, node)
                if isinstance(node, ast.Import | ast.ImportFrom):
                    before.append(text)
                elif isinstance(node, ast.FunctionDef) and tag in tags(cell):
                    assert f"check({node.name})" in cell.source
                    found[node.name] = ("\n".join(before), text)
                    before.append(text)
    return found


def answer(name, tag="solution", old="", new=""):
    before, text = sources(tag)[name]
    assert old in text
    namespace = {}
    exec(f"{before}\n{text.replace(old, new)}", namespace)
    torch.manual_seed(0)
    return namespace[name]


def test_every_check_has_a_blank_a_solution_and_a_slip():
    assert set(CHECKS) == set(sources("exercise")) == set(sources("solution")) == {slip[0] for slip in SLIPS}
    assert set(CHECKS) == {narrow[0] for narrow in NARROW}


@pytest.mark.parametrize("name", CHECKS)
def test_the_solution_passes(name, capsys):
    check(answer(name))
    assert capsys.readouterr().out == f"Correct: {name} passes.\n"


@pytest.mark.parametrize("name", CHECKS)
def test_the_blank_fails(name, capsys):
    check(answer(name, "exercise"))
    assert capsys.readouterr().out.startswith(f"Not yet: {name} returns nothing.")


@pytest.mark.parametrize(("name", "old", "new", "advice"), SLIPS + NARROW)
def test_a_slip_gets_its_own_advice(name, old, new, advice):
    assert advice in find_mistake(answer(name, old=old, new=new))


@pytest.mark.parametrize(("name", "old", "new"), VARIANTS)
def test_another_right_answer_passes(name, old, new):
    assert find_mistake(answer(name, old=old, new=new)) is None


def test_a_large_result_is_told_by_its_first_wrong_entry():
    right = torch.zeros(5, 5)
    with pytest.raises(Mistake, match=r"^gives 7.0 for entry \[3, 1\] of a batch, but the right result is 0"):
        expect(
            right.index_put((torch.tensor([3, 4]), torch.tensor([1, 0])), torch.tensor(7.0)), right, "a batch"
        )


@pytest.mark.parametrize("name", sorted(set(CHECKS) - {"mirror_half"}))
def test_a_check_leaves_the_notebooks_random_numbers_alone(name):
    solution = answer(name)
    before = torch.get_rng_state()
    find_mistake(solution)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize("result", ["text", 0.123, torch.ones(7, 7, 7), [[1], [1, 2]], {"a": 1}])
def test_nonsense_gets_a_message_and_no_traceback(name, result):
    def nonsense(*arguments):
        return result

    nonsense.__name__ = name
    assert find_mistake(nonsense)


def test_an_error_is_shown_with_its_line():
    def severity(predicted, labels, cost):
        return cost[labels, predicted, 0]

    assert "raises IndexError at `return cost[labels, predicted, 0]`" in find_mistake(severity)


def test_changing_an_argument_is_a_mistake():
    def mirror_half(images):
        images[::2] = images[::2].flip(3)
        return images

    assert "changes a tensor" in find_mistake(mirror_half)


def test_a_renamed_function_is_told_the_right_name(capsys):
    def severty(): ...

    check(severty)
    said = capsys.readouterr().out
    assert said.startswith("Not yet: severty is not the name") and "The nearest is severity." in said


def test_a_result_in_place_of_the_function_is_told_so():
    assert "needs the function itself" in find_mistake(torch.tensor(4.0))


def written(name, body):
    """An answer with the solution's signature and this body. The solution is there as `solution`."""
    before, text = sources("solution")[name]
    namespace = {"solution": answer(name), "torch": torch}
    exec(f"{before}\n{text.splitlines()[0]}\n    {body}", namespace)
    return namespace[name]


@pytest.mark.parametrize(("name", "body", "advice"), RULED_OUT)
def test_a_right_result_fails_if_the_exercise_rules_out_the_way_to_it(name, body, advice):
    assert advice in find_mistake(written(name, body))
    assert sys.getprofile() is None


@pytest.mark.parametrize(("name", "body"), ALLOWED)
def test_the_rules_leave_other_ways_open(name, body):
    assert find_mistake(written(name, body)) is None


def test_exercises_are_numbered_in_order_and_each_has_a_solution():
    total = 0
    for number, chapter in enumerate(chapters(), 1):
        cells = [cell for cell in jupytext.read(chapter).cells if cell.cell_type == "markdown"]
        places = [place for place, cell in enumerate(cells) if "exercise" in tags(cell)]
        for count, place in enumerate(places, 1):
            assert EXERCISE.match(cells[place].source)[1] == f"{number}.{count}"
            assert SOLUTION.match(cells[place + 1].source) and "solution" in tags(cells[place + 1])
        total += len(places)
    stated = re.search(
        r"(\d+) exercises, of which (\d+)", (ROOT / "book" / "instructors.md").read_text("utf-8")
    )
    assert (int(stated[1]), int(stated[2])) == (total, len(CHECKS))
    assert total >= 20
