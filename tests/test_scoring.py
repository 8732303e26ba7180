import json

import numpy as np
import pytest

from orchestrator.scoring.one_pass import one_pass_tallies
from orchestrator.scoring.tally import Tally, estimate

TRUTH = np.array([[10.0, 10, 40, 40]] * 3 + [[0, 0, 0, 0]])
# Overlaps 1, 1/3 (exactly 20 px off) and 0; the last frame has no annotation.
BOXES = np.array([[10.0, 10, 40, 40], [30, 10, 40, 40], [60, 10, 40, 40], [10, 10, 40, 40]])


@pytest.mark.parametrize(
    ("benchmark", "success", "precision"), [("folder", 27 / 63, 2 / 3), ("otb", 27 / 84, 3 / 4)]
)
def test_one_pass_by_hand(benchmark, success, precision):
    tallies = one_pass_tallies(BOXES, TRUTH, benchmark)
    values = {metric: tally.total for metric, tally in tallies.items()}
    assert values == pytest.approx({"success": success, "precision": precision, "ao": 1 / 6})


@pytest.mark.parametrize(
    ("tracker", "success", "precision"), [("CCOT", 0.6714, 0.8979), ("KCF", 0.4771, 0.6952)]
)
def test_published_results_score_as_in_pysot(shared, tracker, success, precision):
    index = json.loads((shared / "data/annotations/OTB100.json").read_text())
    tallies = [
        one_pass_tallies(
            np.loadtxt(shared / f"data/results/otb100/{tracker}/{name}.txt", delimiter=","),
            np.array(sequence["gt_rect"], float),
            "otb",
        )
        for name, sequence in index.items()
    ]
    for metric, expected in {"success": success, "precision": precision}.items():
        value = estimate([[each[metric]] for each in tallies]).value
        assert value == pytest.approx(expected, abs=2e-4)


def test_seeds_are_averaged_before_sequences():
    assert estimate([[Tally(0), Tally(0.2), Tally(0.4)], [Tally(1)]]).value == pytest.approx(0.6)


def test_the_interval_is_about_two_standard_errors():
    values = np.random.default_rng(0).normal(0.5, 0.1, 400)
    value, low, high = estimate([[Tally(each)] for each in values])
    assert (value - low, high - value) == pytest.approx([1.96 * values.std() / 20] * 2, rel=0.12)
