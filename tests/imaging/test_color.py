import colorsys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from visionfeed.imaging.color import linear, shift_hsv

EXTREMES = [[0, 0, 0], [255, 255, 255], [90, 90, 90], [255, 0, 0], [0, 255, 255], [3, 0, 1], [254, 255, 255]]
COLORS = np.vstack([EXTREMES, np.random.default_rng(0).integers(0, 256, (293, 3))]).astype(np.uint8)


def shifted(color, factor, degrees):
    hue, saturation, value = colorsys.rgb_to_hsv(*color.tolist())
    return colorsys.hsv_to_rgb((hue + degrees / 360) % 1, min(saturation * factor, 1), value)


@pytest.mark.parametrize("degrees", [0, 7, -18, 45, -60, 100, 120, -170, 180, 400])
@pytest.mark.parametrize("factor", [0, 0.6, 1, 1.5])
def test_hue_and_saturation_are_those_of_hsv(factor, degrees):
    expected = [shifted(color, factor, degrees) for color in COLORS]
    assert_allclose(shift_hsv(COLORS.reshape(15, 20, 3), factor, degrees).reshape(-1, 3), expected, atol=2)


@pytest.mark.parametrize("size", [(1, 1), (4, 1), (1, 4), (3, 1)])
def test_an_image_of_a_few_pixels_is_not_taken_for_a_scalar(size):
    colors = COLORS[-np.prod(size) :]
    image = colors.reshape(*size, 3)
    assert_allclose(shift_hsv(image, 1.4, 20).reshape(-1, 3), [shifted(each, 1.4, 20) for each in colors], atol=2)
    assert_allclose(linear(image, 1.3, -20), (1.3 * image - 20).clip(0, 255), atol=0.501)
