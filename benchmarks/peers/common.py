"""What the peers of all tasks share."""

import random
from collections.abc import Callable
from typing import NamedTuple

import albumentations as A
import cv2
import numpy as np
import torch
from PIL import Image
from torch.utils.data import Dataset
from torchvision.transforms import v2

from visionfeed.imaging.decode import read_image, read_values


class Bench(NamedTuple):
    """One recipe's contest."""

    datamodule: type
    recipe: object
    batch_size: int
    generate: Callable  # writes data of the real size into a folder, and returns its root
    peers: dict  # by library: a function from the DataModule to one that loads a record
    plain: Callable | None = None  # the same, for the recipe's step-by-step twin
    options: dict | None = None  # more arguments of the DataModule
    collate: Callable | None = None  # for the peers' samples, if they cannot simply be stacked
    cached_peers: dict | None = None  # peers that keep decoded images, and so compete only with the cache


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
    """All the images of one sample: a frame's neighbours too, and the four of a mosaic."""
    reading, records = dm.train_set.read_as, list(dm.train_set.records)
    others = 3 if getattr(dm.recipe, "mosaic", 0) else 0

    def load(record):
        neighbors = [neighbor.left for neighbor in getattr(record, "neighbors", ())]
        for file in [*record.files, *neighbors, *(other.image for other in random.choices(records, k=others))]:
            read_values(file) if file == getattr(record, "mask", None) else read_image(file, read_as=reading)
        return 0

    return load


def read_with_opencv(path):
    return cv2.imread(path, cv2.IMREAD_COLOR_RGB)


def read_with_pillow(path):
    return v2.functional.to_image(Image.open(path).convert("RGB"))


def normalized(image, recipe):
    return torch.from_numpy(
        ((image / np.float32(255) - np.float32(recipe.mean)) / np.float32(recipe.std)).transpose(2, 0, 1).copy()
    )


def torchvision_finish(recipe):
    return [v2.ToDtype(torch.float32, scale=True), v2.Normalize(recipe.mean, recipe.std), v2.ToPureTensor()]


def albumentations_finish(recipe):
    return [A.Normalize(recipe.mean, recipe.std), A.ToTensorV2()]
