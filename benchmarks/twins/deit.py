"""DeiT step by step, in Pillow and floats."""

import numpy as np
from PIL import Image

from benchmarks import plain
from benchmarks.twins import randaugment


def unmixed(recipe, image, plan, rng):
    """The image in grey levels. Only the erasing's noise comes from `rng`."""
    method = Image.Resampling[recipe.interpolation.upper()]
    image = plain.pillow_resize(plain.crop(image, plan.window, 0), (recipe.size, recipe.size), method)
    if plan.mirror:
        image = image[:, ::-1]
    for operation in plan.operations:
        image = randaugment.on_image(image, operation, recipe.fill)
    image = image.astype(float)
    if plan.erased:
        top, left, height, width = plan.erased
        noise = rng.normal(recipe.mean, recipe.std, (height, width, 3))
        image[top : top + height, left : left + width] = 255 * noise.clip(0, 1)
    return image


def mixed(recipe, images, labels, mix, class_count):
    """The image and the target, from those of a sample and its partner."""
    partner_weight = np.full(images[0].shape, mix.partner_weight)
    if mix.box is not None:
        top, left, height, width = mix.box
        partner_weight[:] = 0
        partner_weight[top : top + height, left : left + width] = 1
    image = (1 - partner_weight) * images[0] + partner_weight * images[1]
    own_row, partner_row = np.eye(class_count)[labels] * (1 - recipe.smoothing) + recipe.smoothing / class_count
    share = partner_weight.mean()
    return image, (1 - share) * own_row + share * partner_row
