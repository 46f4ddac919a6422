"""What a feed-forward network has learnt."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch.stored import Stored


@dataclass(frozen=True)
class Perceptron(Stored):
    """Logistic hidden layers and a hyperbolic-tangent output layer.

    Each of `layers` is (units, inputs + 1), with the bias last. `centre` and `half_range` bring the training
    inputs to [-1, 1]. The errors are mean squares on the outputs' scale of 0 to 1, from the starting weights
    onwards; `validation_errors` is empty where nothing was held out. The weights are those of `best_epoch`.
    """

    centre: np.ndarray
    half_range: np.ndarray
    layers: tuple[np.ndarray, ...]
    training_errors: np.ndarray
    validation_errors: np.ndarray
    best_epoch: int
    stopped_by: str

    def outputs(self, features: np.ndarray) -> np.ndarray:
        """(rows, features) -> (rows, outputs), between 0 and 1."""
        scaled = (features - self.centre) / self.half_range
        return (activations(self.layers, scaled.T)[-1].T + 1) / 2


def activations(layers: Sequence[np.ndarray], inputs: np.ndarray) -> list[np.ndarray]:
    """The (features, rows) inputs, then each layer's (units, rows) values."""
    values = [inputs]
    for number, weights in enumerate(layers, start=1):
        # logsig(n) = (1 + tanh(n / 2)) / 2, which cannot overflow.
        hidden = number < len(layers)
        scaled = weights / 2 if hidden else weights
        net = scaled[:, :-1] @ values[-1]
        net += scaled[:, -1:]
        np.tanh(net, out=net)
        if hidden:
            net += 1
            net /= 2
        values.append(net)
    return values
