import cv2
import numpy as np
import pytest
from PIL import Image

from tests.helpers.pictures import WARP_LEVELS
from visionfeed.imaging.geometry import Window, bilinear_window, nearest_sources


def test_nearest_pixels_are_opencvs_and_pillows():
    sizes = np.random.default_rng(0).integers(1, 2100, (1500, 2)).tolist()
    for source, target in [*sizes, *((375, side) for side in range(256, 1027)), (1024, 1792), (500, 750)]:
        ruler = np.arange(source, dtype=np.int32)[None]
        by_opencv = cv2.resize(ruler, (target, 1), interpolation=cv2.INTER_NEAREST)[0]
        by_pillow = np.asarray(Image.fromarray(ruler).resize((target, 1), Image.Resampling.NEAREST))[0]
        assert np.array_equal(nearest_sources(source, target, "floor"), by_opencv)
        assert np.array_equal(nearest_sources(source, target, "center"), by_pillow)


@pytest.mark.parametrize("channels", [(), (3,), (5,)])
def test_a_window_is_that_of_the_whole_resized_image(channels):
    """Only the pixels around the window are read, and noise shows any that are missing at its border."""
    rng = np.random.default_rng(0)
    for _ in range(200):
        image = rng.integers(256, size=(*rng.integers(1, 40, 2), *channels), dtype=np.uint8)
        height, width = rng.integers(1, 60, 2).tolist()
        top, left, mirror = int(rng.integers(height)), int(rng.integers(width)), rng.random() < 0.5
        window = Window(top, left, *rng.integers(1, 30, 2).tolist()).clip((height, width))
        whole = cv2.resize(np.float32(image[:, ::-1] if mirror else image), (width, height))
        made = bilinear_window(image, (height, width), window, mirror)
        np.testing.assert_allclose(made, whole[window.slices], atol=WARP_LEVELS + 1)
