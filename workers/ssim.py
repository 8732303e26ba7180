"""Structural similarity (Wang et al., 2004), with scikit-image's defaults."""

import cv2
import numpy as np

from workers.frames import Frame

WINDOW = 7
C1, C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
SAMPLE_VARIANCE = WINDOW**2 / (WINDOW**2 - 1)


def ssim(first: Frame, second: Frame) -> float:
    """The mean over three channels; NaN for images smaller than the window."""
    if min(first.shape[:2]) < WINDOW:
        return np.nan
    a, b = first.astype(np.float32), second.astype(np.float32)
    inner = (slice(WINDOW // 2, -(WINDOW // 2)),) * 2
    mean_a, mean_b, squares, product = (
        cv2.blur(values, (WINDOW, WINDOW))[inner] for values in (a, b, a * a + b * b, a * b)
    )
    mean_squares, mean_product = mean_a**2 + mean_b**2, mean_a * mean_b
    variances = SAMPLE_VARIANCE * (squares - mean_squares)
    covariance = SAMPLE_VARIANCE * (product - mean_product)
    luminance = (2 * mean_product + C1) / (mean_squares + C1)
    return float((luminance * (2 * covariance + C2) / (variances + C2)).mean())
