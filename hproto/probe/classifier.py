"""The probe's head as a scikit-learn classifier, for features from anywhere."""

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data
from torch.nn.functional import normalize

from hproto.decisions import CONFIDENCE, Verdict
from hproto.probe.fitting import Problem, fit_head
from hproto.probe.heads import HEADS, most_dimensions
from hproto.prototypes import learn_prototypes
from hproto.taxonomy import Taxonomy


class ProbeClassifier(ClassifierMixin, BaseEstimator):
    """Ridge regression from features to class prototypes, with calibrated probabilities.

    Only the direction of a row of features counts, as is usual for a network's embeddings.

    Args:
        taxonomy: The tree of the classes: a ``Taxonomy``, or anything that ``Taxonomy.load`` takes. It may
            have more classes than occur. Without one, the tree is flat.

    Attributes:
        classes_: The labels, in the order of the columns of ``predict_proba``.
        taxonomy_: Their tree, in that order.
    """

    def __init__(self, taxonomy: Any = None) -> None:
        self.taxonomy = taxonomy

    def _tree(self) -> Taxonomy:
        names = [str(name) for name in self.classes_]
        if self.taxonomy is None:
            return Taxonomy(tuple((name,) for name in names))
        whole = self.taxonomy if isinstance(self.taxonomy, Taxonomy) else Taxonomy.load(self.taxonomy)
        return whole.select(names)

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit to N × d features and N labels. Rows with one value in ``groups`` are left out together."""
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        check_consistent_length(rows, groups)
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class; give examples of at least two")
        self.taxonomy_ = self._tree()
        prototypes = learn_prototypes(
            self.taxonomy_.cost_matrix(), "frame", most_dimensions(len(self.classes_))
        )
        occasions = None if groups is None else torch.tensor(np.unique(groups, return_inverse=True)[1])
        features = normalize(torch.tensor(np.ascontiguousarray(rows)))
        problem = Problem(features, features, torch.tensor(numbers), prototypes, occasions)
        self.head_ = fit_head(problem, HEADS["ridge"]).head
        return self

    def _verdict(self, X: ArrayLike) -> Verdict:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        features = normalize(torch.tensor(np.ascontiguousarray(rows)))
        return self.head_(features, features)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The N × K calibrated probabilities."""
        return self._verdict(X).probabilities.numpy()

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest label of each row."""
        numbers = self.predict_proba(X).argmax(axis=1)
        return self.classes_[numbers]

    def hedged_answers(self, X: ArrayLike, confidence: float = CONFIDENCE) -> list[tuple[str, ...]]:
        """For each row, the path to the deepest class or group that reaches the confidence.

        It is empty if none does, or if the row is unfamiliar. A row of a probably new class gets no class.
        """
        return self._verdict(X).hedges(self.taxonomy_).answers(confidence)
