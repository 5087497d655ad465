from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.models.builders import TINY, click_loss_over_base_rate, random_journeys
from touchline.models.bundle import ModelBundle
from touchline.models.darnn.optimizer import ClippedAdam
from touchline.models.darnn.options import PAPER
from touchline.models.errors import TouchlineError
from touchline.models.journeys import Categories
from touchline.models.splitting import VALIDATION_SHARE, hold_out_users, split_for_validation
from touchline.models.training import train_bundle

SMALL = random_journeys(200)


def train(journeys, darnn=TINY, **arguments):
    return train_bundle(journeys, device="cpu", darnn=darnn, **arguments)


def log_loss(labels, probability):
    return -np.log(np.where(labels, probability, 1 - probability)).mean()


def test_it_learns_who_converts(trained, unseen):
    probability, rate = trained.probability(unseen), unseen.converted.mean()
    assert log_loss(unseen.converted, probability) < 0.7 * log_loss(unseen.converted, rate)
    assert probability.mean() == pytest.approx(rate, rel=0.1)


def test_the_decoder_beats_the_base_click_rate(trained, unseen):
    assert click_loss_over_base_rate(trained.darnn, unseen) < 0.9


def test_stages_stop_on_validation_users_and_keep_their_best_epoch():
    noise = replace(SMALL, converted=np.random.default_rng(0).random(len(SMALL)) < 0.5)
    options = replace(TINY, max_epochs=40, min_batches=4, learning_rate=0.05, min_progress=0)
    bundle = train(noise, options)
    losses = [epoch["validation"] for epoch in bundle.metadata["darnn"]["curves"]["conversion"]]
    held = noise.take(hold_out_users(noise, VALIDATION_SHARE, seed=0))
    bundle.darnn.intercept = 0  # as it was while training
    assert len(losses) < options.max_epochs
    assert log_loss(held.converted, bundle.probability(held)) == pytest.approx(min(losses), 1e-5)
    assert min(losses) < losses[-1]


def test_held_out_users_shape_neither_the_weights_nor_the_vocabulary():
    held = hold_out_users(SMALL, VALIDATION_SHARE, seed=0)[SMALL.owner]
    codes = np.where(held, len(SMALL.channel.names), SMALL.channel.codes).astype(np.int32)
    changed = replace(SMALL, channel=Categories(codes, [*SMALL.channel.names, "held out"]))
    assert train(changed, history=SMALL).version == train(SMALL).version


def test_a_user_is_on_one_side_of_the_split():
    journeys = replace(SMALL, user=np.arange(len(SMALL), dtype=np.uint64) // 2)
    held = hold_out_users(journeys, 0.2, seed=0)
    assert held[::2].tolist() == held[1::2].tolist()
    assert held.mean() == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(
    ("clicked", "stages"),
    [(SMALL.clicked, ["click", "conversion"]), (np.zeros_like(SMALL.clicked), ["conversion"])],
)
def test_the_click_stage_comes_first_unless_there_are_no_clicks(clicked, stages):
    lines = []
    bundle = train(replace(SMALL, clicked=clicked), progress=lines.append)
    assert list(bundle.metadata["darnn"]["curves"]) == stages
    assert [line.split()[1] for line in lines if "incremental" not in line] == stages


def test_training_exercises_the_unknown_slot():
    def unknown_channel(**changes):
        model = train(SMALL, replace(TINY, **changes)).darnn
        return model.network.embedding.weight[model.vocabulary.unknown[0]]

    assert torch.equal(unknown_channel(unknown_rate=0), unknown_channel(learning_rate=0))
    assert not torch.equal(unknown_channel(), unknown_channel(learning_rate=0))


def test_a_seed_repeats_and_leaves_the_callers_state_alone():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    assert train(SMALL, seed=3).to_files() == train(SMALL, seed=3).to_files()
    assert train(SMALL, seed=3).version != train(SMALL, seed=4).version
    assert torch.equal(state, torch.get_rng_state()) and threads == torch.get_num_threads()


def test_a_saved_model_undoes_negative_sampling(unseen):
    kept = unseen.take(unseen.converted | (np.arange(len(unseen)) % 5 == 0))
    bundle = ModelBundle.from_files(train(kept, negative_rate=0.2).to_files(), "cpu")
    assert kept.converted.mean() > 2 * unseen.converted.mean()
    assert bundle.probability(unseen).mean() == pytest.approx(unseen.converted.mean(), rel=0.15)


@pytest.mark.parametrize("kept", [1, 0.05])
def test_the_mean_probability_is_the_rate_before_sampling(kept):
    training, _ = split_for_validation(SMALL, seed=0)
    probability = train(SMALL, negative_rate=kept).probability(training)
    expected = probability[training.converted].sum() + probability[~training.converted].sum() / kept
    assert expected == pytest.approx(training.converted.sum(), rel=1e-4)


def test_drawing_few_negatives_for_each_epoch_leaves_the_odds_right(unseen):
    options = replace(TINY, batch_size=16, min_batches=8, negatives=0.5, max_epochs=12)
    model = train(unseen, options).darnn
    assert unseen.converted.mean() < 0.3
    assert abs(model.intercept) < 0.5  # all that calibration had left to correct


def test_the_papers_sizes_train():
    options = replace(PAPER, max_epochs=1, min_batches=1)
    model = train(SMALL.take(np.arange(70)), options).darnn
    assert (model.network.encoder.input_size, model.network.encoder.hidden_size) == (256, 512)


def test_the_optimizer_clips_and_descends():
    weights = torch.tensor([300.0, -400.0], requires_grad=True)
    optimizer = ClippedAdam([weights], learning_rate=1, clip=5)
    optimizer.step(1e6 * weights.square().sum())
    optimizer.step(weights.square().sum())
    # Two gradients of one size make two full steps; unclipped, the first would shrink the second.
    assert weights.tolist() == pytest.approx([298, -398], abs=0.01)


def test_the_optimizer_moves_to_the_mean_of_what_it_remembered():
    weights = torch.tensor([10.0], requires_grad=True)
    optimizer = ClippedAdam([weights], learning_rate=1, clip=5)
    for _ in range(3):
        optimizer.step(weights.sum())
        optimizer.remember()
    optimizer.move_to_mean()
    assert weights.item() == pytest.approx(8)


@pytest.mark.parametrize(
    ("journeys", "message"),
    [
        (SMALL.take(np.arange(0)), "at least 10 conversions.*has 0"),
        (replace(SMALL, converted=np.arange(200) < 9), "at least 10 conversions.*has 9"),
        (SMALL.take(SMALL.converted), "10 journeys that did not convert"),
        (replace(SMALL, user=np.zeros(200, np.uint64)), "more users"),
    ],
)
def test_unusable_data_is_told_what_is_needed(journeys, message):
    with pytest.raises(TouchlineError, match=message):
        train(journeys)


@pytest.mark.parametrize("rate", [0, 1.5, float("nan")])
def test_a_negative_rate_must_be_a_share(rate):
    with pytest.raises(TouchlineError, match="negative_rate"):
        train(SMALL, negative_rate=rate)
