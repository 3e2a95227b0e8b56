"""The peers of the classification recipes."""

import albumentations as A
import numpy as np
import torch
from PIL import Image
from timm.data import Mixup, create_transform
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
from visionfeed.classification import DeiT, FineGrained
from visionfeed.tools import synthetic


def plain_fine_grained(dm):
    def load(record):
        image = plain.fine_grained(read_with_opencv(record.image), dm.recipe._plan((240, 240), np.random.default_rng()))
        return normalized(image, dm.recipe), 0

    return load


def torchvision_fine_grained(dm):
    steps = v2.Compose(
        [v2.Resize((240, 240)), v2.RandomCrop(224), v2.RandomHorizontalFlip(), *torchvision_finish(dm.recipe)]
    )
    return lambda record: (steps(read_with_pillow(record.image)), 0)


def albumentations_fine_grained(dm):
    steps = A.Compose(
        [
            A.Resize(240, 240, area_for_downscale="image"),
            A.RandomCrop(224, 224),
            A.HorizontalFlip(),
            *albumentations_finish(dm.recipe),
        ]
    )
    return lambda record: (steps(image=read_with_opencv(record.image))["image"], 0)


def albumentations_imagenet(dm):
    crop = A.RandomResizedCrop((224, 224), area_for_downscale="image")
    steps = A.Compose([crop, A.HorizontalFlip(), *albumentations_finish(dm.recipe)])
    return lambda record: (steps(image=read_with_opencv(record.image))["image"], 0)


def timm_transform(recipe):
    options = {"auto_augment": "rand-m9-mstd0.5-inc1", "interpolation": "bicubic", "re_prob": 0.25, "re_mode": "pixel"}
    return create_transform(recipe.size, is_training=True, **options)


def timm_mixup(recipe, class_count):
    return Mixup(recipe.mixup_alpha, recipe.cutmix_alpha, label_smoothing=recipe.smoothing, num_classes=class_count)


def timm_deit(dm):
    """Mixup needs two samples, so every other call makes a pair, and the next one returns its second half."""
    transform, mixup = timm_transform(dm.recipe), timm_mixup(dm.recipe, len(dm.classes))
    records = list(dm.train_set.records)
    waiting = []

    def load(record):
        if not waiting:
            pair = record, records[torch.randint(len(records), ())]
            images = torch.stack([transform(Image.open(each.image).convert("RGB")) for each in pair])
            waiting.extend(zip(*mixup(images, torch.tensor([0, 1])), strict=True))
        return waiting.pop()

    return load


BENCHES = {
    "FineGrained": Bench(
        vf.ClassificationDataModule,
        FineGrained(),
        16,
        lambda at: synthetic.cub(at, 60, 1, (375, 500)),
        {"torchvision": torchvision_fine_grained, "albumentations": albumentations_fine_grained},
        plain_fine_grained,
    ),
    "DeiT": Bench(
        vf.ClassificationDataModule,
        DeiT(),
        16,
        lambda at: synthetic.cub(at, 60, 1, (375, 500)),
        {"timm": timm_deit},
    ),
    "ImageNet": Bench(
        vf.ClassificationDataModule,
        DeiT(interpolation="bilinear", randaugment=0, erasing=0, mix_chance=0, smoothing=0),
        16,
        lambda at: synthetic.cub(at, 60, 1, (375, 500)),
        {"albumentations": albumentations_imagenet},
    ),
}
