import numpy as np
import pandas as pd
import pytest
from made_up_features import sample
from sklearn.utils.estimator_checks import parametrize_with_checks

import hproto

TABLE = pd.DataFrame({"group": ["pet", "pet", "wild", "wild"], "class": ["dog", "cat", "fox", "elk"]})


@parametrize_with_checks([hproto.ProbeClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_takes_a_table_as_its_tree_and_hedges_between_two_classes_of_a_group():
    features, labels = (part.numpy() for part in sample([30] * 3, spread=1))
    names = np.array(["dog", "cat", "fox"])[labels]
    names[:60] = ["dog", "cat"] * 30  # The features cannot tell these two apart.
    classifier = hproto.ProbeClassifier(TABLE).fit(features, names)
    assert classifier.classes_.tolist() == classifier.taxonomy_.classes == ["cat", "dog", "fox"]
    answers = hproto.hedged_answers(classifier.predict_proba(features), classifier.taxonomy_, 0.85)
    assert set(answers[:60]) == {("pet",)} and {answer[0] for answer in answers[60:]} == {"wild"}


def test_rows_of_one_group_do_not_vouch_for_each_other():
    features, labels = (part.numpy() for part in sample([40] * 2, spread=1))
    alone = hproto.ProbeClassifier().fit(features, labels).predict_proba(features)
    grouped = hproto.ProbeClassifier().fit(features, labels, np.arange(80) // 20).predict_proba(features)
    assert alone.max() > 0.95 and grouped.max() <= 5 / 6


def test_a_label_that_the_tree_lacks_is_named():
    with pytest.raises(ValueError, match="no class 'dgo'; the nearest is 'dog'"):
        hproto.ProbeClassifier(TABLE).fit(np.eye(2), ["dgo", "cat"])
