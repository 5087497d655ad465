"""The network against the paper, and against each way that the authors' code departs from it."""

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import PackedSequence

from tests.models.builders import journeys_of
from touchline.models.darnn.batches import Packer
from touchline.models.darnn.inputs import Vocabulary
from touchline.models.darnn.lstm import run_lstm
from touchline.models.darnn.network import Network

VOCABULARY = Vocabulary([], [["a", "b", "c"], []])


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = Network(VOCABULARY.size, embedding_size=6, hidden_size=5).requires_grad_(False)
    for weights in network.parameters():
        weights.normal_(std=0.7)  # large enough for any miswiring to show
    return network.eval()


def pack(*paths):
    inputs = VOCABULARY.encode(journeys_of(*paths))
    return Packer(inputs, torch.device("cpu")).pack(np.arange(len(paths)))


def as_in_the_paper(network, path):
    """Equations 1 to 14 for one journey, with no packing."""
    inputs = VOCABULARY.encode(journeys_of(path))
    x = network.embedding.weight[inputs.tokens].sum(1)
    previous_z = torch.tensor([0.0, *inputs.clicked[:-1].tolist()])[:, None]
    h = network.encoder(x)[0]
    s = network.decoder(torch.cat([previous_z, h[-1].expand_as(h)], 1))[0]
    a_i2v = network.impression_energy(h, x[-1].expand_as(x)).softmax(0)
    a_c2v = network.click_energy(s, x[-1].expand_as(x)).softmax(0)
    c_i2v, c_c2v = a_i2v[None] @ h, a_c2v[None] @ s
    f_i2v, f_c2v = (network.balance(c, x[-1:]).exp() for c in (c_i2v, c_c2v))
    lam = f_c2v / (f_i2v + f_c2v)
    logit = network.conversion((1 - lam) * c_i2v + lam * c_c2v)
    return logit, lam, a_c2v, (1 - lam) * a_i2v + lam * a_c2v


def test_a_mixed_batch_follows_the_equations(network):
    paths = ["b!", "a b! c a! b", "c! a", "a a! b!"]
    batch = pack(*paths)
    ours = network.attend(batch, network.states(batch))
    for slot, journey in enumerate(batch.journeys):
        logit, lam, click_attention, credit = as_in_the_paper(network, paths[journey])
        torch.testing.assert_close(ours.conversion_logit[slot], logit[0])
        torch.testing.assert_close(ours.click_weight[slot], lam[0])
        torch.testing.assert_close(ours.click_attention[batch.owner == slot], click_attention)
        torch.testing.assert_close(ours.credit[batch.owner == slot], credit)


def test_padding_takes_no_credit(network):
    alone, beside_a_long_one = pack("a b! c"), pack("a " * 20, "a b! c")
    expected, credit = (
        network.attend(x, network.states(x)).credit for x in (alone, beside_a_long_one)
    )
    torch.testing.assert_close(credit[beside_a_long_one.owner == 1], expected)
    assert expected.sum() == pytest.approx(1)


@pytest.mark.parametrize("position", range(4))
def test_click_attention_is_not_off_by_one_position(network, position):
    batch = pack("a b! c a")
    states = network.states(batch)
    states.click[position] += 9
    network.click_energy.forward = lambda state, _: state.sum(1)
    assert network.attend(batch, states).click_attention[position] == pytest.approx(1)


def test_the_decoders_context_is_not_zero_for_a_short_journey(network):
    def first_decoder_state(path):
        batch = pack("a " * 20, path)
        return network.states(batch).click[batch.owner == 1][0]

    assert not torch.allclose(first_decoder_state("a b"), first_decoder_state("a c"), atol=1e-3)


@pytest.mark.parametrize("training", [True, False])
def test_teacher_forcing_feeds_a_click_to_the_decoder_at_the_next_step(network, training):
    network.train(training)
    plain, clicked = (
        network.click_logits(batch, network.states(batch))
        for batch in (pack("a b c a"), pack("a b! c a"))
    )
    assert (plain != clicked).tolist() == [False, False, True, True]


def test_a_click_is_no_input_of_the_encoder(network):
    plain, clicked = network.states(pack("a b c")), network.states(pack("a! b! c!"))
    assert torch.equal(plain.impression, clicked.impression)


@pytest.mark.parametrize(("lam", "attention"), [(1, "click"), (0, "impression")])
def test_lambda_is_not_swapped_in_the_credit(network, lam, attention):
    batch = pack("a! b c! a")
    states = network.states(batch)
    network.balance.forward = lambda context, _: 1e3 * context.mean(1)
    attended = network.attend(batch, states._replace(click=states.click + (3 if lam else -3)))
    assert attended.click_weight.item() == pytest.approx(lam)
    assert not torch.allclose(attended.click_attention, attended.impression_attention, atol=1e-3)
    torch.testing.assert_close(attended.credit, getattr(attended, f"{attention}_attention"))


def test_a_perceptron_uses_tanh(network):
    perceptron, inputs = network.conversion, torch.randn(9, 5)
    expected = perceptron.output(perceptron.hidden(inputs).tanh())
    torch.testing.assert_close(perceptron(inputs), expected[:, 0])


@pytest.mark.parametrize("sizes", [[1], [3], [2, 2], [5, 4, 4, 1]])
def test_the_lstm_for_training_has_the_states_and_gradients_of_torchs(sizes):
    torch.manual_seed(0)
    lstm, steps = torch.nn.LSTM(3, 4).double(), torch.tensor(sizes)
    inputs = torch.randn(sum(sizes), 3, dtype=torch.double, requires_grad=True)
    weights = torch.randn(sum(sizes), 4, dtype=torch.double)
    ours, theirs = (
        (states, *torch.autograd.grad((states * weights).sum(), [inputs, *lstm.parameters()]))
        for states in (run_lstm(lstm, inputs, steps), lstm(PackedSequence(inputs, steps))[0].data)
    )
    torch.testing.assert_close(ours, theirs)
