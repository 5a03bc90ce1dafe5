"""The sentences that open a sweep's report, on made-up runs whose right verdicts are known."""

import pytest
from bs4 import BeautifulSoup
from made_up_results import row

from hproto.cli.sweep_report.opening import opening, sentences
from hproto.summaries import sections


def runs(shots=10, first_seed=0, **accuracies):
    """For each loss, a run for each accuracy, with the seeds counted up."""
    return [
        row(accuracy, loss=loss, shots=shots, seed=seed)
        for loss, values in accuracies.items()
        for seed, accuracy in enumerate(values, first_seed)
    ]


def said(rows):
    (section,) = sections(rows)
    return sentences(section)


def test_a_clear_lead_is_given_against_the_runner_up():
    assert said(runs(ce=(20, 22, 24), hxe=(30, 31, 32), soft=(1, 2, 4))) == [
        "The best row at 10 images per class is “HXE”, with 31.00% accuracy over 3 seeds, and its lead is "
        "clear: +9.00 points against “CE” (95% interval +6.52 to +11.48, 3 paired seeds)."
    ]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (runs(ce=(20, 22, 24), hxe=(21, 24, 27)), "its lead is not clear: +2.00 points against “CE”"),
        # It is clearly ahead of the runner-up, but not of the third.
        (
            runs(hxe=(30, 31, 32), soft=(29, 30.1, 31), ce=(10, 35, 20)),
            "not clear: +9.33 points against “CE”",
        ),
        # Its mean is higher only through a seed that the other lacks.
        (runs(hxe=(20, 21.1, 60), ce=(30, 31)), "it shares with another row: −9.95 points against “CE”"),
        (runs(ce=(75, 80), hxe=(80, 85)), "cannot be tested: each of 2 paired seeds gives +5.00 points"),
        (runs(ce=[20], hxe=[60]), "over one seed, but one paired seed cannot show whether its lead is clear"),
        (runs(ce=(20, 21)) + runs(hxe=(60, 61), first_seed=2), "it shares no draw of images with “CE”"),
        (
            runs(ce=(20, 22)),
            "The only row at 10 images per class is “CE”, with 21.00% accuracy over 2 seeds.",
        ),
        (runs(ce=(20, 22), hxe=(22, 20)), "No row leads at 10 images per class: “CE” and “HXE” are level"),
    ],
)
def test_no_other_lead_is_called_clear(rows, words):
    (sentence,) = said(rows)
    assert words in sentence and "and its lead is clear" not in sentence


CLEAR = {"ce": (20, 22, 24), "hxe": (30, 31, 32)}
CLOSE = {"ce": (21, 24, 27), "hxe": (20, 22, 24)}


@pytest.mark.parametrize(
    ("at_10", "at_30", "first"),
    [
        (CLEAR, CLEAR, "The best row is “HXE” at 10 and 30 images per class, and each lead is clear."),
        (CLOSE, CLOSE, "The best row is “CE” at 10 and 30 images per class, but no lead is clear."),
        (CLEAR, {"ce": [50]}, "The best row is “HXE” at 10 images per class, and its lead is clear."),
        ({"ce": [40]}, {"ce": [50]}, "No row leads another at any number of images per class."),
        (
            CLEAR,
            CLOSE,
            "The best row is “HXE” at 10 images per class and “CE” at 30 images per class, but the lead is "
            "clear only at 10 images per class.",
        ),
    ],
)
def test_several_sizes_get_one_sentence_and_then_one_each(at_10, at_30, first):
    whole, small, large = said(runs(10, **at_10) + runs(30, **at_30))
    assert whole == first and "at 10 images" in small and "at 30 images" in large


def test_each_table_has_its_own_sentence_and_users_names_stay_text():
    mine = row(99, None, {"images_id": "abc"}, dataset="<i>mine</i>", loss="ce", backbone="<u>net</u>")
    page = BeautifulSoup(opening(sections([*runs(**CLEAR), mine])), "html.parser")
    own, digits = (paragraph.text for paragraph in page("p"))
    assert own.startswith("<i>mine</i>") and "The only row" in own and not page(["i", "u"])
    assert digits.startswith(
        "digits, quick recipe, test images. The best row at 10 images per class is “HXE”"
    )
