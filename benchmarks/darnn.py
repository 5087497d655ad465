"""DARNN's scoring and training, on the CPU and beside it on a GPU if there is one."""

import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from benchmarks.bench import Bench
from benchmarks.harness import report, require
from touchline.models.darnn.devices import full_precision
from touchline.models.darnn.inputs import MAX_TOUCHES
from touchline.models.darnn.model import Darnn
from touchline.models.darnn.network import Network, Perceptron
from touchline.models.darnn.options import PRESETS, DarnnOptions
from touchline.models.darnn.training import train_darnn
from touchline.models.interface import Prediction
from touchline.models.journeys import DAY, Categories, Floats, Journeys

JOURNEYS = 100_000
MEAN_TOUCHES = 4.4  # as in the simulated shop
PADDED_BATCH = 256
CALLS = (16, 256, 1_024, 4_096, JOURNEYS)  # journeys in one call
STEPS = 32  # of training, in each of its two stages


def run(bench: Bench) -> None:
    journeys = _journeys(bench.scaled(JOURNEYS))
    devices = ["cpu", "cuda", "auto"] if torch.cuda.is_available() else ["cpu"]
    print(f"  GPU: {torch.cuda.get_device_name() if len(devices) > 1 else 'torch finds none'}")
    for preset, options in PRESETS.items():
        saved = _train(options, devices[-1]).saved()
        if len(devices) > 1:
            _train(options, "cuda")  # the first use loads the GPU's kernels
        steps = [
            {each: _seconds(partial(_train, options, each)) / STEPS * 500 for each in devices}
            for _ in range(bench.runs)
        ]
        report(steps, f"{preset} sizes: ms a training step")
        models = {each: Darnn.restore(saved, each) for each in devices}
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # as in a worker
        try:
            _score(preset, models, journeys, bench.runs)
        finally:
            torch.set_num_threads(threads)


def _train(options: DarnnOptions, device: str) -> Darnn:
    training, once = _journeys(STEPS * options.batch_size), replace(options, max_epochs=1)
    return train_darnn(
        training,
        _journeys(500),
        once,
        seed=0,
        device=device,
        negative_rate=1,
        progress=lambda _: None,
    )[0]


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _score(preset: str, models: dict[str, Darnn], journeys: Journeys, runs: int) -> None:
    for size in CALLS if preset == "default" else (1, 4, *CALLS[:3]):
        call, figures = journeys.take(np.arange(min(size, len(journeys)))), {}
        expected = models["cpu"].credit(call)
        for device, model in models.items():
            require(np.abs(model.credit(call) - expected).max() <= 1e-5, f"{device} differs")
            repeats = range(runs if size > 1_000 else 5 * runs)
            figures[device] = 1e3 * statistics.median(
                _seconds(partial(model.predict, call)) for _ in repeats
            )
        report([figures], f"{preset} sizes: ms to score {len(call):,} journeys in one call")
    if preset == "default":
        print("  one CPU thread, against the same network padded to 20 touches", flush=True)
        _compare(models["cpu"], journeys, runs)


def _compare(model: Darnn, journeys: Journeys, runs: int) -> None:
    # This also warms both up.
    for ours, theirs in zip(model.predict(journeys), _padded(model, journeys), strict=True):
        if not np.abs(ours - theirs).max() <= 1e-5:
            raise SystemExit("the padded network gives other credits or probabilities")

    def rate(score: Callable[[Journeys], Prediction], calls: list[Journeys]) -> float:
        return len(journeys) / _seconds(lambda: list(map(score, calls)))

    def measure() -> dict[str, float]:
        padded = rate(partial(_padded, model), [journeys])
        at_once, in_calls = rate(model.predict, [journeys]), rate(model.predict, small_calls)
        return {
            "padded: journeys a second": padded,
            "one call: journeys a second": at_once,
            "one call: times as fast": at_once / padded,
            f"calls of {PADDED_BATCH}: journeys a second": in_calls,
            f"calls of {PADDED_BATCH}: times as fast": in_calls / padded,
        }

    cuts = np.arange(PADDED_BATCH, len(journeys), PADDED_BATCH)
    small_calls = [journeys.take(each) for each in np.split(np.arange(len(journeys)), cuts)]
    report([measure() for _ in range(runs)])


@torch.inference_mode()
def _padded(model: Darnn, journeys: Journeys) -> Prediction:
    inputs, steps = model.vocabulary.encode(journeys), np.arange(MAX_TOUCHES)[:, None]
    assert isinstance(model.network, Network)
    credit, logit = np.zeros(len(journeys.time)), np.empty(len(journeys))
    with full_precision():
        for start in range(0, len(journeys), PADDED_BATCH):
            chosen = slice(start, start + PADDED_BATCH)
            real = steps < inputs.lengths[chosen]
            rows = np.where(real, inputs.first[chosen] + steps, 0)
            previous_click = (inputs.clicked[rows - 1] & (steps > 0)).astype(np.float32)
            arrays = (inputs.tokens[rows], previous_click[..., None], real)
            tensors = map(torch.from_numpy, arrays)
            shares, logit[chosen] = _forward(model.network, *tensors)
            credit[rows[real]] = shares[real]
    return Prediction(credit, 1 / (1 + np.exp(-logit - model.intercept)))


def _forward(
    network: Network, tokens: torch.Tensor, previous_click: torch.Tensor, real: torch.Tensor
) -> tuple[Floats, Floats]:
    """Credits and log-odds from tables of steps by journeys, with the padding masked."""
    last = (real.sum(0) - 1, torch.arange(real.shape[1]))
    x = network.embedding(tokens.flatten(0, 1)).unflatten(0, real.shape)
    h = network.encoder(x)[0]
    s = network.decoder(torch.cat([previous_click, h[last].expand_as(h)], 2))[0]
    key = x[last]
    keys = key.repeat(MAX_TOUCHES, 1)

    def attend(energy: Perceptron, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        energies = energy(states.flatten(0, 1), keys).view_as(real)
        weights = energies.masked_fill(~real, -torch.inf).softmax(0)
        return weights, (weights[..., None] * states).sum(0)

    on_h, from_h = attend(network.impression_energy, h)
    on_s, from_s = attend(network.click_energy, s)
    lam = torch.sigmoid(network.balance(from_s, key) - network.balance(from_h, key))
    logit = network.conversion(from_h.lerp(from_s, lam[:, None]))
    return on_h.lerp(on_s, lam).numpy(), logit.numpy()


def _journeys(count: int) -> Journeys:
    """Random journeys of geometric length. Speed depends only on lengths and sizes."""
    rng = np.random.default_rng(0)
    lengths = rng.geometric(1 / MEAN_TOUCHES, count)
    touches = int(lengths.sum())
    times = rng.integers(1, DAY, touches).cumsum()

    def column(values: int) -> Categories:
        return Categories(rng.integers(0, values, touches, np.int32), list(map(str, range(values))))

    return Journeys(
        lengths=lengths,
        user=np.arange(count, dtype=np.uint64),
        converted=rng.random(count) < 0.02 * lengths,
        ended_at=times[lengths.cumsum() - 1] + DAY,
        value=np.ones(count),
        time=times,
        channel=column(8),
        campaign=column(16),
        clicked=rng.random(touches) < 0.1,
        cost=np.zeros(touches),
        features={"device": column(3), "segment": column(3)},
    )
