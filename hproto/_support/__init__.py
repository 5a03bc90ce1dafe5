"""Files, hashes and text. Nothing here imports PyTorch."""
