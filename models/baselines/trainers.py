"""One trainer a model, in the order of the paper's Table 1."""

from collections.abc import Callable
from dataclasses import dataclass

from touchline.models.baselines.fitting import Problem
from touchline.models.baselines.hazard import fit_additive_hazard, fit_amta
from touchline.models.baselines.logistic import fit_logistic
from touchline.models.baselines.probabilistic import fit_simple_probabilistic
from touchline.models.darnn.inputs import Vocabulary
from touchline.models.darnn.options import PRESETS, DarnnOptions
from touchline.models.errors import UsageError
from touchline.models.interface import Predictor, Progress, Trainer
from touchline.models.journeys import Journeys
from touchline.models.splitting import check_negative_rate


@dataclass(frozen=True)
class _Statistical:
    """These fits draw no random numbers, and run on the CPU."""

    fit: Callable[[Problem], Predictor]

    def __call__(
        self,
        training: Journeys,
        validation: Journeys,
        *,
        seed: int,
        device: str,
        negative_rate: float,
        preset: str = "default",
        progress: Progress,
    ) -> Predictor:
        options = _checked_options(preset, negative_rate)
        vocabulary = Vocabulary.fit(training, options.max_values, options.min_count)
        return self.fit(Problem(training, validation, vocabulary, negative_rate, progress))


@dataclass(frozen=True)
class _Recurrent:
    decodes_clicks: bool

    def __call__(
        self,
        training: Journeys,
        validation: Journeys,
        *,
        seed: int,
        device: str,
        negative_rate: float,
        preset: str = "default",
        progress: Progress,
    ) -> Predictor:
        options = _checked_options(preset, negative_rate)

        # torch takes seconds to import.
        from touchline.models.darnn.network import ImpressionNetwork, Network
        from touchline.models.darnn.training import train_darnn

        model, _ = train_darnn(
            training,
            validation,
            options,
            seed=seed,
            device=device,
            negative_rate=negative_rate,
            progress=progress,
            architecture=Network if self.decodes_clicks else ImpressionNetwork,
        )
        return model


def _checked_options(preset: str, negative_rate: float) -> DarnnOptions:
    check_negative_rate(negative_rate)
    if preset not in PRESETS:
        raise UsageError(f"Unknown preset {preset!r}: use {' or '.join(PRESETS)}.")
    return PRESETS[preset]


TRAINERS: dict[str, Trainer] = {
    "lr": _Statistical(fit_logistic),
    "sp": _Statistical(fit_simple_probabilistic),
    "ah": _Statistical(fit_additive_hazard),
    "amta": _Statistical(fit_amta),
    "arnn": _Recurrent(decodes_clicks=False),
    "darnn": _Recurrent(decodes_clicks=True),
}
