"""A small folder of generated photos, and its taxonomy, as a user would bring them."""

import numpy as np
from PIL import Image

COLOURS = {
    ("warm", "red"): (220, 40, 40),
    ("warm", "=amber"): (230, 170, 30),
    ("cool", "007"): (40, 60, 220),
    ("cool", "<b>teal"): (30, 170, 160),
}


def write_photos(folder, train=6, test=4):
    """Write ``photos/`` and ``tree.csv``: noisy colours that any network can tell apart."""
    random = np.random.default_rng(0)
    for (_, name), colour in COLOURS.items():
        for split, count in (("train", train), ("test", test)):
            (folder / "photos" / split / name).mkdir(parents=True)
            for number in range(count):
                pixels = random.normal(colour, 40, (random.integers(60, 90), 80, 3)).clip(0, 255)
                Image.fromarray(pixels.astype(np.uint8)).save(
                    folder / "photos" / split / name / f"{number}.jpg"
                )
    (folder / "tree.csv").write_text("group,class\n" + "".join(f"{tone},{name}\n" for tone, name in COLOURS))
    return {"dataset": folder / "photos", "taxonomy": folder / "tree.csv"}


def write_flat_photos(folder):
    """Write ``flat/``, with ``labels.csv`` and a ``revised.csv`` in which one photo has another class."""
    random = np.random.default_rng(0)
    (folder / "flat").mkdir()
    rows = []
    for number, ((tone, name), colour) in enumerate(list(COLOURS.items()) * 5):
        pixels = random.normal(colour, 40, (16, 16, 3)).clip(0, 255)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / "flat" / f"{number}.png")
        rows.append(f"{number}.png,{tone},{name},site {number // 4}\n")
    table = "file,group,class,site\n" + "".join(rows)
    (folder / "labels.csv").write_text(table)
    (folder / "revised.csv").write_text(table.replace("warm,red", "cool,007", 1))


def write_network(folder, model="test_vit.r160_in1k", size=32):
    """Save one of timm's tiny test networks with seeded random weights, and return its name as a backbone."""
    import timm
    import torch
    from timm.models._hub import save_for_hf

    arguments = {"img_size": size} if "vit" in model else {}
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = timm.create_model(model, **arguments)
    network.pretrained_cfg |= {"input_size": (3, size, size)}
    save_for_hf(network, folder, model_args=arguments, safe_serialization=True)
    return f"local-dir:{folder}"
