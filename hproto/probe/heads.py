"""Linear heads on features of unit length. Each is solved for, at any number of penalties."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import linear, normalize

MOST_DIMENSIONS = 1024
STRETCH = 10  # Unit features are small beside the bias, which would slow the search for a logistic head.


@dataclass(frozen=True)
class Examples:
    """What a head learns from. Every class occurs.

    Attributes:
        features: N × d unit rows.
        labels: N class numbers.
        shares: How far each row counts as its class: 1, or less for a guess.
    """

    features: Tensor
    labels: Tensor
    shares: Tensor

    def weights(self) -> Tensor:
        """A weight for each row, with a mean of 1, under which every class counts the same."""
        totals = self.labels.bincount(self.shares.double())
        return len(self.labels) / len(totals) * self.shares / totals[self.labels]

    def class_means(self) -> Tensor:
        """K × d, in float64."""
        totals = self.labels.bincount(self.shares.double())
        sums = totals.new_zeros(len(totals), self.features.shape[1])
        return (
            sums.index_add_(0, self.labels, self.shares[:, None].double() * self.features) / totals[:, None]
        )


def most_dimensions(classes: int) -> int:
    """The dimension of a probe's prototypes: all that they can use, up to more than features can fill."""
    return min(max(2, classes - 1), MOST_DIMENSIONS)


def head_scores(features: Tensor, weight: Tensor, bias: Tensor, landings: Tensor | None) -> Tensor:
    """N × K scores: the head's outputs or, if it has landings, the outputs' cosines to those."""
    outputs = linear(features, weight, bias)
    return outputs if landings is None else normalize(outputs) @ normalize(landings).T


@dataclass(frozen=True)
class Solution:
    """A head at one penalty: an n × d ``weight``, a ``bias`` and, for ridge, K × n ``landings``."""

    penalty: float
    weight: Tensor
    bias: Tensor
    landings: Tensor | None = None

    def scores(self, features: Tensor) -> Tensor:
        """N × K scores, at the precision of the features."""
        landings = None if self.landings is None else self.landings.to(features)
        return head_scores(features, self.weight.to(features), self.bias.to(features), landings)


def ridge(examples: Examples, penalties: Sequence[float], prototypes: Tensor | None) -> Iterator[Solution]:
    """Ridge regression from the features to each class's prototype.

    Let X hold the centred features and Y their centred prototypes, with each row multiplied by the root of
    its weight. The coefficients B minimise |XB − Y|² + λ|B|². Setting the gradient to zero gives

        B = (XᵀX + λI)⁻¹ XᵀY = Xᵀ (XXᵀ + λI)⁻¹ Y.

    With the eigendecomposition XᵀX = V D Vᵀ, the first form is V (D + λI)⁻¹ VᵀXᵀY, so one decomposition
    serves every λ. With fewer rows than columns, XXᵀ = U D Uᵀ is the smaller, and the second form is
    XᵀU (D + λI)⁻¹ UᵀY. Each λ is a penalty times the features' total variance.

    The penalty keeps the outputs from reaching the prototypes, most of all where classes look alike. So a
    photo is compared with each class's landing, which is the mean output of that class's rows.
    """
    assert prototypes is not None
    # Two opposite prototypes would put all outputs on a line, where every cosine is 1 or −1.
    targets = (torch.eye(*prototypes.shape) if len(prototypes) == 2 else prototypes).double()
    class_means = examples.class_means()
    x_mean = class_means.mean(dim=0)
    y_mean = targets.mean(dim=0)
    roots = examples.weights().sqrt()[:, None]
    x = (examples.features - x_mean).mul_(roots)
    y = (targets - y_mean)[examples.labels].mul_(roots)
    if len(x) >= x.shape[1]:
        eigenvalues, v = torch.linalg.eigh(x.T @ x)
        left, right = v, v.T @ (x.T @ y)
    else:
        eigenvalues, u = torch.linalg.eigh(x @ x.T)
        left, right = x.T @ u, u.T @ y
    variance = max(float(eigenvalues.sum()) / len(x), 1e-12)
    for penalty in penalties:
        b = left @ (right / (eigenvalues.clamp_min(0) + penalty * variance)[:, None])
        intercept = y_mean - x_mean @ b
        yield Solution(penalty * variance, b.T, intercept, class_means @ b + intercept)


def logistic(examples: Examples, penalties: Sequence[float], prototypes: Tensor | None) -> Iterator[Solution]:
    """Logistic regression, the usual head. Each penalty is 1 / C in scikit-learn's terms."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    mean = examples.features.double().mean(dim=0)
    stretched = (STRETCH * (examples.features - mean)).float()
    regression = LogisticRegression(max_iter=200, warm_start=True)
    for penalty in penalties:
        regression.set_params(C=1 / penalty / STRETCH**2)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            regression.fit(stretched.numpy(), examples.labels.numpy(), examples.weights().numpy())
        weight = STRETCH * torch.tensor(regression.coef_).double()
        bias = torch.tensor(regression.intercept_) - weight @ mean
        if len(weight) == 1:  # For two classes, scikit-learn gives the difference of their logits.
            weight = torch.cat([-weight, weight]) / 2
            bias = torch.cat([-bias, bias]) / 2
        yield Solution(penalty, weight, bias)


def means(examples: Examples, penalties: Sequence[float], prototypes: Tensor | None) -> Iterator[Solution]:
    """The nearest class mean, by cosine. It has no penalty."""
    directions = normalize(examples.class_means())
    yield Solution(0.0, directions, directions.new_zeros(len(directions)))


@dataclass(frozen=True)
class HeadEntry:
    """A kind of head.

    Attributes:
        solve: From the examples, some penalties and the prototypes to a solution for each penalty.
        penalties: Those to choose from.
        usual_penalty: The one to take where no photo can be left out.
        folds: Into how many parts the photos are divided, to be left out in turn.
    """

    solve: Callable[[Examples, Sequence[float], Tensor | None], Iterator[Solution]]
    penalties: tuple[float, ...]
    usual_penalty: float
    folds: int = 10


HEADS = {
    # Photos from one occasion make smaller penalties look good, but those did worse on validation photos.
    "ridge": HeadEntry(ridge, (30.0, 10.0, 3.0, 1.8, 1.0, 0.55, 0.3), 1.0),
    "logistic": HeadEntry(logistic, (1.0, 0.3, 0.1, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4), 1e-2, folds=5),
    "means": HeadEntry(means, (0.0,), 0.0),
}
