"""The result chapters. Building the book runs them whole; here we check what they refuse and count."""

from dataclasses import replace

import jupytext
import matplotlib.pyplot as plt
import pytest

from hproto import studies
from hproto._support.bundled import notebook_source


@pytest.fixture
def chapter(monkeypatch):
    """Runs a chapter on the stored studies, with ``change`` applied to each run, and gives its variables."""
    stored = studies.load_studies()

    def run(name, change=dict):
        changed = {name: replace(study, rows=list(map(change, study.rows))) for name, study in stored.items()}
        monkeypatch.setattr(studies, "load_studies", lambda: changed)
        monkeypatch.setattr(plt, "show", lambda: plt.close("all"))
        variables = {}
        with plt.rc_context():
            for cell in jupytext.read(notebook_source(name)).cells:
                if cell.cell_type == "code":
                    exec(cell.source, variables)
        return variables

    return run


def test_the_papers_tables_are_tallied_as_by_reading_them(chapter):
    claims = chapter("claims")
    tallies = ["40 of 40", "27 of 40", "20 of 20", "8 of 10", "10 of 10", "9 of 10", "10 of 10"]
    assert [line[1] for line in claims["lines"]] == tallies
    assert sum(claims["pruning"].papers_wins) == 24


@pytest.mark.parametrize(
    ("name", "moved", "points"),
    [
        ("results", {"recipe": "paper"}, 3),
        ("claims", {"loss": "hbl", "hierarchy": "full"}, 8),
        ("open_question", {"gamma": "1/K", "hierarchy": "full"}, -3),
        ("open_question", {"epochs": 160, "hierarchy": "weak"}, 4),
        ("open_question", {"epochs": 160, "hierarchy": "uniform"}, 2),
        ("beyond", {"epochs": 160, "hierarchy": "frame"}, 2),
        ("beyond", {"loss": "hxe"}, 2),
        ("beyond", {"recipe": "strong", "hierarchy": "uniform"}, 3),
        ("beyond", {"dataset": "plankton", "hierarchy": "frame"}, 2),
        ("reproducing", {"precision": "bfloat16"}, 3),
    ],
)
def test_a_chapter_stops_where_new_runs_would_overturn_its_conclusion(chapter, name, moved, points):
    def change(run):
        return run | {"accuracy": run["accuracy"] + points} if moved.items() <= run.items() else run

    with pytest.raises(AssertionError):
        chapter(name, change)
