"""Trackers that are a torch network with a published checkpoint."""

from abc import abstractmethod
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

import torch
from torch import nn

from workers.errors import InputError
from workers.trackers import TRACKERS
from workers.trackers.base import TrackerModel, Weights
from workers.trackers.checkpoints import (
    ShapesOnly,
    describe_mismatch,
    needed_shapes,
    read_checkpoint,
)
from workers.trackers.layers import freeze

Network = TypeVar("Network", bound=nn.Module)


class NetworkModel(TrackerModel, Generic[Network]):
    unused_prefixes: ClassVar[tuple[str, ...]] = ()

    @staticmethod
    @abstractmethod
    def architecture() -> Network: ...

    @classmethod
    def may_ignore(cls, key: str) -> bool:
        """Whether a checkpoint may hold this key, which the network lacks."""
        return key.startswith(cls.unused_prefixes)

    def read_weights(self, path: Path) -> Weights:
        weights, network = read_checkpoint(path), self.outline()
        if mismatch := describe_mismatch(weights, network, self.may_ignore):
            for name in TRACKERS.import_paths:
                other = TRACKERS[name]
                if issubclass(other, NetworkModel) and other._fits(weights):
                    mismatch += f". It looks like a checkpoint of {name}"
            raise InputError(f"{path}: these weights do not fit the tracker: {mismatch}")
        return {key: weights[key] for key in needed_shapes(network)}

    def network(self, weights: Weights) -> Network:
        network = self.outline()
        network.load_state_dict({key: torch.tensor(values) for key, values in weights.items()})
        freeze(network)
        return network

    @classmethod
    def outline(cls) -> Network:
        """The network with no values in its weights."""
        with ShapesOnly():
            return cls.architecture()

    @classmethod
    def _fits(cls, weights: Weights) -> bool:
        return not describe_mismatch(weights, cls.outline(), cls.may_ignore)
