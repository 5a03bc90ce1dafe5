"""What a user would write in place of ``hproto fit``: ``python -m benchmarks.short_script PHOTOS``."""

import sys

import timm
import torch
from sklearn.linear_model import LogisticRegression
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

if __name__ == "__main__":
    network = timm.create_model("vit_small_patch16_224.augreg_in21k", pretrained=True, num_classes=0).eval()
    photos = ImageFolder(
        sys.argv[1], timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    )
    with torch.no_grad():
        features = torch.cat([network(images) for images, _ in DataLoader(photos, batch_size=8)])
    LogisticRegression(max_iter=1000).fit(features, photos.targets)
