"""Success, precision and average overlap of a track that is never restarted."""

import numpy as np

from orchestrator.scoring.tally import Tally
from workers.boxes import Floats, is_valid, overlaps

SUCCESS_THRESHOLDS = np.linspace(0, 1, 21)
PRECISION_PIXELS = 20


def one_pass_tallies(boxes_xywh: Floats, truth_xywh: Floats, benchmark: str) -> dict[str, Tally]:
    annotated = is_valid(truth_xywh)
    iou = overlaps(boxes_xywh, truth_xywh)
    thresholds_passed = np.searchsorted(SUCCESS_THRESHOLDS, iou, side="left")
    true_centres = _centres(truth_xywh)
    is_near = np.hypot(*(_centres(boxes_xywh) - true_centres).T) <= PRECISION_PIXELS
    counted = annotated
    if benchmark == "otb":  # as pysot: a frame without annotation fails success, passes precision
        counted = np.ones_like(annotated)
        is_near |= ~(true_centres > 0).all(axis=1)
    return {
        "success": _mean(thresholds_passed[counted] / len(SUCCESS_THRESHOLDS)),
        "precision": _mean(is_near[counted]),
        "ao": _mean(iou[1:][annotated[1:]]),
    }


def _centres(boxes_xywh: Floats) -> Floats:
    return boxes_xywh[:, :2] + (boxes_xywh[:, 2:] - 1) / 2


def _mean(values: Floats) -> Tally:
    """Every sequence weighs the same, unless it has no frame to judge."""
    return Tally(float(values.mean())) if len(values) else Tally(0, 0)
