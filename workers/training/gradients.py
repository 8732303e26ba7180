"""The gradient of the training loss with respect to a frozen network's crops."""

import copy
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from workers.device import Device
from workers.engines.base import as_network_input
from workers.engines.batched import replayable, use_exact_float32
from workers.trackers.network import SiameseNetwork
from workers.training.losses import LOSSES


class Gradients(NamedTuple):
    losses: Tensor  # the fields of `Losses`
    search: Tensor  # shaped like the crops
    template: Tensor


class CropGradients:
    def __init__(
        self,
        network: SiameseNetwork,
        loss_weights: tuple[float, float, float],
        device: Device,
        loss: str = "training",
    ) -> None:
        use_exact_float32()
        self.device = torch.device(device.name)
        self._network = network.to(self.device)
        if self.device.type == "cpu":
            _tune_for_cpu(network)
        self._loss_weights = loss_weights
        self._losses = LOSSES[loss]
        self._graphs: dict[tuple[int, bool], tuple[list[Tensor], Callable[[], Gradients]]] = {}

    def __call__(
        self, templates_bgr: Tensor, searches_bgr: Tensor, boxes_xywh: Tensor, *, of_template: bool
    ) -> Gradients:
        """For uint8 crops, and the boxes that they should announce. Valid until the next call."""
        inputs = templates_bgr, searches_bgr, boxes_xywh
        if (shape := (len(boxes_xywh), of_template)) not in self._graphs:
            fixed = [tensor.clone() for tensor in inputs]
            compute = partial(self._compute, of_template, *fixed)
            self._graphs[shape] = fixed, replayable(compute, self.device)
        fixed, replay = self._graphs[shape]
        for slot, tensor in zip(fixed, inputs, strict=True):
            slot.copy_(tensor)
        return replay()

    def _compute(self, of_template: bool, *inputs: Tensor) -> Gradients:
        templates_bgr, searches_bgr, boxes_xywh = inputs
        templates = as_network_input(templates_bgr).requires_grad_(of_template)
        searches = as_network_input(searches_bgr).requires_grad_()
        network = self._network
        losses = self._losses(network, network(searches, *network.embed(templates)), boxes_xywh)
        weighted = [weight * loss for weight, loss in zip(self._loss_weights, losses, strict=False)]
        crops = [searches, templates] if of_template else [searches]
        search, *template = torch.autograd.grad(torch.stack(weighted).sum(), crops)
        return Gradients(
            torch.stack(losses).detach(),
            search.permute(0, 2, 3, 1),
            template[0].permute(0, 2, 3, 1) if template else search.new_zeros(0),
        )


GradientsBySide = Callable[[int, str], CropGradients]


def gradients_by_side(network: SiameseNetwork, device: Device) -> GradientsBySide:
    """For a network that is also tracking: a copy for each search size and loss, on first use."""
    return cache(
        lambda side, loss: CropGradients(
            copy.deepcopy(network.resized(side)), (1, 1, 1), device, loss
        )
    )


def _tune_for_cpu(network: nn.Module) -> None:
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1):
            # Dilation means nothing to one pixel, but makes torch use oneDNN for small batches.
            layer.dilation = (2, 2)
