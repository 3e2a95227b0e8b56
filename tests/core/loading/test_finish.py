import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from visionfeed.core.loading.finish import finish_into
from visionfeed.detection import DETR


@pytest.mark.parametrize("frames", [(), (2,)])
@pytest.mark.parametrize(
    "sizes", [[(5, 7)] * 3, [(5, 7)], [(1, 1)] * 4, [(1, 1)], [(5, 3), (2, 7), (5, 7)], [(4, 1), (1, 4), (1, 1)]]
)
def test_every_value_of_used_memory_is_written(sizes, frames):
    recipe = DETR()
    images = np.random.default_rng(0).integers(1, 256, (len(sizes), *frames, 3, *np.max(sizes, axis=0)), np.uint8)
    mean, std = np.reshape([recipe.mean, recipe.std], (2, 3, 1, 1))
    expected = np.zeros(images.shape)
    for image, place, (height, width) in zip(images, expected, sizes, strict=True):
        place[..., :height, :width] = (image[..., :height, :width] / 255 - mean) / std

    batch = {"image": images, "size": np.array(sizes)}
    finished = finish_into(batch, recipe, lambda shape, dtype: np.full(shape, np.nan, dtype))
    assert_allclose(finished["image"], expected, atol=1e-5)


@pytest.mark.parametrize("width", [3, 20, 100])
def test_a_sample_is_the_same_to_the_last_bit_beside_a_wider_one(width):
    images = np.random.default_rng(0).integers(0, 256, (2, 3, 64, 128), np.uint8)
    sizes = np.array([(64, width), (64, 128)])
    beside = finish_into({"image": images, "size": sizes}, DETR(), np.empty)["image"]
    alone = finish_into({"image": images[:1, ..., :width].copy(), "size": sizes[:1]}, DETR(), np.empty)["image"]
    assert_array_equal(beside[0, ..., :width], alone[0])
