"""DARNN's scoring, against the same network padded to 20 touches in batches of 256."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from benchmarks.bench import Bench
from benchmarks.harness import report
from touchline.models.darnn.inputs import MAX_TOUCHES
from touchline.models.darnn.model import Darnn
from touchline.models.darnn.network import Network, Perceptron
from touchline.models.darnn.options import DarnnOptions
from touchline.models.interface import Prediction
from touchline.models.journeys import DAY, Categories, Floats, Journeys
from touchline.models.training import train_bundle

JOURNEYS = 100_000
MEAN_TOUCHES = 4.4  # as in the simulated shop
PADDED_BATCH = 256


def run(bench: Bench) -> None:
    journeys, runs = _journeys(bench.scaled(JOURNEYS)), bench.runs
    options = DarnnOptions(max_epochs=2)
    saved = train_bundle(_journeys(5_000), device="cpu", darnn=options).darnn.saved()
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        print("  CPU, one thread", flush=True)
        _compare(Darnn.restore(saved, "cpu"), journeys, runs)
    finally:
        torch.set_num_threads(threads)
    if torch.cuda.is_available():
        print(f"  CUDA, {torch.cuda.get_device_name()}", flush=True)
        _compare(Darnn.restore(saved, "cuda"), journeys, runs)
    else:
        print("  CUDA: skipped, as torch finds no GPU", flush=True)


def _compare(model: Darnn, journeys: Journeys, runs: int) -> None:
    # This also warms both up.
    for ours, theirs in zip(model.predict(journeys), _padded(model, journeys), strict=True):
        if not np.abs(ours - theirs).max() <= 1e-5:
            raise SystemExit("the padded network gives other credits or probabilities")

    def rate(score: Callable[[Journeys], Prediction], calls: list[Journeys]) -> float:
        started = time.perf_counter()
        for each in calls:
            score(each)
        return len(journeys) / (time.perf_counter() - started)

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
    with model.full_precision():
        for start in range(0, len(journeys), PADDED_BATCH):
            chosen = slice(start, start + PADDED_BATCH)
            real = steps < inputs.lengths[chosen]
            rows = np.where(real, inputs.first[chosen] + steps, 0)
            previous_click = (inputs.clicked[rows - 1] & (steps > 0)).astype(np.float32)
            arrays = (inputs.tokens[rows], previous_click[..., None], real)
            tensors = (torch.from_numpy(each).to(model.device) for each in arrays)
            shares, logit[chosen] = _forward(model.network, *tensors)
            credit[rows[real]] = shares[real]
    return Prediction(credit, 1 / (1 + np.exp(-logit - model.intercept)))


def _forward(
    network: Network, tokens: torch.Tensor, previous_click: torch.Tensor, real: torch.Tensor
) -> tuple[Floats, Floats]:
    """Credits and log-odds from tables of steps by journeys, with the padding masked."""
    last = (real.sum(0) - 1, torch.arange(real.shape[1], device=real.device))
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
    return on_h.lerp(on_s, lam).cpu().numpy(), logit.cpu().numpy()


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
