"""Adam with gradient clipping.

This wraps torch's functional Adam because the `torch.optim.Adam` class imports torch's compiler,
which takes seconds: longer than it takes to train a small model.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn.utils import get_total_norm, parameters_to_vector
from torch.optim.adam import adam


class ClippedAdam:
    def __init__(self, parameters: Iterable[Tensor], learning_rate: float, clip: float) -> None:
        self.learning_rate = learning_rate
        self._clip = clip
        self._parameters = list(parameters)
        self._means = [torch.zeros_like(each) for each in self._parameters]
        self._squares = [torch.zeros_like(each) for each in self._parameters]
        self._steps = [each.new_zeros(()) for each in self._parameters]
        self._sum: Tensor | float = 0.0
        self._remembered = 0

    @torch.no_grad()
    def remember(self) -> None:
        self._sum = self._sum + parameters_to_vector(self._parameters)
        self._remembered += 1

    @torch.no_grad()
    def move_to_mean(self) -> None:
        """Set the parameters to the mean of those remembered, in which the steps' noise cancels."""
        if isinstance(self._sum, Tensor):
            sizes = [each.numel() for each in self._parameters]
            means = torch.split(self._sum / self._remembered, sizes)
            for parameter, mean in zip(self._parameters, means, strict=True):
                parameter.copy_(mean.view_as(parameter))
        self._sum, self._remembered = 0.0, 0

    def step(self, loss: Tensor) -> None:
        """Move the parameters one step down the gradient of `loss`."""
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        excess = (get_total_norm(gradients) / self._clip).clamp(min=1)
        with torch.no_grad():
            adam(
                self._parameters,
                # The fused kernel reads memory in order, whatever the strides say.
                [each.contiguous() for each in gradients],
                self._means,
                self._squares,
                [],
                self._steps,
                fused=True,
                grad_scale=excess,  # which the kernel divides by
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self.learning_rate,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )
