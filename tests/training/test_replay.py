"""Replaying the step. On a CPU, a stand-in for CUDA's graphs records operations and runs them again."""

from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import hproto
from hproto.losses import LOSSES
from hproto.training.loop import Trainer
from hproto.training.replay import Replayer

RUNS = [{"loss": loss} for loss in LOSSES] + [{"recipe": "mixed", "loss": loss} for loss in LOSSES]
RUNS += [{"recipe": "strong"}, {"recipe": "mixed-ensemble"}]
RUNS += [{"recipe": "paper", "loss": loss} for loss in ("chps", "hps", "hbl")]


class Tape(TorchDispatchMode):
    """Like a CUDA graph, it skips all Python, freezes plain numbers, and always uses the same memory."""

    def capture_begin(self, **_):
        self.operations, self.originals = [], []
        self.__enter__()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func in (torch.ops.aten._local_scalar_dense.default, torch.ops.aten.nonzero.default):
            raise RuntimeError("operation not permitted when stream is capturing")
        if func.namespace == "profiler":
            return func(*args, **(kwargs or {}))
        touched = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if func._schema.is_mutable or "batch_norm" in func.__name__:
            self.originals += [(values, values.clone()) for values in touched if 0 not in values.stride()]
        result = func(*args, **(kwargs or {}))
        if not func.is_view:
            self.operations.append((func, args, kwargs or {}, result))
        return result

    def capture_end(self):
        self.__exit__(None, None, None)
        for values, before in reversed(self.originals):  # Capturing takes no step.
            values.data.copy_(before)

    @torch.no_grad()
    def replay(self):
        for func, args, kwargs, result in self.operations:
            again = func(*tree_map_only(torch.Tensor, torch.Tensor.detach, args), **kwargs)
            for place, values in zip(tree_leaves(result), tree_leaves(again), strict=True):
                if isinstance(place, torch.Tensor):
                    place.data.copy_(values)


@pytest.fixture
def on_tape(monkeypatch):
    """Rates become tensors where they would on CUDA, and the graphs are tapes."""
    real = Trainer._rate_factors

    def rates(trainer, epoch):
        factors = real(trainer, epoch)
        return factors if trainer.recipe.milestones else torch.tensor(factors).unbind()

    monkeypatch.setattr(Trainer, "_rate_factors", rates)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Tape)


def learner_for(given, **more):
    defaults = {"hierarchy": "frame", "shots": 2, "batch_size": 8, "epochs": 3, "precision": "float32"}
    return hproto.Experiment(hproto.Settings.parse(defaults | given | more)).learner


def trained(given, replayed, notes=None):
    learner = learner_for(given, device="cpu", image_size=8)
    narrow = replace(learner.plan.recipe, network="small", widths=(8, 8, 8))
    learner.plan = replace(learner.plan, recipe=narrow)
    trainer = learner.trainer()
    if replayed:
        trainer.replayer = Replayer(trainer.step, notes.append, trainer.outside_state)
    with learner.plan.running():
        history = [one for one in trainer.turns(lambda *_: {}) if isinstance(one, dict)]
    return history, learner.model.state_dict()


@pytest.mark.parametrize(
    "given", RUNS[:-4] + [{"recipe": "paper", "loss": "hbl", "epochs": 8, "shots": 1}], ids=str
)
def test_a_recorded_step_gives_the_eager_weights(given, on_tape):
    (_, eager), (history, replayed) = trained(given, False), trained(given, True, notes := [])
    assert notes == [] and history[-1]["trained"] == "replayed"
    torch.testing.assert_close(replayed, eager, rtol=0, atol=0)


def test_a_rate_in_a_tensor_trains_as_a_plain_number_does(request):
    _, plain = trained({"epochs": 1}, False)
    request.getfixturevalue("on_tape")
    torch.testing.assert_close(trained({"epochs": 1}, False)[1], plain, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("body", "cause"),
    [("float(loss.detach())", "not permitted"), ("CALLS.append(1)", "keeps state outside a module")],
)
def test_a_step_that_cannot_be_replayed_trains_eagerly_and_says_so(body, cause, on_tape, tmp_path):
    code = f"def f(*tensors):\n loss = hproto.hps_loss(*tensors)\n {body}\n return loss"
    (tmp_path / "mine.py").write_text(f"import hproto\nCALLS = []\n{code}")
    given = {"loss": f"{tmp_path}/mine.py:f"}
    (_, eager), (history, weights) = trained(given, False), trained(given, True, notes := [])
    assert len(notes) == 1 and "trains eagerly" in notes[0] and cause in notes[0]
    assert "trained" not in history[-1]
    torch.testing.assert_close(weights, eager, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("given", "replays"),
    [
        ({}, True),
        ({"cuda_graph": False}, False),
        ({"loss": "hproto:hps_loss"}, False),
        ({"loss": "hproto:hps_loss", "cuda_graph": True}, True),
        ({"network": "torch.nn:Flatten"}, False),
    ],
)
def test_cuda_replays_by_default_all_but_a_users_code(given, replays):
    learner = learner_for(given | {"cuda_graph": None}, device="cpu")
    run = learner.plan.run.changed(cuda_graph=given.get("cuda_graph"))
    learner.plan, learner.device = replace(learner.plan, run=run), torch.device("cuda")
    assert learner._replays(learner.built.loss) is replays


def on_cuda(given, stop=False, **more):
    run = hproto.Experiment(
        hproto.Settings.parse(
            {"hierarchy": "frame", "epochs": 8, "batch_size": 16, "device": "cuda"} | given | more
        )
    )
    if stop:
        return next(run.learner.learn(None))
    run.train(None)
    return run.finish({})


@pytest.mark.cuda
@pytest.mark.parametrize("given", RUNS, ids=str)
def test_a_cuda_graph_gives_the_eager_weights_through_schedule_and_resume(given):
    eager, replayed = on_cuda(given, cuda_graph=False), on_cuda(given)
    on_cuda(given, stop=True, out="resumed")
    resumed = on_cuda(given, out="resumed")
    assert (eager["cuda_graph"], replayed["cuda_graph"], replayed["notes"]) == (False, True, eager["notes"])
    assert replayed["weights_id"] == resumed["weights_id"] == eager["weights_id"]


@pytest.mark.cuda
def test_a_loss_that_waits_for_the_gpu_trains_eagerly_on_request_of_a_graph(tmp_path):
    code = "import hproto\ndef f(*tensors):\n loss = hproto.hps_loss(*tensors)\n loss.item()\n return loss"
    (tmp_path / "mine.py").write_text(code)
    given = {"loss": f"{tmp_path}/mine.py:f"}
    with pytest.warns(UserWarning, match="trains eagerly: it reads a value back"):
        record = on_cuda(given, cuda_graph=True)
    assert (record["weights_id"], record["trained"]) == (on_cuda(given)["weights_id"], "eager")


@pytest.mark.cuda
@pytest.mark.parametrize("cuda_graph", [False, True], ids=["eager", "replayed"])
@pytest.mark.parametrize("recipe", ["quick", "paper", "mixed"])
def test_an_epoch_never_waits_for_the_gpu(recipe, cuda_graph):
    trainer = learner_for({"recipe": recipe}, device="cuda", cuda_graph=cuda_graph, epochs=50).trainer()
    for epoch in range(3):  # Capturing may wait.
        trainer.run_epoch(epoch)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss, _, _ = trainer.run_epoch(3)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()
