"""Weights for timing a tracker whose published ones are not at hand."""

import torch

from workers.trackers.base import Weights
from workers.trackers.checkpoints import needed_shapes
from workers.trackers.siamese import SiameseModel
from workers.trackers.siamfcpp_tiny import SiamFcppTiny


def some_weights(model: SiameseModel) -> Weights:
    if isinstance(model, SiamFcppTiny):
        return model.read_weights(model.locate_weights())
    torch.manual_seed(0)
    network = model.architecture()
    state = network.state_dict()
    return {key: state[key].numpy() for key in needed_shapes(network)}
