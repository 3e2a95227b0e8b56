"""The peers of the classification recipes."""

import albumentations as A
import numpy as np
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
from visionfeed.classification import FineGrained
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


BENCHES = {
    "FineGrained": Bench(
        vf.ClassificationDataModule,
        FineGrained(),
        16,
        lambda at: synthetic.cub(at, 60, 1, (375, 500)),
        {"torchvision": torchvision_fine_grained, "albumentations": albumentations_fine_grained},
        plain_fine_grained,
    ),
}
