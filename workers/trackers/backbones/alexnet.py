"""AlexNet as Siamese trackers use it: unpadded, with batch norms, at stride 8."""

from collections import OrderedDict

from torch import nn

from workers.trackers.layers import conv_norm

STAGES = (  # inputs, outputs, kernel, stride, pooled
    (3, 96, 11, 2, True),
    (96, 256, 5, 1, True),
    (256, 384, 3, 1, False),
    (384, 384, 3, 1, False),
    (384, 256, 3, 1, False),
)


def alexnet() -> nn.Sequential:
    """With SiamFC++'s keys. The stages' layers, chained into one sequence, have pysot's."""
    stages = nn.Sequential()
    for number, (inputs, outputs, kernel, stride, pooled) in enumerate(STAGES, 1):
        convolution, norm = conv_norm(inputs, outputs, kernel, stride, bias=True)
        layers: OrderedDict[str, nn.Module] = OrderedDict(conv=convolution, bn=norm)
        if pooled:  # commutes with the ReLU, and leaves it a quarter of the work
            layers["pool"] = nn.MaxPool2d(3, 2)
        if number < len(STAGES):
            layers["relu"] = nn.ReLU()
        stages.add_module(f"conv{number}", nn.Sequential(layers))
    return stages
