"""Response curves: what a day's spend brings, and over how many days."""

import numpy as np

from touchline.models.journeys import Floats

LONGEST_DELAY = 56  # days


def saturated(spend: Floats, elasticity: float | Floats) -> Floats:
    """The response to `spend`, where a spend of 1 gives 1 and has that `elasticity`.

    With an elasticity of 0.6, 1% more spend brings 0.6% more. With 1, nothing saturates.
    """
    response: Floats = spend / (elasticity + (1 - elasticity) * spend)
    return response


def delay_kernel(at_once: float, mean_delay: float, builds_up: bool = False) -> Floats:
    """The share of an effect that comes on each day.

    What is not `at_once` fades geometrically, at once or after it has built up.
    """
    day, stages = np.arange(LONGEST_DELAY - 1), 1 + builds_up
    fading = (day + 1) ** builds_up * (1 - stages / max(mean_delay + builds_up, stages)) ** day
    return np.append(at_once, (1 - at_once) * fading / fading.sum())


def delayed(daily: Floats, kernel: Floats) -> Floats:
    """Each day's amount, spread over that day and those after it."""
    return np.convolve(daily, kernel)[: len(daily)].astype(np.float64, copy=False)
