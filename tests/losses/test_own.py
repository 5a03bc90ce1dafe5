"""A user's own loss, and what makes two of them different runs."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import hproto
from hproto._support.code import code_digest
from hproto.results import add_rows, folder_rows, read_rows
from hproto.summaries import sections

MINE = """\
import torch
import hproto
from helpers import square

WEIGHTS = torch.ones(2000)
KINDS = {"a", "b", "c"}

def pull(embeddings, labels, prototypes, weight=1):
    return weight * WEIGHTS.mean() * square(hproto.hps_loss(embeddings, labels, prototypes)) * len(KINDS)
"""


def run(**given):
    return hproto.run(**{"epochs": 1, "shots": 2, "hierarchy": "frame", "progress": None} | given)


def weighted(embeddings, labels, prototypes, beta=1.0):
    return beta * hproto.hps_loss(embeddings, labels, prototypes)


def make_loss(beta):
    def scaled(embeddings, labels, prototypes):
        return beta * hproto.hps_loss(embeddings, labels, prototypes)

    return scaled


class Weighted(torch.nn.Module):
    def __init__(self, beta):
        super().__init__()
        self.beta, self.unused = beta, torch.nn.Parameter(torch.ones(1))

    def forward(self, *tensors):
        return self.beta * hproto.hps_loss(*tensors)


def table_cells():
    add_rows(Path(), folder_rows(Path()))
    (section,) = sections(read_rows(Path()))
    return {method.label: len(cells[2]) for method, cells in section.runs.items()}


@pytest.fixture
def mine(monkeypatch):
    Path("mine.py").write_text(MINE)
    Path("helpers.py").write_text("def square(value):\n    return value**2\n")
    yield Path("mine.py")
    sys.modules.pop("helpers", None)


def loss_id():
    return hproto.Experiment(hproto.Settings.parse({"loss": "mine:pull"})).plan.run.loss_id


def test_it_trains_like_the_built_in_one():
    own = run(loss=weighted)
    assert own["settings"]["loss"] == "custom:weighted" and own["metrics"] == run(loss="hps")["metrics"]
    with pytest.raises(ValueError, match="pass the function"):
        run(loss="custom:weighted")


@pytest.mark.parametrize(
    ("make", "name"),
    [(make_loss, "scaled"), (lambda beta: partial(weighted, beta=beta), "weighted"), (Weighted, "Weighted")],
)
def test_other_options_make_another_run_and_another_row(make, name):
    records = [run(loss=make(beta), seed=seed) for beta, seed in ((1.0, 0), (1.0, 1), (2.0, 0))]
    assert len(list(Path("runs").iterdir())) == len({record["run_id"] for record in records}) == 3
    assert table_cells() == {f"custom:{name}, frame, beta=1.0": 2, f"custom:{name}, frame, beta=2.0": 1}
    assert hproto.load_model(next(Path("runs").iterdir())).prototypes.shape == (10, 64)


def test_other_code_under_one_name_gets_a_row_of_its_own():
    ids = [
        run(loss=lambda *tensors: hproto.hps_loss(*tensors))["loss_id"],
        run(loss=lambda *tensors: hproto.contrastive_loss(*tensors))["loss_id"],
    ]
    assert table_cells() == {f"custom:<lambda>, frame, version {version[:8]}": 1 for version in ids}


@pytest.mark.parametrize(
    "hold", [lambda x: [x], lambda x: {"a": x}, lambda x: SimpleNamespace(a=x), lambda x: torch.eye(999) * x]
)
def test_a_value_in_a_closure_counts_however_it_is_held(hold):
    assert (
        code_digest(make_loss(hold(1))) == code_digest(make_loss(hold(1))) != code_digest(make_loss(hold(2)))
    )


def test_code_typed_into_a_notebook_counts_with_the_globals_that_it_uses():
    def typed(code):
        exec(code, variables := {"__name__": "__main__"})
        return code_digest(variables["f"])

    code = "BETA, other = 1, 5\ndef g(x): return f(x) * BETA\ndef f(x): return [g(y) + 1 for y in x]"
    assert typed(code) == typed("\n\n" + code.replace("5", "6"))
    assert len({typed(code), typed(code.replace("= 1", "= 2")), typed(code.replace("+", "-"))}) == 3


def test_a_named_loss_is_known_by_its_code_in_every_process(mine):
    first = loss_id()
    program = "import hproto.losses.own as own; print(own.own_function('mine:pull', {}).loss_id)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == first
    mine.write_text(MINE.replace("def pull", "# A comment.\ndef pull").replace("weight=1", "weight = 1"))
    assert loss_id() == first
    mine.write_text(MINE.replace("ones(2000)", "ones(2001)"))
    assert loss_id() != first
    mine.write_text(MINE)
    del sys.modules["helpers"]
    Path("helpers.py").write_text("def square(value):\n    return value**3 + 0\n")
    assert loss_id() != first


def test_a_stored_run_predicts_and_is_tabled_without_importing_the_loss(mine):
    run(loss="mine:pull", loss_options="weight=2")
    mine.write_text("raise SystemExit('imported')")
    assert hproto.load_model(next(Path("runs").iterdir())).prototypes is not None
    assert table_cells() == {"mine:pull, frame, weight=2": 1}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"loss": "absent:pull"}, "There is no file absent.py"),
        ({"loss": "mine:push"}, "no attribute 'push'"),
        ({"loss": "mine:WEIGHTS"}, "not a function"),
        ({"loss": "mine:pull", "loss_options": "wieght=2"}, "unexpected keyword argument 'wieght'"),
        ({"loss_options": "weight=2"}, "name it as"),
    ],
)
def test_a_loss_that_cannot_be_called_is_refused_before_training(given, cause, mine):
    with pytest.raises(ValueError, match=cause):
        run(**given)
