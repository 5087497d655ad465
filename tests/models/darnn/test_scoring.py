from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.models.builders import TINY, journeys_of, random_journeys, tiny_bundle
from touchline.models.bundle import ModelBundle
from touchline.models.darnn.batches import Packer, group_by_length
from touchline.models.darnn.inputs import MAX_TOUCHES, Vocabulary
from touchline.models.darnn.options import PAPER
from touchline.models.errors import TouchlineError
from touchline.models.journeys import DAY
from touchline.models.training import train_bundle

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def assert_same(scores, other, tolerance=0.0):
    assert np.abs(scores.probability - other.probability).max() <= tolerance
    assert np.abs(scores.credits["darnn"] - other.credits["darnn"]).max() <= tolerance


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("size", [1, 7, 300])
def test_a_journey_scores_the_same_alone_and_in_any_batch(trained, unseen, device, size):
    bundle = ModelBundle.from_files(trained.to_files(), device)
    together = bundle.score(unseen)
    for chosen in np.sort(np.random.default_rng(0).permutation(10 * size).reshape(10, size)):
        apart = bundle.score(unseen.take(chosen))
        expected = together.credits["darnn"][np.isin(unseen.owner, chosen)]
        assert apart.credits["darnn"] == pytest.approx(expected, abs=1e-6)
        assert apart.probability == pytest.approx(together.probability[chosen], abs=1e-6)


@needs_gpu
def test_a_model_trained_on_the_gpu_scores_the_same_on_the_cpu(unseen):
    bundle = train_bundle(unseen, device="cuda", darnn=TINY)
    on_cpu = ModelBundle.from_files(bundle.to_files(), "cpu")
    assert_same(bundle.score(unseen), on_cpu.score(unseen), 1e-5)


@needs_gpu
def test_auto_takes_the_gpu_only_for_large_work(trained, unseen):
    model = ModelBundle.from_files(trained.to_files(), "auto").darnn
    assert [model.network_for(n).embedding.weight.is_cuda for n in (10, 10**6)] == [False, True]
    assert train_bundle(unseen, darnn=TINY).metadata["darnn"]["device"] == "cpu"
    large = train_bundle(unseen, darnn=replace(PAPER, max_epochs=1, min_batches=4))
    assert large.metadata["darnn"]["device"] == "cuda"


@needs_gpu
def test_scoring_waits_for_the_gpu_once(trained):
    model = ModelBundle.from_files(trained.to_files(), "cuda").darnn
    journeys = random_journeys(1_000, features=["device"])
    model.predict(journeys)
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with pytest.warns(UserWarning, match="synchronizing") as waits:
            model.predict(journeys)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(waits) == 1


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize(
    "setting",
    [
        "torch.backends.fp32_precision = 'tf32'",
        "torch.backends.cudnn.conv.fp32_precision = 'ieee'",
        "torch.set_float32_matmul_precision('medium')",
    ],
)
def test_the_host_programs_precision_changes_no_score_and_is_kept(trained, unseen, device, setting):
    backends = torch.backends
    levels = [backends, backends.cudnn, backends.cudnn.conv, backends.cudnn.rnn]
    levels += [backends.cuda.matmul, backends.mkldnn.matmul]
    expected, before = trained.score(unseen), [each.fp32_precision for each in levels]
    try:
        exec(setting)
        chosen = [each.fp32_precision for each in levels]
        scores = ModelBundle.from_files(trained.to_files(), device).score(unseen)
        assert [each.fp32_precision for each in levels] == chosen
    finally:
        torch.set_float32_matmul_precision("highest")
        for level, precision in zip(levels, before, strict=True):
            level.fp32_precision = precision
    assert_same(scores, expected, 1e-5)


def test_each_journey_has_its_own_lambda(trained, unseen):
    model, chosen = trained.darnn, np.array([7, 3, 11])
    weights = model.click_weights(unseen)
    batch = Packer(model.vocabulary.encode(unseen), torch.device("cpu")).pack(chosen)
    expected = model.network.attend(batch, model.network.states(batch)).click_weight
    assert weights[batch.journeys.numpy()] == pytest.approx(expected.tolist(), abs=1e-6)
    assert len(weights) == len(unseen) and weights.std() > 1e-3


def test_only_the_newest_touches_are_read():
    newest = "search email! " * (MAX_TOUCHES // 2)
    long, cut = (tiny_bundle().score(journeys_of(path)) for path in ("a b! " + newest, newest))
    assert long.credits["darnn"].tolist() == [0, 0, *cut.credits["darnn"]]
    assert long.probability == cut.probability


def test_nothing_about_the_outcome_is_an_input(trained, unseen):
    flipped = replace(
        unseen, converted=~unseen.converted, ended_at=unseen.ended_at + DAY, value=unseen.value + 1
    )
    assert_same(trained.score(unseen), trained.score(flipped))


def test_time_enters_as_gaps_alone(trained, unseen):
    scores, shift = trained.score(unseen), 1234 * DAY + 5
    assert_same(
        scores,
        trained.score(replace(unseen, time=unseen.time + shift, ended_at=unseen.ended_at + shift)),
    )
    assert (trained.probability(replace(unseen, time=unseen.time * 9)) != scores.probability).any()


def test_new_values_share_the_unknown_slot():
    new, other, known = (tiny_bundle().probability(journeys_of(x)) for x in ("tv", "x", "search"))
    assert new == other != known


def test_the_vocabulary_keeps_only_the_commonest_values():
    journeys = journeys_of("a b b c c c d d d d", "too_old " * 9 + "d " * MAX_TOUCHES)
    assert Vocabulary.fit(journeys, max_values=2, min_count=1).values[0] == ["d", "c"]
    assert Vocabulary.fit(journeys, max_values=9, min_count=2).values[0] == ["d", "c", "b"]


def test_a_missing_feature_is_named(trained):
    with pytest.raises(TouchlineError, match="do not keep: device"):
        trained.score(journeys_of("search"))


def test_no_journeys_give_no_scores():
    scores = tiny_bundle().score(journeys_of())
    assert len(scores.probability) == len(scores.credits["darnn"]) == 0


def test_a_pass_is_bounded_however_many_journeys_there_are():
    lengths = np.random.default_rng(0).integers(1, MAX_TOUCHES + 1, 50_000)
    groups = group_by_length(lengths, 4096)
    assert sorted(np.concatenate(groups)) == list(range(len(lengths)))
    assert max(lengths[group].sum() for group in groups) < 4096 + MAX_TOUCHES
