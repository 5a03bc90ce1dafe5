import json
from pathlib import Path

import psutil
import pytest
import torch
from gpus import wrong_gradients

from benchmarks.pictures import made_up_cifar
from hproto.losses import LOSSES
from hproto.losses.ce import CrossEntropy
from hproto.recipes import PROBE_HEADS, RECIPES
from tools import against_cpu, gpu_check

pytest_plugins = ["gpus"]


def report():
    return json.loads(Path("gpu-check.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("gpus", "cause"), [({}, "no GPU"), ({"mps": wrong_gradients}, "gradient of the scale")]
)
def test_without_a_working_gpu_it_says_so_and_fails(gpus, cause, fake_gpus, capsys):
    fake_gpus(gpus)
    assert gpu_check.main([]) == 1
    assert cause in capsys.readouterr().err
    assert report()["outcome"] == "no GPU" and cause in report()["notes"][0]


def test_a_part_that_crashes_is_reported_and_the_others_still_run(monkeypatch):
    parts = {"first": ["-c", "import os; print('so far'); os._exit(3)"], "second": ["-c", "print('well')"]}
    monkeypatch.setattr(gpu_check, "parts", lambda device: parts)
    assert gpu_check.main(["--device", "cpu"]) == 1
    seen = [(part["outcome"], part["status"], part["output"]) for part in report()["parts"].values()]
    assert seen == [("failed", 3, ["so far"]), ("passed", 0, ["well"])] and report()["outcome"] == "failed"
    del parts["first"]
    assert gpu_check.main(["--device", "cpu"]) == 0 and report()["outcome"] == "rehearsed without a GPU"


def test_a_part_that_hangs_is_stopped():
    before = set(psutil.Process().children())
    assert gpu_check.run_part(["-c", "import time; time.sleep(600)"], 0)["outcome"] == "out of time"
    assert set(psutil.Process().children()) <= before


def test_every_loss_and_recipe_is_compared():
    cases = list(against_cpu.cases())
    assert {case["loss"] for case in cases} == {*LOSSES, *PROBE_HEADS}
    assert {case["recipe"] for case in cases} == set(RECIPES)


@pytest.mark.parametrize(("factor", "agrees"), [(1, True), (2, False)])
def test_a_right_loss_with_a_wrong_gradient_is_noticed(factor, agrees, monkeypatch, tmp_path):
    right, steps = CrossEntropy.forward, []

    def forward(self, outputs, labels):
        steps.append(loss := right(self, outputs, labels))
        on_the_device = len(steps) > against_cpu.STEPS
        return torch.lerp(loss.detach(), loss, float(factor)) if on_the_device else loss

    monkeypatch.setattr(CrossEntropy, "forward", forward)
    case = made_up_cifar(tmp_path, 4, 2) | {"loss": "ce", "image_size": 8}
    verdict, text = next(against_cpu.compare(case, "cpu"))
    assert verdict == agrees and f"first loss 0.0e+00, first gradient {factor - 1:.1e}" in text
