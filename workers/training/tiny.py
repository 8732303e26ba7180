"""Train the weights of `siamfcpp-tiny`: python -m workers.training.tiny OUT.safetensors"""

import argparse
import re
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from workers.device import tune_process
from workers.engines.base import as_network_input
from workers.randomness import generator_for
from workers.synthetic.film import SyntheticClips
from workers.trackers.checkpoints import needed_shapes
from workers.trackers.download import Download
from workers.trackers.siamfcpp_tiny import SiamFcppTiny, TinyNetwork
from workers.training.losses import losses_towards
from workers.training.pairs import PairSampler, Source

IMAGENET_BACKBONE = Download(
    "https://huggingface.co/timm/mobilenetv3_small_100.lamb_in1k/resolve/main/model.safetensors",
    "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
)
CLIPS = SyntheticClips(seed=2**32, clips=2**40, length=60)  # a seed that no job is likely to use
BATCH_SIZE = 16
PEAK_LEARNING_RATE = 4e-3
BOX_WEIGHT = 3  # as SiamFC++ itself is trained


class Pairs(Dataset[tuple[Tensor, ...]]):
    def __init__(self, count: int, network: TinyNetwork) -> None:
        self._count = count
        self._sampler = PairSampler([Source(CLIPS)], SiamFcppTiny().framing(network))

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        return tuple(map(torch.tensor, self._sampler.draw(generator_for("tiny", index))))


def train(network: TinyNetwork, steps: int) -> list[float]:
    """Returns each step's loss."""
    with torch.no_grad():  # start by expecting no target, and a box of the usual size
        network.head.cls_score_p5.get_parameter("bn.bias").fill_(-3)
        network.head.bi.fill_(np.log(2))
        network.head.si.fill_(0.4)
    network.train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    network.backbone.eval()
    learnable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(learnable, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, PEAK_LEARNING_RATE, steps, pct_start=0.1
    )
    history = []
    # One core draws pairs while the other learns from them.
    batches = DataLoader(Pairs(steps * BATCH_SIZE, network), BATCH_SIZE, num_workers=1)
    for templates, searches, boxes in (bar := tqdm(batches, mininterval=10)):
        maps = network(as_network_input(searches), *network.embed(as_network_input(templates)))
        sums = losses_towards(network, maps, boxes)
        loss = (sums.classification + sums.quality + BOX_WEIGHT * sums.box) / sums.positives
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(learnable, 5)
        optimizer.step()
        schedule.step()
        history.append(loss.item())
        bar.set_postfix(loss=np.mean(history[-100:]), refresh=False)
    return history


def load_timm_weights(backbone: nn.Module, path: Path) -> None:
    """timm has the same layers in the same order, under other names."""
    theirs = load_file(path)
    first_block = "conv_dw bn1 se.conv_reduce se.conv_expand conv_pw bn2"
    later_block = "conv_pw bn1 conv_dw bn2 se.conv_reduce se.conv_expand conv_pwl bn3"
    blocks = sorted({match[0] for key in theirs if (match := re.match(r"blocks\.\d\.\d", key))})
    names = ["conv_stem", "bn1"] + [
        f"{block}.{layer}"
        for block in blocks
        for layer in (first_block if block == blocks[0] else later_block).split()
        if f"{block}.{layer}.weight" in theirs
    ]
    layers = [layer for layer in backbone.modules() if hasattr(layer, "weight")]
    for layer, name in zip(layers, names, strict=False):  # theirs goes on to stride 32
        shapes = needed_shapes(layer)
        layer.load_state_dict({k: theirs[f"{name}.{k}"].reshape(s) for k, s in shapes.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=2500)
    arguments = parser.parse_args()
    tune_process(1)
    torch.manual_seed(0)
    network = TinyNetwork()
    load_timm_weights(network.backbone, IMAGENET_BACKBONE.fetch())
    train(network, arguments.steps)
    state = network.state_dict()
    weights = {key: state[key].contiguous() for key in needed_shapes(network)}
    save_file(
        weights, arguments.out, {"backbone": IMAGENET_BACKBONE.url, "steps": str(arguments.steps)}
    )


if __name__ == "__main__":
    main()
