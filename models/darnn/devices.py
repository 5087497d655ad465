"""Where torch runs."""

import torch

from touchline.models.errors import TouchlineError, UsageError


def choose_device(name: str) -> torch.device:
    """The device for `auto` (CUDA when there is one), `cpu` or `cuda`."""
    if name not in ("auto", "cpu", "cuda"):
        raise UsageError(f"Unknown device {name!r}: use auto, cpu or cuda.")
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise TouchlineError(
            "The device is cuda, but torch finds no GPU. That needs an NVIDIA GPU, its driver and "
            "a CUDA build of torch. Use the device auto or cpu to run without one."
        )
    return torch.device("cpu")
