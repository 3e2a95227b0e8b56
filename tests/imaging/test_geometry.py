import cv2
import numpy as np
from PIL import Image

from visionfeed.imaging.geometry import nearest_sources


def test_nearest_pixels_are_opencvs_and_pillows():
    sizes = np.random.default_rng(0).integers(1, 2100, (1500, 2)).tolist()
    for source, target in [*sizes, *((375, side) for side in range(256, 1027)), (1024, 1792), (500, 750)]:
        ruler = np.arange(source, dtype=np.int32)[None]
        by_opencv = cv2.resize(ruler, (target, 1), interpolation=cv2.INTER_NEAREST)[0]
        by_pillow = np.asarray(Image.fromarray(ruler).resize((target, 1), Image.Resampling.NEAREST))[0]
        assert np.array_equal(nearest_sources(source, target, "floor"), by_opencv)
        assert np.array_equal(nearest_sources(source, target, "center"), by_pillow)
