"""Where torch runs, and how exactly."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from numpy.typing import NDArray

from touchline.models.errors import TouchlineError, UsageError


def check_device(name: str) -> None:
    if name not in ("auto", "cpu", "cuda"):
        raise UsageError(f"Unknown device {name!r}: use auto, cpu or cuda.")
    if name == "cuda" and not torch.cuda.is_available():
        raise TouchlineError(
            "The device is cuda, but torch finds no GPU. That needs an NVIDIA GPU, its driver and "
            "a CUDA build of torch. Use the device auto or cpu to run without one."
        )


def choose_device(name: str, is_large: bool) -> torch.device:
    """`auto` takes a GPU only for work so large that the GPU is the faster."""
    check_device(name)
    if name == "auto":
        name = "cuda" if is_large and torch.cuda.is_available() else "cpu"
    return torch.device(name)


def upload(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """The array on the device, without waiting for the work that is queued there."""
    return torch.from_numpy(array).to(device, non_blocking=True)


@contextmanager
def full_precision() -> Iterator[None]:
    """cuDNN rounds to 10 bits by default, and a host program may ask for more such rounding.

    With it, a score would depend on its batch.
    """
    backends: Any = torch.backends
    kernels = backends.cudnn.rnn, backends.cuda.matmul, backends.mkldnn.rnn, backends.mkldnn.matmul
    rounding = [(each, each.fp32_precision) for each in kernels if each.fp32_precision != "none"]
    for each, _ in rounding:
        each.fp32_precision = "ieee"
    try:
        yield
    finally:
        for each, precision in rounding:
            each.fp32_precision = "none"  # first, in case it only followed a wider setting
            if each.fp32_precision != precision:
                each.fp32_precision = precision
