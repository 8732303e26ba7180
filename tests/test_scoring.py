"""Metrics on cases worked out by hand."""

import numpy as np
import pytest

from orchestrator.scoring.record import Record
from orchestrator.scoring.restart import restart_tallies
from orchestrator.scoring.rules import tally_all
from orchestrator.scoring.tally import Tally, estimate

HERE = [10.0, 10, 40, 40]
THIRD = [30.0, 10, 40, 40]  # overlaps HERE by 1/3, exactly 20 px off
AWAY = [60.0, 10, 40, 40]
NONE = [np.nan] * 4


def record(boxes, truth, **more):
    arrays = {k: np.array(v) if isinstance(v, list) else v for k, v in more.items()}
    return Record(np.array(boxes), np.array(truth), **arrays)


def values(tallies):
    return {metric: estimate(tally).value for metric, tally in tallies.items()}


def scores(benchmark, *runs):
    return values(tally_all(benchmark, [[run] for run in runs]))


@pytest.mark.parametrize(
    ("benchmark", "success", "precision", "norm_precision"),
    [("folder", 27 / 63, 2 / 3, 1 / 3), ("otb", 27 / 84, 3 / 4, 2 / 4)],
)
def test_one_pass(benchmark, success, precision, norm_precision):
    found = scores(benchmark, record([HERE, THIRD, AWAY, HERE], [HERE] * 3 + [[0, 0, 0, 0]]))
    expected = {"success": success, "precision": precision, "norm_precision": norm_precision}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert (found["ao"], found["sr50"]) == pytest.approx((1 / 6, 0))


def test_lasot():
    near = [14.0, 10, 40, 40]  # overlap 9/11, passing 17 thresholds; a tenth of the width off
    edge = [0.0, 10, 40, 40]  # the kit takes a coordinate of 0 for a missing annotation
    run = record(
        [AWAY, near, NONE, HERE, AWAY],
        [HERE, HERE, HERE, HERE, edge],
        absent=[False, False, False, True, False],
    )
    found = scores("lasot", run)
    # The first frame is replaced by the truth, and the third repeats the second.
    assert found["success"] == pytest.approx((20 + 17 + 17 + 0 + 0) / 21 / 5)
    assert found["precision"] == found["norm_precision"] == pytest.approx(4 / 5)
    assert found["norm_precision_auc"] == pytest.approx((51 + 41 + 41 + 0 + 51) / 51 / 5)


def test_got10k_pools_frames_and_moves_overhanging_boxes():
    long = record([AWAY, HERE, THIRD, AWAY], [HERE] * 4, cover=[8, 8, 1, 0], size_wh=(100, 100))
    short = record([HERE, [-30, 10, 40, 40]], [HERE, [0, 10, 40, 40]], size_wh=(100, 100))
    assert scores("got10k", long, short) == pytest.approx(
        {"ao": 7 / 9, "sr50": 2 / 3, "sr75": 2 / 3}
    )


def test_restart_metrics():
    square, half = [0.0, 0, 9, 9], [0.0, 0, 9, 4]  # 100 and 50 pixels
    # Fails at frame 2, restarts at 7, and survives the 13 frames from there.
    markers = [1, 3, 2, 0, 0, 0, 0, 1] + [3] * 12
    boxes = [square, half] + [NONE] * 5 + [square] * 11 + [half] * 2
    found = values(restart_tallies([[record(boxes, [square] * 20, markers=markers)]], (3, 14)))
    failed = [0.5 / (length - 1) for length in range(3, 15)]
    survived = [1] * 9 + [10.5 / 11, 11 / 12]  # lengths 3 to 13
    curve = [(a + b) / 2 for a, b in zip(failed, survived, strict=False)] + failed[-1:]
    expected = {"accuracy": 2 / 3, "robustness": 5, "failures": 1, "eao": np.mean(curve)}
    assert found == pytest.approx(expected)


def test_long_term():
    square, half = [0.0, 0, 9, 9], [0.0, 0, 9, 4]
    first = record(
        [square, square, half, square], [square] * 3 + [NONE], confidence=[np.nan, 0.9, 0.8, 0.3]
    )
    second = record([square, square, AWAY], [square] * 3, confidence=[np.nan, 0.7, 0.2])
    # The best threshold is 0.7. Precisions are 1.5 / 2 and 1; recalls 1.5 / 3 and 1 / 3.
    precision, recall = 7 / 8, 5 / 12
    f_score = 2 * precision * recall / (precision + recall)
    assert scores("vot2018-lt", first, second) == pytest.approx(
        {"lt_precision": precision, "lt_recall": recall, "f_score": f_score}
    )


def test_fake_metrics_score_against_the_fake_boxes():
    found = scores("otb", record([HERE, AWAY, AWAY], [HERE] * 3, fake_xywh=[NONE, AWAY, AWAY]))
    assert (found["ao"], found["fake_ao"], found["fake_precision"]) == (0, 1, 1)


def test_seeds_are_averaged_before_sequences():
    good, bad = (record([HERE, box], [HERE] * 2) for box in (HERE, AWAY))
    assert values(tally_all("otb", [[good, bad, bad, bad], [good]]))["ao"] == pytest.approx(5 / 8)


def test_the_interval_is_about_two_standard_errors():
    sample = np.random.default_rng(0).normal(0.5, 0.1, 400)
    value, low, high = estimate(Tally([(each, 1) for each in sample]))
    assert (value - low, high - value) == pytest.approx([1.96 * sample.std() / 20] * 2, rel=0.12)
