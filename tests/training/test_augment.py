import pytest
import torch
from torchvision.transforms import AutoAugment, AutoAugmentPolicy
from torchvision.transforms.v2 import functional as vision
from torchvision.transforms.v2.functional import resized_crop

from hproto.training.augment import Augmentation, augment
from hproto.training.operations import OPERATIONS, crop_and_flip, zoom

IMAGES = torch.randint(20, 230, (3, 3, 32, 32), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)


def moved(image, translate=(0, 0), shear=(0, 0)):
    return vision.affine(image, 0, list(translate), 1, list(shear))


TORCHVISION = {
    "AutoContrast": lambda image, _: vision.autocontrast(image),
    "Brightness": lambda image, strength: vision.adjust_brightness(image, 1 + 0.9 * strength),
    "Color": lambda image, strength: vision.adjust_saturation(image, 1 + 0.9 * strength),
    "Contrast": lambda image, strength: vision.adjust_contrast(image, 1 + 0.9 * strength),
    "Equalize": lambda image, _: vision.equalize(image),
    "Invert": lambda image, _: vision.invert(image),
    "Posterize": lambda image, strength: vision.posterize(image, 8 - round(4 * abs(strength))),
    "Rotate": lambda image, strength: vision.rotate(image, 30 * strength),
    "Sharpness": lambda image, strength: vision.adjust_sharpness(image, 1 + 0.9 * strength),
    "ShearY": lambda image, strength: moved(
        image, shear=(0, torch.tensor(0.3 * strength).atan().rad2deg().item())
    ),
    "Solarize": lambda image, strength: vision.solarize(image, 255 * (1 - abs(strength))),
    "TranslateX": lambda image, strength: moved(image, (round(32 * 150 / 331 * strength), 0)),
    "TranslateY": lambda image, strength: moved(image, (0, round(32 * 150 / 331 * strength))),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_batched_operation_matches_torchvision_image_by_image(name):
    strengths = [0.3, -0.7, 0.9]
    ours = OPERATIONS[name](IMAGES.contiguous(memory_format=torch.channels_last), torch.tensor(strengths))
    theirs = torch.stack([TORCHVISION[name](*pair) for pair in zip(IMAGES, strengths, strict=True)])
    # Colours may round the other way, and a sample halfway between two pixels may take either.
    assert ours.dtype == torch.uint8 and ((ours.int() - theirs).abs() > 1).float().mean() < 0.005


def test_every_operation_of_the_policy_is_there():
    policy = AutoAugment(AutoAugmentPolicy.CIFAR10).policies
    assert {name for pair in policy for name, _, _ in pair} == set(OPERATIONS)


@pytest.mark.parametrize("reflect", [False, True])
def test_crop_and_flip_match_padding_and_cropping(reflect):
    offsets, flipped = torch.tensor([[-4, 3], [0, 0], [4, -2]]), torch.tensor([True, True, False])
    ours = crop_and_flip(IMAGES, offsets, flipped, reflect)
    padded = vision.pad(IMAGES, [4], padding_mode="reflect" if reflect else "constant")
    for result, image, (down, right), flip in zip(ours, padded, offsets + 4, flipped, strict=True):
        window = image[:, down : down + 32, right : right + 32]
        assert torch.equal(result, window.flip(2) if flip else window)


def distinct(augmentation):
    copies = IMAGES[:1].repeat(600, 1, 1, 1)
    changed = augment(copies, augmentation, torch.Generator().manual_seed(0))
    assert torch.equal(copies[-1], IMAGES[0])
    return len({image.numpy().tobytes() for image in changed})


def test_each_image_gets_its_own_parameters():
    assert distinct(Augmentation()) == 1
    assert distinct(Augmentation(mirror=True)) == 2
    assert distinct(Augmentation(shift=2)) == 25
    assert distinct(Augmentation(rotation=15)) > 100
    assert distinct(Augmentation(policy=1)) > 40


def test_one_operation_changes_its_share_of_the_images_and_never_inverts_one():
    images = IMAGES[:1].expand(2000, -1, -1, -1)
    changed = augment(images, Augmentation(operation=0.6), torch.Generator().manual_seed(0))
    # One operation in 13 is skipped, and a few others do nothing at their least strengths.
    assert float((changed != images).flatten(1).any(dim=1).float().mean()) == pytest.approx(0.54, abs=0.03)
    assert (
        float((changed == ~images).flatten(1).all(dim=1).float().mean()) < 0.01
    )  # Solarize may come to that.


def test_zooming_matches_torchvisions_resized_crop():
    images = torch.randint(256, (1, 3, 16, 16), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    right_half = torch.tensor([[[0.5, 0.5], [1.0, 0.0]]])
    expected = resized_crop(images.float(), 0, 8, 16, 8, [16, 16], antialias=False)
    # In the first column, zoom blends in the pixel beside the window, where torchvision repeats the edge.
    assert (zoom(images, right_half) - expected)[..., 1:].abs().max() <= 0.501
