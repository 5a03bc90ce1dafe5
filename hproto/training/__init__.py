"""The training loop, with its augmentation, optimisers, devices and inference."""
