"""Runs in turn from one thread. None may depend on its neighbours."""

from collections import deque
from contextlib import closing
from itertools import count
from types import SimpleNamespace

import pytest
import torch

import hproto
from hproto.sweep import streams as module
from hproto.sweep.streams import EPOCHS_TO_SETTLE, Streams
from hproto.training import loop

SMALL = {"shots": 2, "batch_size": 8, "hierarchy": "frame"}
LONG_EPOCHS = {"epochs": 2, "recipe": "strong", "shots": 16, "batch_size": 4}  # Two turns, with dropout.
UNLIKE = [
    {"epochs": 3},
    {"epochs": 2, "loss": "hbl", "seed": 1},
    {"epochs": 2, "recipe": "strong", "image_size": 16},
    {"epochs": 1, "recipe": "ensemble", "loss": "ce"},
    {"epochs": 1, "recipe": "mixed", "loss": "ce"},
    LONG_EPOCHS,
]
PAPER = [{"recipe": "paper", "loss": loss, "epochs": 12} for loss in ("chps", "hps", "hbl", "ce")]
PAPER += [{"recipe": "paper", "seed": seed, "epochs": 10 * seed} for seed in (1, 2, 3)]
EVERY_RECIPE = [{"recipe": name, "epochs": 8} for name in ("quick", "strong", "ensemble", "mixed", "paper")]
EVERY_RECIPE.append(LONG_EPOCHS | {"epochs": 8})


def experiment(given, **more):
    return hproto.Experiment(hproto.Settings.parse(SMALL | given | more))


def side_by_side(runs, most):
    """Train these experiments ahead, and return the most that shared the device, and their images."""
    streams, waiting, widest, images = Streams(runs[0].device, most), deque(runs), 0, 0
    while waiting or streams:
        if waiting and streams.has_room():
            streams.start(waiting.popleft().learner)
        else:
            widest, images = max(widest, len(streams)), images + streams.turn()
    return widest, images


def finish(run, trained):
    run.train(None, on_epoch=trained.append)
    return run.finish({})


@pytest.mark.parametrize(
    ("device", "grid"),
    [
        ("cpu", UNLIKE),
        pytest.param("cuda", PAPER, marks=pytest.mark.cuda),
        pytest.param("cuda", EVERY_RECIPE, marks=pytest.mark.cuda),
    ],
)
def test_runs_side_by_side_get_the_weights_of_eager_runs_alone(device, grid):
    runs = [experiment(given, device=device) for given in grid]
    assert side_by_side(runs, most=3) == (
        3,
        sum(len(run.plan.drawn) * run.plan.recipe.passes for run in runs),
    )
    for given in grid:
        ahead = finish(experiment(given, device=device), trained_again := [])
        alone = finish(experiment(given, device=device, cuda_graph=False, out="alone"), [])
        assert not trained_again and ahead["weights_id"] == alone["weights_id"], given
        assert ahead["trained"].endswith(f"{'replayed' if device == 'cuda' else 'eager'}, side by side")
        assert (alone["trained"], alone["notes"]) == ("eager", ahead["notes"])


def test_a_long_epoch_is_queued_in_turns_of_32_steps():
    assert list(experiment(LONG_EPOCHS, device="cpu").learner.ahead()) == [32 * 4, 8 * 4] * 2


# At 15 per class an epoch takes two turns, so a round has 10 images of one run and 75 of the other.
@pytest.mark.parametrize(("larger", "expected"), [(3, [0.25, 0.75]), (15, [10 / 85, 75 / 85])])
def test_runs_divide_the_wall_time_by_their_work(monkeypatch, larger, expected):
    streams, shares = Streams(torch.device("cpu"), 2), []
    for shots in (1, larger):
        given = {"shots": shots, "epochs": 2, "batch_size": 4, "loss": "ce", "device": "cpu"}
        learner = hproto.Experiment(hproto.Settings.parse(given)).learner
        monkeypatch.setattr(learner, "ahead", lambda share: shares.append(share))
        streams.start(learner)
    assert [1 / share() for share in shares] == pytest.approx(expected)


def test_the_runs_seconds_add_up_to_no_more_than_the_wall_time(monkeypatch):
    ticks = count()
    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=lambda: next(ticks)))
    runs = [experiment({"epochs": 6, "seed": seed}, device="cpu") for seed in range(3)]
    side_by_side(runs, most=3)
    wall = next(ticks)
    assert 0.5 * wall < sum(entry["seconds"] for run in runs for entry in run.history) <= wall


def test_a_run_that_raises_leaves_its_stream_to_the_next():
    def diverging(share):
        yield 5
        raise FloatingPointError

    streams = Streams(torch.device("cpu"), 1)
    streams.start(SimpleNamespace(ahead=diverging))
    assert streams.turn() == 5 and not streams.has_room()
    with pytest.raises(FloatingPointError):
        streams.turn()
    assert not streams and streams.has_room()


class MadeUpCard:
    """Stands in for torch.cuda, and notes what is asked of it. Each run takes a gigabyte."""

    def __init__(self, gigabytes):
        self.total, self.taken, self.current, self.calls = gigabytes, 0, None, []

    def Stream(self, device):
        return SimpleNamespace(synchronize=lambda: self.calls.append("synchronize"))

    def stream(self, stream):
        self.current = stream
        return closing(SimpleNamespace(close=lambda: setattr(self, "current", None)))

    def memory_reserved(self, device):
        return self.taken

    def mem_get_info(self, device):
        return self.total - self.taken, self.total

    def empty_cache(self):
        self.calls.append("empty_cache")

    def run(self, epochs, used, steps=1):
        def ahead(share):
            self.taken += 1
            own = self.current
            assert own is not None and own not in used
            used.append(own)
            for _ in range(epochs):
                yield 1
                assert self.current is own
            used.remove(own)
            self.taken -= 1
            self.calls.append("graphs gone")

        plan = SimpleNamespace(drawn=range(4 * steps), recipe=SimpleNamespace(batch_size=4))
        return SimpleNamespace(device=torch.device("cuda"), learner=SimpleNamespace(ahead=ahead, plan=plan))


@pytest.mark.parametrize(("steps", "turns_in_an_epoch"), [(32, 1), (33, 2), (94, 3)])
def test_no_run_joins_until_the_last_has_trained_some_whole_epochs(steps, turns_in_an_epoch, monkeypatch):
    card = MadeUpCard(80)
    monkeypatch.setattr(module, "torch", SimpleNamespace(cuda=card))
    streams = Streams(torch.device("cuda"), 2)
    streams.start(card.run(100, [], steps).learner)
    for _ in range(EPOCHS_TO_SETTLE * turns_in_an_epoch):
        assert not streams.has_room()
        streams.turn()
    assert streams.has_room()


@pytest.mark.parametrize(("gigabytes", "widest"), [(80, 8), (11, 3), (2, 1)])
def test_as_many_start_as_fit_in_memory_and_each_has_a_stream_to_itself(gigabytes, widest, monkeypatch):
    card, used, epochs = MadeUpCard(gigabytes), [], 20 * EPOCHS_TO_SETTLE
    monkeypatch.setattr(module, "torch", SimpleNamespace(cuda=card))
    monkeypatch.setattr(module, "gc", SimpleNamespace(collect=lambda: card.calls.append("collect")))
    assert side_by_side([card.run(epochs, used) for _ in range(10)], most=8) == (widest, 10 * epochs)
    assert card.calls == ["graphs gone", "synchronize", "collect", "empty_cache"] * 10
