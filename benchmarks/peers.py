"""The same recipes for a stock DataLoader: step by step, with torchvision v2, and with albumentations.

Each is written as its library's documentation advises: uint8 until the last step, cropping and resizing before
colour, and OpenCV's decoder for albumentations. Where a library lacks a step it gets the nearest one, so edges
come from the crop alone, and albumentations antialiases with INTER_AREA where the recipe antialiases.
"""

import os
import random

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import cv2
import numpy as np
import torch
from PIL import Image
from torch.utils.data import Dataset
from torchvision import tv_tensors
from torchvision.transforms import v2

from benchmarks import plain
from visionfeed.imaging.decode import read_image, read_values


class Peer(Dataset):
    """Loads the records of a DataModule's training set with one of the functions below."""

    def __init__(self, dm, load):
        self.records, self.load = list(dm.train_set.records), load(dm)

    def __len__(self):
        return len(self.records)

    def __getitem__(self, index):
        return self.load(self.records[index])


def start_worker(_):
    cv2.setNumThreads(0)


def decoding_alone(dm):
    def load(record):
        for file in record.files:
            read_values(file) if file == getattr(record, "mask", None) else read_image(file)
        return 0

    return load


def _opencv(path):
    return cv2.imread(path, cv2.IMREAD_COLOR_RGB)


def _pillow(path):
    return v2.functional.to_image(Image.open(path).convert("RGB"))


def _mask(record):
    return np.array(Image.open(record.mask))


def _labels(record, mask, recipe):
    if record.values:
        table = np.full(256, 255, np.uint8)
        table[list(record.values)] = list(record.values.values())
        mask = cv2.LUT(mask, table)
    planes = [mask, plain.edges(mask)] if recipe.edges else [mask]
    return [torch.from_numpy(np.ascontiguousarray(plane)).long() for plane in planes]


def _objects(record, dm):
    return np.array(record.boxes, np.float32).clip(0), np.array([dm.classes.index(name) for name in record.labels])


def _matched(boxes, labels, priors):
    return plain.match(torch.as_tensor(boxes).float().reshape(-1, 4) / 300, torch.as_tensor(labels).long(), priors)


def _normalized(image, recipe):
    return torch.from_numpy(
        ((image / np.float32(255) - np.float32(recipe.mean)) / np.float32(recipe.std)).transpose(2, 0, 1).copy()
    )


def _v2_finish(recipe):
    return [v2.ToDtype(torch.float32, scale=True), v2.Normalize(recipe.mean, recipe.std), v2.ToPureTensor()]


def _a_finish(recipe):
    return [A.Normalize(recipe.mean, recipe.std), A.ToTensorV2()]


def plain_segmentation(dm):
    recipe, steps = dm.recipe, getattr(plain, type(dm.recipe).__name__.lower())

    def load(record):
        image, mask = _opencv(record.image), _mask(record)
        if record.values:
            mask = np.array([record.values.get(value, 255) for value in range(256)], np.uint8)[mask]
        image, *labels = steps(recipe, image, mask, recipe._plan(mask.shape, np.random.default_rng()))
        return _normalized(image, recipe), *(torch.from_numpy(plane.astype(np.int64)) for plane in labels)

    return load


def torchvision_segmentation(dm):
    recipe = dm.recipe
    if hasattr(recipe, "scales"):
        side = min(Image.open(dm.train_set.path(0)).size)
        resize = v2.RandomChoice([v2.Resize(int(side * scale), antialias=False) for scale in recipe.scales])
    else:
        resize = v2.RandomResize(256, 1027)
    crop = v2.RandomCrop(recipe.crop, pad_if_needed=True, fill={tv_tensors.Image: recipe.fill, tv_tensors.Mask: 255})
    steps = v2.Compose([resize, crop, v2.RandomHorizontalFlip(), *_v2_finish(recipe)])

    def load(record):
        image, mask = steps(_pillow(record.image), tv_tensors.Mask(_mask(record)))
        return image, *_labels(record, mask.contiguous().numpy(), recipe)

    return load


def albumentations_segmentation(dm):
    recipe = dm.recipe
    if hasattr(recipe, "scales"):
        resize = A.OneOf([A.RandomScale((scale - 1, scale - 1), p=1) for scale in recipe.scales], p=1)
    else:
        resize = A.SmallestMaxSize(list(range(256, 1027)), area_for_downscale="image")
    crop = A.RandomCrop(recipe.crop, recipe.crop, pad_if_needed=True, fill=recipe.fill, fill_mask=255)
    steps = A.Compose([resize, crop, A.HorizontalFlip(), *_a_finish(recipe)])

    def load(record):
        out = steps(image=_opencv(record.image), mask=_mask(record))
        return out["image"], *_labels(record, out["mask"].numpy(), recipe)

    return load


