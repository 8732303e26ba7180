"""Networks for timing a tracker whose published weights are not at hand."""

from typing import Any

import torch

from workers.trackers.base import TrackerModel, Weights
from workers.trackers.checkpoints import needed_shapes
from workers.trackers.network_model import NetworkModel
from workers.trackers.siamfcpp_tiny import SiamFcppTiny


def unfolded(model: NetworkModel[Any]) -> Any:
    """As torch initialises it, with its batch norms in place."""
    torch.manual_seed(0)
    return model.architecture().eval().requires_grad_(False)


def some_weights(model: TrackerModel) -> Weights:
    if isinstance(model, SiamFcppTiny):
        return model.read_weights(model.locate_weights())
    if not isinstance(model, NetworkModel):
        return {}
    network = unfolded(model)
    state = network.state_dict()
    return {key: state[key].numpy() for key in needed_shapes(network)}
