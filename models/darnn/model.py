"""A trained DARNN: scoring, and its form as plain data."""

import copy
import math
from typing import Self

import numpy as np
import torch

from touchline.models.darnn.batches import Packer, group_by_length
from touchline.models.darnn.devices import check_device, choose_device, full_precision
from touchline.models.darnn.inputs import Vocabulary
from touchline.models.darnn.network import ImpressionNetwork, Network
from touchline.models.interface import Model, Prediction, SavedModel
from touchline.models.journeys import Floats, Journeys
from touchline.models.splitting import sampling_weights

# Touches × hidden size in one pass. The CPU wants them in its cache; a GPU wants to be kept busy.
_PASS_CELLS = {"cpu": 2**17, "cuda": 2**24}
# Touches × hidden size in one call, from which a GPU beats a core.
_GPU_CELLS = 2**16
_CALIBRATION_STEPS = 20


class Darnn(Model):
    name = "darnn"

    def __init__(
        self, vocabulary: Vocabulary, network: ImpressionNetwork, intercept: float, device: str
    ) -> None:
        """`intercept` is added to the log-odds of converting, to undo negative sampling."""
        self.vocabulary = vocabulary
        check_device(device)
        self.network = network.cpu().eval()
        self.intercept, self.device = intercept, device
        self._on_gpu: ImpressionNetwork | None = None

    def predict(self, journeys: Journeys) -> Prediction:
        """Touches older than a journey's newest 20 get no credit."""
        credit, logit, _ = self._score(journeys)
        # Shares summed in single precision miss 1 by enough to show in totals.
        credit /= journeys.total(credit)[journeys.owner]
        return Prediction(credit, _sigmoid(logit + self.intercept))

    def credit(self, journeys: Journeys) -> Floats:
        return self.predict(journeys).credit

    def click_weights(self, journeys: Journeys) -> Floats:
        """λ of each journey: the weight of click attention against impression attention."""
        return self._score(journeys)[2]

    def calibrate(self, journeys: Journeys, negative_rate: float) -> None:
        """Set the intercept so that the mean probability is the rate before negative sampling.

        Dropout and the noise of the last few steps leave a network's mean several percent off.
        """
        logit = self._score(journeys)[1]
        weights = sampling_weights(journeys.converted, negative_rate)
        rate = np.average(journeys.converted, weights=weights)
        self.intercept = math.log(negative_rate)
        for _ in range(_CALIBRATION_STEPS):
            mean = np.average(_sigmoid(logit + self.intercept), weights=weights)
            self.intercept += math.log(rate * (1 - mean) / (mean * (1 - rate)))

    def _score(self, journeys: Journeys) -> tuple[Floats, Floats, Floats]:
        """The credits, the network's log-odds and λ."""
        inputs = self.vocabulary.encode(journeys)
        network = self.network_for(int(inputs.lengths.sum()))
        device, sizes = network.embedding.weight.device, [len(journeys.time), *[len(journeys)] * 2]
        with torch.inference_mode(), full_precision():
            packer, results = Packer(inputs, device), torch.zeros(sum(sizes), device=device)
            credit, logit, click_weight = torch.split(results, sizes)
            for group in group_by_length(inputs.lengths, touches_per_pass(network)):
                batch = packer.pack(group)
                attended = network.attend(batch, network.states(batch))
                credit.scatter_(0, batch.rows, attended.credit)
                logit.scatter_(0, batch.journeys, attended.conversion_logit)
                click_weight.scatter_(0, batch.journeys, attended.click_weight)
            # The only wait for a GPU.
            credits, logits, weights = torch.split(results.cpu().double(), sizes)
        return credits.numpy(), logits.numpy(), weights.numpy()

    def network_for(self, touches: int) -> ImpressionNetwork:
        """The network, on the device for a call of this size."""
        is_large = touches * self.network.encoder.hidden_size >= _GPU_CELLS
        if choose_device(self.device, is_large).type == "cpu":
            return self.network
        if self._on_gpu is None:
            self._on_gpu = copy.deepcopy(self.network).cuda()
        return self._on_gpu

    def saved(self) -> SavedModel:
        config = {
            "embedding_size": self.network.encoder.input_size,
            "hidden_size": self.network.encoder.hidden_size,
            "intercept": self.intercept,
            "features": list(self.vocabulary.features),
            "vocabulary": self.vocabulary.values,
        }
        weights = {name: array.numpy() for name, array in self.network.state_dict().items()}
        return SavedModel(config, weights)

    @classmethod
    def restore(cls, saved: SavedModel, device: str) -> Self:
        config = saved.config
        vocabulary = Vocabulary(config["features"], config["vocabulary"])
        network = Network(vocabulary.size, config["embedding_size"], config["hidden_size"])
        weights = {name: torch.tensor(array) for name, array in saved.weights.items()}
        try:
            network.load_state_dict(weights)
        except RuntimeError as error:
            raise ValueError("the weights do not fit the network") from error
        if not np.isfinite(config["intercept"]):
            raise ValueError("the intercept is not a number")
        return cls(vocabulary, network, config["intercept"], device)


def _sigmoid(logit: Floats) -> Floats:
    probability: Floats = np.exp(-np.logaddexp(0, -logit))
    return probability


def touches_per_pass(network: ImpressionNetwork) -> int:
    """How many touches to score at once. It bounds the memory that any call needs."""
    cells = _PASS_CELLS[network.embedding.weight.device.type]
    return max(cells // network.encoder.hidden_size, 2048)