def plain_ssd(dm):
    recipe, priors = dm.recipe, dm.priors

    def load(record):
        image, (boxes, labels) = _opencv(record.image), _objects(record, dm)
        plan = recipe._plan(image.shape[:2], boxes, np.random.default_rng())
        image, boxes = plain.ssd(recipe, image, boxes, plan)
        return _normalized(image, recipe), *_matched(boxes, labels[plan.kept], priors)

    return load


def torchvision_ssd(dm):
    geometry = [v2.RandomZoomOut(fill=dm.recipe.fill), v2.RandomIoUCrop(), v2.Resize((300, 300), antialias=False)]
    rest = [v2.RandomHorizontalFlip(), v2.RandomPhotometricDistort(), v2.SanitizeBoundingBoxes()]
    steps, priors = v2.Compose([*geometry, *rest, *_v2_finish(dm.recipe)]), dm.priors

    def load(record):
        image, (boxes, labels) = _pillow(record.image), _objects(record, dm)
        boxes = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=image.shape[1:])
        out = steps({"image": image, "boxes": boxes, "labels": torch.from_numpy(labels)})
        return out["image"], *_matched(out["boxes"], out["labels"], priors)

    return load


def albumentations_ssd(dm):
    steps = [
        A.CropAndPad(percent=(0, 1.5), keep_size=False, fill=117, p=0.5),
        A.RandomResizedCrop((300, 300), scale=(0.09, 1), ratio=(0.5, 2)),
        A.HorizontalFlip(),
        A.RandomBrightnessContrast(0.125, 0.5, p=0.75),
        A.HueSaturationValue(9, 64, 0, p=0.75),
        A.ChannelShuffle(),
        *_a_finish(dm.recipe),
    ]
    steps, priors = A.Compose(steps, A.BboxParams("pascal_voc", ["labels"], clip=True)), dm.priors

    def load(record):
        boxes, labels = _objects(record, dm)
        out = steps(image=_opencv(record.image), bboxes=boxes, labels=labels)
        return out["image"], *_matched(out["bboxes"], out["labels"], priors)

    return load


def plain_monodepth(dm):
    def load(record):
        views = plain.monodepth(dm.recipe, *map(_opencv, record.files), dm.recipe._plan(np.random.default_rng()))
        return [torch.from_numpy(view.transpose(2, 0, 1).copy()) for view in views]

    return load


def torchvision_monodepth(dm):
    resize = v2.Resize(dm.recipe.size)

    def load(record):
        pair = torch.stack([resize(_pillow(path)) for path in record.files])
        pair = v2.functional.to_dtype(pair.flip(0, 3) if random.random() < 0.5 else pair, scale=True)
        if random.random() < 0.5:
            gains = random.uniform(0.5, 2) * torch.empty(3, 1, 1).uniform_(0.8, 1.2)
            pair = pair.pow_(random.uniform(0.8, 1.2)).mul_(gains).clamp_(0, 1)
        return pair.unbind()

    return load


def albumentations_monodepth(dm):
    colors = A.Sequential([A.RandomGamma((80, 120), p=1), A.MultiplicativeNoise((0.4, 2.4), per_channel=True, p=1)])
    steps = [A.Resize(*dm.recipe.size, interpolation=cv2.INTER_AREA), colors, A.ToFloat(), A.ToTensorV2()]
    steps = A.Compose(steps, additional_targets={"right": "image"})

    def load(record):
        out = steps(image=_opencv(record.left), right=_opencv(record.right))
        return (out["right"].flip(2), out["image"].flip(2)) if random.random() < 0.5 else (out["image"], out["right"])

    return load


def plain_fine_grained(dm):
    def load(record):
        image = plain.fine_grained(_opencv(record.image), dm.recipe._plan((240, 240), np.random.default_rng()))
        return _normalized(image, dm.recipe), 0

    return load


def torchvision_fine_grained(dm):
    steps = v2.Compose([v2.Resize((240, 240)), v2.RandomCrop(224), v2.RandomHorizontalFlip(), *_v2_finish(dm.recipe)])
    return lambda record: (steps(_pillow(record.image)), 0)


def albumentations_fine_grained(dm):
    steps = A.Compose(
        [
            A.Resize(240, 240, area_for_downscale="image"),
            A.RandomCrop(224, 224),
            A.HorizontalFlip(),
            *_a_finish(dm.recipe),
        ]
    )
    return lambda record: (steps(image=_opencv(record.image))["image"], 0)
