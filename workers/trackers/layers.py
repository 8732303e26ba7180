"""Building blocks that tracker networks share."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


class ImageNetInput(nn.Module):
    """From BGR, 0 to 255, to the standardised RGB that ImageNet backbones expect."""

    mean_rgb: Tensor
    deviation_rgb: Tensor

    def __init__(
        self,
        mean_rgb: tuple[float, ...] = (0.485, 0.456, 0.406),
        deviation_rgb: tuple[float, ...] = (0.229, 0.224, 0.225),
    ) -> None:
        super().__init__()
        for name, values in {"mean_rgb": mean_rgb, "deviation_rgb": deviation_rgb}.items():
            self.register_buffer(name, 255 * torch.tensor(values)[:, None, None], persistent=False)

    def forward(self, images_bgr: Tensor) -> Tensor:
        return (images_bgr.flip(1) - self.mean_rgb) / self.deviation_rgb


def conv_norm(
    inputs: int,
    outputs: int,
    kernel: int = 1,
    stride: int = 1,
    *,
    padding: int = 0,
    dilation: int = 1,
    groups: int = 1,
    bias: bool = False,
) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, groups, bias)
    return convolution, nn.BatchNorm2d(outputs)


def correlate_channels(search: Tensor, kernels: Tensor, padding: int = 0) -> Tensor:
    """Slide each channel of each template over the same channel of its own search features."""
    flat = search.flatten(0, 1)[None]
    weights = kernels.flatten(0, 1)[:, None]
    response = nn.functional.conv2d(flat, weights, padding=padding, groups=len(weights))
    return response.reshape(*search.shape[:2], *response.shape[2:])


def freeze(network: nn.Module) -> None:
    """Fix the weights, and fold each batch norm into the convolution before it."""
    network.eval()
    for block in list(network.modules()):
        for (first_name, first), (second_name, second) in pairwise(list(block.named_children())):
            # Outside a sequence, only names such as conv2 and bn2 show that one feeds the other.
            named_alike = second_name == first_name.replace("conv", "bn")
            chained = isinstance(block, nn.Sequential) or named_alike
            if chained and isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                setattr(block, first_name, fuse_conv_bn_eval(first, second))
                setattr(block, second_name, nn.Identity())
    network.requires_grad_(False)
