"""Plain Pillow pipelines, for the recipes whose originals are written that way."""

import random

import numpy as np
import torch
from PIL import Image, ImageOps
from torchvision.transforms.functional import normalize, to_tensor

from benchmarks.peers.segmentation import label_tensors


def _opened(path):
    return Image.open(path).convert("RGB")


def _finished(image, recipe):
    return normalize(to_tensor(image), recipe.mean, recipe.std, inplace=True)


def _random_square(side, size):
    """A box in an image of this width and height, which must be large enough."""
    left = random.randint(0, size[0] - side)
    top = random.randint(0, size[1] - side)
    return left, top, left + side, top + side


def deeplab(dm):
    recipe = dm.recipe
    shortest, longest = (int(recipe.base_size * factor) for factor in recipe.scale_range)

    def load(record):
        image, mask = _opened(record.image), Image.open(record.mask)
        scale = random.randint(shortest, longest) / min(image.size)
        size = [int(side * scale) for side in image.size]
        image = image.resize(size, Image.BILINEAR)
        mask = mask.resize(size, Image.NEAREST)
        if min(size) < recipe.crop:
            border = tuple(max(recipe.crop - side, 0) for side in size)
            image = ImageOps.expand(image, border, recipe.fill)
            mask = ImageOps.expand(mask, border, 255)
        box = _random_square(recipe.crop, image.size)
        image, mask = image.crop(box), mask.crop(box)
        if random.random() < recipe.mirror:
            image, mask = ImageOps.mirror(image), ImageOps.mirror(mask)
        return _finished(image, recipe), *label_tensors(record, np.array(mask), recipe)

    return load


def fine_grained(dm):
    recipe = dm.recipe

    def load(record):
        image = _opened(record.image).resize((240, 240), Image.BILINEAR)
        image = image.crop(_random_square(recipe.crop, image.size))
        if random.random() < recipe.mirror:
            image = ImageOps.mirror(image)
        return _finished(image, recipe), 0

    return load


def monodepth(dm):
    recipe = dm.recipe

    def load(record):
        views = [_opened(path).resize(recipe.size[::-1], Image.BILINEAR) for path in record.files]
        if random.random() < recipe.mirror:
            views = [ImageOps.mirror(view) for view in reversed(views)]
        views = [to_tensor(view) for view in views]
        if random.random() < recipe.color:
            gamma = random.uniform(*recipe.gamma)
            gains = random.uniform(*recipe.brightness) * torch.empty(3, 1, 1).uniform_(*recipe.channel_gain)
            views = [view.pow_(gamma).mul_(gains).clamp_(0, 1) for view in views]
        return views

    return load


_PIPELINES = {"DeepLab": deeplab, "FineGrained": fine_grained, "Monodepth": monodepth}


def among_peers(benches):
    """The same contests, with Pillow in those that have a pipeline here."""
    joined = dict(benches)
    for name, pipeline in _PIPELINES.items():
        joined[name] = benches[name]._replace(peers={"Pillow": pipeline, **benches[name].peers})
    return joined
