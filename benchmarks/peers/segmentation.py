"""The peers of the segmentation recipes."""

import albumentations as A
import cv2
import numpy as np
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

import visionfeed as vf
from benchmarks import plain
from benchmarks.peers.common import (
    Bench,
    albumentations_finish,
    normalized,
    read_with_opencv,
    read_with_pillow,
    torchvision_finish,
)
from benchmarks.twins import mmseg
from visionfeed.segmentation import DFN, DeepLab, MMSeg
from visionfeed.tools import synthetic


def _mask(record):
    return np.array(Image.open(record.mask))


def label_tensors(record, mask, recipe):
    if record.values:
        table = np.full(256, 255, np.uint8)
        table[list(record.values)] = list(record.values.values())
        mask = cv2.LUT(mask, table)
    planes = [mask, plain.edges(mask)] if recipe.edges else [mask]
    return [torch.from_numpy(np.ascontiguousarray(plane)).long() for plane in planes]


def plain_segmentation(dm):
    recipe, steps = dm.recipe, getattr(plain, type(dm.recipe).__name__.lower())

    def load(record):
        image, mask = read_with_opencv(record.image), _mask(record)
        if record.values:
            mask = np.array([record.values.get(value, 255) for value in range(256)], np.uint8)[mask]
        image, *labels = steps(recipe, image, mask, recipe._plan(mask.shape, np.random.default_rng()))
        return normalized(image, recipe), *(torch.from_numpy(plane.astype(np.int64)) for plane in labels)

    return load


def torchvision_segmentation(dm):
    recipe = dm.recipe
    if hasattr(recipe, "scales"):
        side = min(Image.open(dm.train_set.path(0)).size)
        resize = v2.RandomChoice([v2.Resize(int(side * scale), antialias=False) for scale in recipe.scales])
    else:
        resize = v2.RandomResize(256, 1027)
    crop = v2.RandomCrop(recipe.crop, pad_if_needed=True, fill={tv_tensors.Image: recipe.fill, tv_tensors.Mask: 255})
    steps = v2.Compose([resize, crop, v2.RandomHorizontalFlip(), *torchvision_finish(recipe)])

    def load(record):
        image, mask = steps(read_with_pillow(record.image), tv_tensors.Mask(_mask(record)))
        return image, *label_tensors(record, mask.contiguous().numpy(), recipe)

    return load


def albumentations_segmentation(dm):
    recipe = dm.recipe
    if hasattr(recipe, "scales"):
        resize = A.OneOf([A.RandomScale((scale - 1, scale - 1), p=1) for scale in recipe.scales], p=1)
    else:
        resize = A.SmallestMaxSize(list(range(256, 1027)), area_for_downscale="image")
    crop = A.RandomCrop(recipe.crop, recipe.crop, pad_if_needed=True, fill=recipe.fill, fill_mask=255)
    steps = A.Compose([resize, crop, A.HorizontalFlip(), *albumentations_finish(recipe)])

    def load(record):
        out = steps(image=read_with_opencv(record.image), mask=_mask(record))
        return out["image"], *label_tensors(record, out["mask"].numpy(), recipe)

    return load


def _crop_with_several_classes(mask, recipe, rng):
    """Neither library limits a class's share, so this is the loop that their users write. It gives two slices."""
    height, width = np.minimum(mask.shape, recipe.crop)
    for _ in range(11):
        top = rng.integers(mask.shape[0] - height + 1)
        left = rng.integers(mask.shape[1] - width + 1)
        window = slice(top, top + height), slice(left, left + width)
        counts = cv2.calcHist([mask[window]], [0], None, [255], [0, 255])
        if counts.max() < recipe.max_class_share * counts.sum():
            break
    return window


def torchvision_mmseg(dm):
    recipe, rng = dm.recipe, np.random.default_rng()
    resize = v2.RandomResize(256, 1025, antialias=False)
    hue = recipe.hue / 360
    recolor = v2.RandomPhotometricDistort(contrast=recipe.contrast, saturation=recipe.saturation, hue=(-hue, hue))
    steps = v2.Compose([v2.RandomHorizontalFlip(), recolor])
    finish = v2.Compose(torchvision_finish(recipe))

    def load(record):
        image, mask = resize(read_with_pillow(record.image), tv_tensors.Mask(_mask(record)))
        rows, columns = _crop_with_several_classes(mask.numpy(), recipe, rng)
        image, mask = steps(tv_tensors.Image(image[:, rows, columns]), tv_tensors.Mask(mask[rows, columns]))
        padding = [0, 0, recipe.crop - mask.shape[1], recipe.crop - mask.shape[0]]
        image = finish(v2.functional.pad(image, padding, fill=list(recipe.fill)))
        mask = v2.functional.pad(mask, padding, fill=255)
        return image, *label_tensors(record, mask.contiguous().numpy(), recipe)

    return load


def albumentations_mmseg(dm):
    recipe, rng = dm.recipe, np.random.default_rng()
    resize = A.Compose([A.SmallestMaxSize(list(range(256, 1025)))])
    steps = A.Compose(
        [
            A.HorizontalFlip(),
            A.RandomBrightnessContrast(recipe.brightness_shift / 255, 0.5, p=0.75),  # one of the two runs 3 times in 4
            A.HueSaturationValue(recipe.hue / 2, 64, 0, p=0.75),
            A.PadIfNeeded(recipe.crop, recipe.crop, position="top_left", fill=recipe.fill, fill_mask=255),
            *albumentations_finish(recipe),
        ]
    )

    def load(record):
        whole = resize(image=read_with_opencv(record.image), mask=_mask(record))
        window = _crop_with_several_classes(whole["mask"], recipe, rng)
        out = steps(image=whole["image"][window], mask=whole["mask"][window])
        return out["image"], *label_tensors(record, out["mask"].numpy(), recipe)

    return load


def plain_mmseg(dm):
    recipe = dm.recipe

    def load(record):
        image, mask = read_with_opencv(record.image), _mask(record)
        image, mask, *_ = mmseg.mmseg(recipe, image, mask, recipe._plan(mask, np.random.default_rng()))
        return normalized(image, recipe), *label_tensors(record, mask, recipe)

    return load


BENCHES = {
    "DFN": Bench(
        vf.SegmentationDataModule,
        DFN(),
        4,
        lambda at: synthetic.cityscapes(at, 6, 1, (1024, 2048)),
        {"torchvision": torchvision_segmentation, "albumentations": albumentations_segmentation},
        plain_segmentation,
    ),
    "DeepLab": Bench(
        vf.SegmentationDataModule,
        DeepLab(),
        16,
        lambda at: synthetic.voc(at, 40, 1, (375, 500)),
        {"torchvision": torchvision_segmentation, "albumentations": albumentations_segmentation},
        plain_segmentation,
    ),
    "MMSeg": Bench(
        vf.SegmentationDataModule,
        MMSeg(),
        16,
        lambda at: synthetic.voc(at, 40, 1, (375, 500)),
        {"torchvision": torchvision_mmseg, "albumentations": albumentations_mmseg},
        plain_mmseg,
    ),
}
