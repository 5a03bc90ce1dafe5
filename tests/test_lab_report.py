import warnings
from html import escape

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from photos import write_photos

import hproto
from hproto import figures, lab_report


@pytest.fixture
def plan(tmp_path):
    return hproto.Experiment(
        hproto.Settings.parse(write_photos(tmp_path, train=3, test=2) | {"shots": 3})
    ).plan


@pytest.fixture
def predictions(plan):
    """Both 007 are taken for red, one red for 007, and one teal, the most surely, for its sibling 007."""
    table = pd.DataFrame(
        {"true_class": [sample.name for sample in plan.held_out], "score": 0.5, "distance": 0}
    )
    table["class"] = table["true_class"]
    rows = table.groupby("true_class").groups
    table.loc[rows["007"], ["class", "distance"]] = "red", 4
    table.loc[rows["red"][0], ["class", "distance", "score"]] = "007", 4, 0.75
    table.loc[rows["<b>teal"][0], ["class", "distance", "score"]] = "007", 2, 0.99
    return table


def test_the_worst_mistakes_are_the_farthest_and_then_the_surest(plan, predictions):
    boxes = lab_report.worst_mistakes(plan, predictions).boxes
    assert [box.split('alt="An image of ')[1].split('"')[0] for box in boxes] == [
        "red",
        "007",
        "007",
        escape("<b>teal"),
    ]
    assert "4 edges off, score 0.75" in boxes[0] and "<b>teal" not in "".join(boxes)
    assert lab_report.worst_mistakes(plan, predictions.assign(distance=0)).boxes == ["There is no mistake."]


def test_confusions_and_accuracies_are_counted_by_hand(plan, predictions):
    (pairs,) = lab_report.confused_pairs(predictions).groups
    assert pairs == [["007", "red", "2", "1", "4"], ["<b>teal", "007", "1", "0", "2"]]
    (lines,) = lab_report.class_accuracies(plan, predictions).groups
    assert [(line[0].text, *line[1:4]) for line in lines] == [
        ("007", "0", "2", "3"),
        ("<b>teal", "50", "2", "3"),
        ("red", "50", "2", "3"),
        ("=amber", "100", "2", "3"),
    ]


@pytest.mark.parametrize(
    ("name", "ticks"), [("яблоко", ["a", "яблоко"]), ("りんご", ["1", "2"]), ("सेब", ["1", "2"])]
)
def test_a_matrix_numbers_the_classes_that_its_font_cannot_name(name, ticks):
    tree = hproto.Taxonomy([("a",), (name,)])
    with warnings.catch_warnings(action="error", category=UserWarning):
        axes = figures.class_matrix(tree.cost_matrix(), tree, None)
        axes.figure.canvas.draw()
    assert [label.get_text() for label in axes.get_yticklabels()] == ticks
    plt.close("all")
