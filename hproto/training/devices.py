"""Choosing a device, and the precision that is fastest on it."""

import platform

import torch


def gpu_count() -> int:
    """The usable NVIDIA GPUs. PyTorch also counts those whose driver is too old for it."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def pick_device(name: str = "auto", cuda_graph: bool = False) -> torch.device:
    """The device that a setting means. ``auto`` is CUDA, then MPS, then the CPU."""
    counts = {"cuda": gpu_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    device = torch.device(next(kind for kind, count in counts.items() if count) if name == "auto" else name)
    if (device.index or 0) >= counts.get(device.type, 0):
        raise ValueError(f"device is {name!r}, but PyTorch finds no such GPU here; use auto or cpu")
    if cuda_graph and device.type != "cuda":
        raise ValueError(f"cuda_graph needs a CUDA device, but the device is {device}")
    return device


def pick_precision(device: torch.device) -> str:
    """``bfloat16`` where the hardware has it, and ``float32`` elsewhere, since emulating it is far slower."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        features = torch.cpu.get_capabilities()
        native = device.type == "cpu" and any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return "bfloat16" if native else "float32"


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """The context in which a network runs at this precision."""
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16")


def hardware_name(device: torch.device) -> str:
    """The model of the GPU or processor, for the record."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())
