"""Shots of one scene stay on one side of a split, and other folders keep the split that they had."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import fill, save, write_bursts
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

import hproto
from hproto.images import assembly
from hproto.images.datasets import load_dataset
from hproto.images.splits import draw, validation_images


def scene_of(sample, shots=4):
    return f"{sample.name} {int(Path(sample.source).stem) // shots}"


def agreement(samples, shots=4):
    found = [sample.occasion or sample.picture for sample in samples]
    return adjusted_rand_score([scene_of(sample, shots) for sample in samples], found)


def without_bursts(monkeypatch, folder, **options):
    with monkeypatch.context() as patch:
        patch.setattr(assembly, "find_bursts", lambda *_: [])
        return load_dataset(folder, **options)


@pytest.mark.parametrize(("scenes", "shots"), [(5, 4), (2, 15), (25, 3)])
def test_turned_and_shifted_shots_stay_on_one_side(scenes, shots):
    write_bursts("photos", 2, scenes, shots)
    dataset = load_dataset("photos")
    assert agreement(dataset.train + dataset.test, shots) == 1 and "bursts" in dataset.split
    assert {scene_of(one, shots) for one in dataset.train}.isdisjoint(
        scene_of(one, shots) for one in dataset.test
    )
    assert {sample.name for sample in dataset.test} == {"c0", "c1"}


def test_the_split_depends_on_neither_names_nor_the_cache(monkeypatch):
    write_bursts("photos", 2)
    dry, first, again = (load_dataset("photos", remember=one).fingerprint() for one in (False, True, True))
    for file in list(Path("photos").glob("*/*")):
        file.rename(file.with_stem(f"x{97 * int(file.stem) % 41}"))
    assert dry == first == again == load_dataset("photos").fingerprint()
    assert first != without_bursts(monkeypatch, "photos").fingerprint()


def test_a_class_of_one_burst_is_not_tested_on():
    write_bursts("photos", 2)
    for number in range(4, 20):
        Path(f"photos/c1/{number}.png").unlink()
    assert {sample.name for sample in load_dataset("photos").test} == {"c0"}


@pytest.mark.parametrize("hold_out", [True, False])
def test_unrelated_photos_and_plain_drawings_keep_their_ids(hold_out, monkeypatch):
    fill("photos", {"cat": 15, "dog": 15})
    digits = load_digits()
    for number, (image, digit) in enumerate(zip(digits.images[:150], digits.target, strict=False)):
        save(Image.fromarray((15 * image).astype(np.uint8)), f"drawings/{digit}/{number}.png")
    for folder in ("photos", "drawings"):
        assert load_dataset(folder, hold_out=hold_out) == without_bursts(
            monkeypatch, folder, hold_out=hold_out
        )


def write_one_burst():
    """Ten scenes in each of two classes. Only c0/4.png and c0/5.png show the same one."""
    write_bursts("photos", 2, 10, 2)
    for file in list(Path("photos").glob("*/*[13579].png")):
        if file != Path("photos/c0/5.png"):
            file.unlink()


def test_a_split_that_parts_no_burst_stays(monkeypatch):
    write_one_burst()
    before, found = without_bursts(monkeypatch, "photos"), load_dataset("photos")
    assert "c0 2" not in [scene_of(sample, 2) for sample in before.test]
    assert replace(found, train=[replace(sample, occasion=None) for sample in found.train]) == before
    assert [scene_of(sample, 2) for sample in found.train if sample.occasion] == ["c0 2", "c0 2"]
    assert found.fingerprint() == before.fingerprint()
    assert load_dataset("photos", hold_out=False).by_occasion


def test_validation_scores_no_shot_of_a_drawn_scene_though_the_split_parts_no_burst():
    write_one_burst()
    train = load_dataset("photos").train
    for seed in range(10):
        drawn = {scene_of(sample, 2) for sample in draw(train, 4, seed)}
        assert drawn.isdisjoint(scene_of(sample, 2) for sample in validation_images(train, 4, seed))


def test_a_run_from_scratch_gets_no_credit_for_shots_of_a_learned_scene():
    write_bursts("photos", turn=2, shift=0.02)
    record = hproto.run(dataset="photos", loss="ce", shots="all", epochs=15, progress=None)
    assert record["metrics"]["accuracy"] <= 60
    assert (record["data"]["evaluated"], record["data"]["independent"]) == (20, 5)


def test_finding_bursts_needs_no_probe_and_no_pretrained_network():
    write_bursts("photos", 2, 2)
    code = (
        "import sys; from hproto.images.datasets import load_dataset; print(load_dataset('photos').split);"
        "assert not {'hproto.probe', 'timm', 'huggingface_hub'} & sys.modules.keys()"
    )
    assert b"bursts" in subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout


def test_bursts_of_real_birds_are_found(real_data):
    random = np.random.default_rng(0)
    for species in sorted((real_data / "cub50" / "train").iterdir())[:4]:
        for number, file in enumerate(np.repeat(sorted(species.iterdir())[:5], 4)):
            with Image.open(file) as photo:
                shift = tuple(random.uniform(-1 / 6, 1 / 6, 2) * photo.size)
                shot = photo.rotate(random.uniform(-8, 8), Image.Resampling.BICUBIC, translate=shift)
            save(shot, f"photos/{species.name}/{number}.jpg")
    assert agreement(load_dataset("photos", hold_out=False).train) > 0.9
