from math import log
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from skimage.metrics import structural_similarity

from workers.ssim import ssim
from workers.synthetic.film import SyntheticClips
from workers.trackers import TRACKERS
from workers.trackers.network import Maps
from workers.training.losses import centred_corners, losses_towards, positive_cells


def test_losses_by_hand():
    # Two cells in a 100 px crop. The box spans -10..10, so only the first cell is inside it.
    network = SimpleNamespace(search_side=100, cells_xy=torch.tensor([[0.0, 30], [0, 0]]))
    maps = Maps(
        logits=torch.tensor([[log(3), -log(4)]]),  # probabilities 3/4 and 1/5
        corners=torch.tensor([[[-10.0, 20], [-10, -5], [10, 40], [0, 5]]]),  # its top half
        quality_logits=torch.tensor([[log(4), 9]]),  # 4/5
    )
    losses = losses_towards(network, maps, torch.tensor([[40.0, 40, 20, 20]]))
    focal = -0.25 * (1 / 4) ** 2 * log(3 / 4) - 0.75 * (1 / 5) ** 2 * log(4 / 5)
    quality = -(log(4 / 5) + log(1 / 5)) / 2
    assert list(map(float, losses)) == pytest.approx([focal, quality, log(2), 1], rel=1e-5)
    assert (
        losses_towards(network, maps._replace(quality_logits=None), torch.ones(1, 4)).quality == 0
    )


@pytest.mark.parametrize(
    ("tracker", "box", "columns", "rows"),
    [
        # Cells at 127.5 + 16 (i - 7): x in 100..164 holds 111.5 to 159.5.
        ("nanotrack-v3", [100, 0, 64, 64], [6, 7, 8, 9], [0, 1, 2, 3]),
        ("nanotrack-v3", [113, 112, 16, 16], [7], [7]),
        # Cells at 151.5 + 8 (i - 9), so the first is at 79.5, and not at the paper's 4.
        ("siamfcpp-googlenet", [70, 145, 20, 16], [0, 1], [9, 10]),
    ],
)
def test_positive_cells_sit_at_the_trackers_real_offsets(tracker, box, columns, rows):
    network = TRACKERS[tracker].architecture()
    corners = centred_corners(torch.tensor([box], dtype=torch.float32), network.search_side)
    cells = positive_cells(network.cells_xy, corners)[0].nonzero()[:, 0].tolist()
    side = round(len(network.hann) ** 0.5)
    assert cells == [row * side + column for row in rows for column in columns]


@pytest.mark.parametrize("sigma", [0, 3, 40])
def test_ssim_is_scikit_images(sigma):
    clean = SyntheticClips(0, 1, 2)[0].frames.read(0)[60:187, 100:164]
    noisy = (clean + np.random.default_rng(0).normal(0, sigma, clean.shape)).clip(0, 255)
    noisy = noisy.astype(np.uint8)
    expected = structural_similarity(noisy, clean, channel_axis=2)
    assert ssim(noisy, clean) == pytest.approx(expected, abs=1e-4)
