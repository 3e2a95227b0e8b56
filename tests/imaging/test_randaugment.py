"""RandAugment's operations against timm's own."""

import numpy as np
import pytest
from numpy.random import default_rng
from PIL import Image
from scipy.ndimage import binary_erosion
from timm.data import auto_augment

from benchmarks.twins import randaugment as twin
from tests.helpers.draws import assert_equally_likely, repeat
from tests.helpers.pictures import WARP_LEVELS, difference, label_map, picture
from visionfeed.imaging import randaugment
from visionfeed.imaging.geometry import Window
from visionfeed.imaging.randaugment import Operation, whole_stage

FILL = 124, 116, 104
STRENGTHS = 0, 1 / 3, -1 / 3, 0.87, -0.9, 1, -1


def test_each_of_timms_increasing_operations_is_as_likely_in_either_direction():
    assert sorted(twin.TIMM_NAMES[name] for name in randaugment.NAMES) == sorted(
        auto_augment._RAND_INCREASING_TRANSFORMS
    )
    choices = [(name, strength) for name in twin.TIMM_NAMES for strength in (0.4, -0.4)]
    assert_equally_likely(repeat(lambda rng: randaugment.draw_operation(0.4, rng), count=6000), choices)


@pytest.mark.parametrize("name", randaugment.PHOTOMETRIC)
def test_colours_are_timms(name):
    blends = name in ("color", "contrast", "brightness", "sharpness")  # Pillow truncates these, and we round
    for seed, strength in enumerate(STRENGTHS):
        image = picture(default_rng(seed))
        if name in ("autocontrast", "equalize"):
            image = image // 2 + 40
        operation = Operation(name, strength)
        result = whole_stage(operation, image.shape[:2]).on_image(image, FILL)
        assert result.dtype == np.uint8
        assert difference(result, twin.on_image(image, operation, FILL)).max() <= (2 if blends else 0)


@pytest.mark.parametrize("name", randaugment.GEOMETRIC)
def test_geometry_is_timms(name):
    for seed, strength in enumerate(STRENGTHS):
        image = picture(default_rng(seed))
        size = image.shape[:2]
        operation = Operation(name, strength)
        stage = whole_stage(operation, size)
        # Where the image ends, OpenCV blends one pixel with the fill, and Pillow does not.
        shown = stage.placement.map(np.ones(size, bool), False)
        away_from_the_end = binary_erosion(shown, iterations=2) | binary_erosion(~shown, iterations=2)
        errors = difference(stage.on_image(image, FILL), twin.on_image(image, operation, FILL))
        assert errors[away_from_the_end].max() <= 1 + WARP_LEVELS

        mask = label_map(default_rng(seed), size)
        expected = twin.on_image(mask, operation, 255, Image.Resampling.NEAREST)
        assert np.mean(stage.placement.map(mask, 255) == expected) > 0.99


def test_a_window_of_a_chain_is_that_window_of_the_whole():
    rng = default_rng(0)
    for _ in range(150):
        image = picture(rng)
        size = image.shape[:2]
        names = rng.choice([*randaugment.GEOMETRIC, "invert"], 3)
        operations = [Operation(name, rng.uniform(-1, 1)) for name in names]
        window = Window(*rng.integers(np.subtract(size, 9)).tolist(), 9, 9)
        stages = randaugment.stages(operations, size, window)
        part = image[stages[0].source.slices]
        for operation, stage in zip(operations, stages, strict=True):
            image = whole_stage(operation, size).on_image(image, FILL)
            part = stage.on_image(part, FILL)
        assert difference(part, image[window.slices]).max() <= 1 + WARP_LEVELS
