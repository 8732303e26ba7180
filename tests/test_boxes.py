import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.boxes import Box, overlap, overlaps

whole_boxes = st.builds(Box, *[st.integers(0, 20)] * 4)


def test_overlap_by_hand():
    assert overlap(Box(10, 10, 10, 10), Box(15, 10, 10, 10)) == pytest.approx(1 / 3)
    assert overlap(Box(0, 0, 10, 10), Box(10, 0, 10, 10)) == 0


@given(whole_boxes, whole_boxes)
def test_both_forms_count_pixels(a, b):
    masks = np.zeros((2, 40, 40), bool)
    for mask, (x, y, w, h) in zip(masks, (a, b), strict=True):
        mask[y : y + h, x : x + w] = True
    expected = masks.all(axis=0).sum() / max(1, masks.any(axis=0).sum())
    assert overlap(a, b) == pytest.approx(expected)
    assert overlaps(np.array([a], float), np.array([b], float))[0] == pytest.approx(expected)


def test_nan_overlaps_nothing():
    assert overlaps(np.full((1, 4), np.nan), np.ones((1, 4)))[0] == 0
    assert overlap(Box(*[np.nan] * 4), Box(1, 1, 1, 1)) == 0
