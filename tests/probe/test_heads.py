import pytest
import torch
from made_up_features import sample, simplex
from sklearn.linear_model import LogisticRegression, Ridge

from hproto.probe.heads import Examples, logistic, means, ridge


def examples_of(counts, width):
    features, labels = sample(counts)
    return Examples(features[:, :width].double(), labels, torch.ones(len(labels)))


@pytest.mark.parametrize("width", [6, 100], ids=["more rows", "more columns"])
def test_ridge_is_scikit_learns_with_every_class_weighted_alike(width):
    examples, prototypes = examples_of([1, 2, 3, 6, 2, 2, 4, 2, 3, 2], width), simplex(10)
    x, labels = examples.features, examples.labels
    weights = 27 / 10 / labels.bincount()[labels].double()
    for solution in ridge(examples, [0.3, 10], prototypes):
        theirs = Ridge(solution.penalty).fit(x, prototypes[labels].double(), weights)
        outputs = torch.tensor(theirs.predict(x))
        landings = torch.stack([outputs[labels == label].mean(dim=0) for label in range(10)])
        torch.testing.assert_close(solution.weight, torch.tensor(theirs.coef_))
        torch.testing.assert_close(solution.scores(x), torch.cosine_similarity(outputs[:, None], landings, 2))


@pytest.mark.parametrize("counts", [[3, 5] * 5, [4, 9]])
def test_the_logistic_head_gives_the_probabilities_of_a_plain_fit(counts):
    examples = examples_of(counts, 20)
    for solution in logistic(examples, [1, 0.1], None):
        plain = LogisticRegression(C=1 / solution.penalty, class_weight="balanced", tol=1e-8, max_iter=5000)
        expected = plain.fit(examples.features, examples.labels).predict_proba(examples.features)
        found = solution.scores(examples.features).softmax(dim=1)
        torch.testing.assert_close(found, torch.tensor(expected), atol=3e-3, rtol=0)


def test_a_row_counts_towards_a_mean_by_its_share():
    features = torch.tensor([[1.0, 0], [0, 1], [0, 1]])
    (solution,) = means(Examples(features, torch.tensor([0, 0, 1]), torch.tensor([1, 0.75, 1])), [0], None)
    torch.testing.assert_close(solution.scores(features[:1]), torch.tensor([[0.8, 0]]))
