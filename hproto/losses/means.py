"""The nearest class mean by cosine: the simplest baseline for the probe."""

from torch.nn.functional import normalize

from hproto.losses.base import LossEntry
from hproto.losses.fitted import Problem, ScaledLogits, Solution, Solutions


def solve(problem: Problem) -> Solutions:
    """Yield the one head, whose rows are the directions of the class means."""
    features, labels, sums = problem.features, problem.labels, problem.class_sums
    queries, truth = features[problem.left_out[:, 0]], labels[problem.left_out[:, 0]]
    remaining = sums[truth] - (features[problem.left_out] * problem.counted[:, :, None]).sum(dim=1)
    to_own_class = (queries * normalize(remaining)).sum(dim=1, keepdim=True)
    left_out = (queries @ normalize(sums).T).scatter(1, truth[:, None], to_own_class)
    yield Solution(0.0, normalize(sums), sums.new_zeros(len(sums)), left_out)


ENTRY = LossEntry("nearest mean", ScaledLogits, "linear", "logits", solve=solve)
