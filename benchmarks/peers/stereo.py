"""The peers of the stereo recipes."""

import random

import albumentations as A
import cv2
import numpy as np
import torch
from torchvision.transforms import v2

import visionfeed as vf
from benchmarks import plain
from benchmarks.peers.common import Bench, read_with_opencv, read_with_pillow
from visionfeed.stereo import Monodepth
from visionfeed.tools import synthetic


def plain_monodepth(dm):
    def load(record):
        views = plain.monodepth(
            dm.recipe, *map(read_with_opencv, record.files), dm.recipe._plan(np.random.default_rng())
        )
        return [torch.from_numpy(view.transpose(2, 0, 1).copy()) for view in views]

    return load


def torchvision_monodepth(dm):
    resize = v2.Resize(dm.recipe.size)

    def load(record):
        pair = torch.stack([resize(read_with_pillow(path)) for path in record.files])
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
        out = steps(image=read_with_opencv(record.left), right=read_with_opencv(record.right))
        return (out["right"].flip(2), out["image"].flip(2)) if random.random() < 0.5 else (out["image"], out["right"])

    return load


BENCHES = {
    "Monodepth": Bench(
        vf.StereoDataModule,
        Monodepth(),
        8,
        lambda at: synthetic.kitti_raw(at, 1, 8, (375, 1242)),
        {"torchvision": torchvision_monodepth, "albumentations": albumentations_monodepth},
        plain_monodepth,
    ),
}
