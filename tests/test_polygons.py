import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapely import Polygon

from workers.polygons import corners_of, pixel_overlaps, regions, upright_boxes

FAR = (np.inf, np.inf)
whole_boxes = st.tuples(*[st.integers(-10, 30)] * 2, *[st.integers(1, 30)] * 2)


def overlap(a, b, last_pixel=FAR):
    return pixel_overlaps(*(regions([each])[1] for each in (a, b)), last_pixel).item()


def turned(x, y, w, h, angle):
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return ((x, y) + np.array([[-w, -h], [w, -h], [w, h], [-w, h]]) / 2 @ axes).ravel().tolist()


def test_by_hand():
    assert overlap([10, 10, 10, 10], [15, 10, 10, 10]) == 0.375  # 6 of 16 columns; pysot agrees
    assert overlap([10, 10, 10, 10], [15, 10, 10, 10], (20, 99)) == 6 / 11
    assert overlap([10, 10, 10, 10], [20, 10, 10, 10]) == 0  # touching is not overlapping
    assert overlap([10, 10, 10, 10], [np.nan] * 4) == 0
    # A diamond's rows hold 3, 5 and 3 pixels; its two tips are lone points, which fill none.
    assert overlap([2, 0, 4, 2, 2, 4, 0, 2], [0, 0, 4, 4]) == 11 / 25


@given(whole_boxes, whole_boxes)
def test_rectangles_count_pixels_with_their_borders(a, b):
    masks = np.zeros((2, 41, 41), bool)
    for mask, (x, y, w, h) in zip(masks, (a, b), strict=True):
        mask[max(y, 0) : max(y + h + 1, 0), max(x, 0) : max(x + w + 1, 0)] = True
    shared = masks.all(axis=0)
    is_an_area = min(shared.any(axis=0).sum(), shared.any(axis=1).sum()) > 1
    expected = shared.sum() / masks.any(axis=0).sum() if is_an_area else 0
    assert overlap(a, b, (40, 40)) == pytest.approx(expected)


@given(
    *[st.builds(turned, *[st.floats(900, 1100)] * 2, *[st.floats(200, 600)] * 2, st.floats(0, 4))]
    * 2
)
def test_large_polygons_approach_their_exact_overlap(a, b):
    first, second = (Polygon(np.reshape(each, (4, 2))) for each in (a, b))
    exact = first.intersection(second).area / first.union(second).area
    assert overlap(a, b) == pytest.approx(exact, abs=0.015)


def test_starting_boxes_by_hand():
    assert upright_boxes(corners_of(np.array([[10.0, 20, 30, 40]]))).tolist() == [[10, 20, 31, 41]]
    side = 4 / np.sqrt(2) + 1  # half the enclosing area
    expected = [2 - (side - 1) / 2] * 2 + [side] * 2
    assert upright_boxes(np.array([[2.0, 0, 4, 2, 2, 4, 0, 2]]))[0] == pytest.approx(expected)
