"""The peers of the stereo recipes."""

import random

import albumentations as A
import cv2
import numpy as np
import torch
from torchvision.transforms import v2

import visionfeed as vf
from benchmarks import plain
from benchmarks.peers.common import Bench, normalized, read_with_opencv, read_with_pillow
from benchmarks.twins import monodepth2, raft_stereo
from visionfeed.stereo import Monodepth, Monodepth2, RAFTStereo
from visionfeed.stereo.truth import read_map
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


def frames_to_read(record, swaps_views):
    """The frame, its other view and its neighbours. A flip swaps the views, so only these files are needed."""
    if swaps_views and record.right:
        return [record.right, record.left, *(neighbor.right for neighbor in record.neighbors)]
    return [*record.files, *(neighbor.left for neighbor in record.neighbors)]


def plain_monodepth2(dm):
    def load(record):
        plan = dm.recipe._plan(np.random.default_rng())
        frames = [read_with_opencv(path) for path in frames_to_read(record, plan.mirror)]
        clean, augmented = monodepth2.render(frames, dm.recipe.size, plan)
        return [normalized(frame, dm.recipe) for frame in clean + augmented]

    return load


def torchvision_monodepth2(dm):
    resize = v2.Resize(dm.recipe.size)
    jitter = v2.RandomApply([v2.ColorJitter(0.2, 0.2, 0.2, 0.1)])

    def load(record):
        flips = random.random() < 0.5
        frames = torch.stack([resize(read_with_pillow(path)) for path in frames_to_read(record, flips)])
        if flips:
            frames = frames.flip(3)
        return [v2.functional.to_dtype(stack, scale=True) for stack in (frames, jitter(frames))]

    return load


def albumentations_monodepth2(dm):
    resize = A.Resize(*dm.recipe.size, interpolation=cv2.INTER_AREA)
    flip = A.HorizontalFlip(p=1)
    jitter = A.Compose([A.ColorJitter((0.8, 1.2), (0.8, 1.2), (0.8, 1.2), (-0.1, 0.1), p=0.5)])
    finish = A.Compose([A.ToFloat(), A.ToTensorV2()])

    def load(record):
        flips = random.random() < 0.5
        frames = [resize(image=read_with_opencv(path))["image"] for path in frames_to_read(record, flips)]
        frames = np.stack([flip(image=frame)["image"] for frame in frames] if flips else frames)
        return [finish(images=stack)["images"] for stack in (frames, jitter(images=frames)["images"])]

    return load


def plain_raft_stereo(dm):
    def load(record):
        left, right = map(read_with_opencv, record.files)
        disparity = read_map(record.truth.path)
        plan = dm.recipe._plan(np.random.default_rng(), disparity.shape, sparse=not disparity.all())
        left, right, disparity = raft_stereo.render(left, right, disparity, plan, dm.recipe.max_disparity)
        return normalized(left, dm.recipe), normalized(right, dm.recipe), torch.from_numpy(disparity.copy())

    return load


def draw_raft_size(recipe, size):
    return recipe._draw_dense_size(np.random.default_rng(random.getrandbits(32)), size)


def torchvision_raft_stereo(dm):
    """The dense variant. Like ours, both peers recolour only the crop, although the original takes the whole pair."""
    crop = v2.RandomCrop(dm.recipe.crop)
    jitter = v2.ColorJitter(0.4, 0.4, dm.recipe.saturation, 0.16)
    erase = v2.RandomErasing(scale=(0.01, 0.04), ratio=(0.5, 2), value=128, inplace=True)

    def load(record):
        disparity = torch.from_numpy(read_map(record.truth.path))[None]
        size = draw_raft_size(dm.recipe, disparity.shape[1:])
        resize = v2.Resize(size, antialias=False)
        views = [resize(read_with_pillow(path)) for path in record.files]
        left, right, scaled = crop(*views, resize(v2.functional.to_image(disparity)))
        left, right = jitter(left, right)
        left, right = (v2.functional.to_dtype(view, scale=True) for view in (left, erase(right)))
        return [tensor.as_subclass(torch.Tensor) for tensor in (left, right, scaled * size[1] / disparity.shape[2])]

    return load


def albumentations_raft_stereo(dm):
    jitter = A.ColorJitter((0.6, 1.4), (0.6, 1.4), dm.recipe.saturation, (-0.16, 0.16), p=1)
    crop = A.Compose([A.RandomCrop(*dm.recipe.crop), jitter], additional_targets={"right": "image"})
    erase = A.CoarseDropout((1, 2), (50, 99), (50, 99), fill=128)
    finish = A.Compose([A.ToFloat(), A.ToTensorV2()], additional_targets={"right": "image"})

    def load(record):
        disparity = read_map(record.truth.path)
        height, width = draw_raft_size(dm.recipe, disparity.shape)
        left, right = (cv2.resize(read_with_opencv(path), (width, height)) for path in record.files)
        out = crop(image=left, right=right, mask=cv2.resize(disparity, (width, height)))
        views = finish(image=out["image"], right=erase(image=out["right"])["image"])
        return views["image"], views["right"], torch.from_numpy(out["mask"] * np.float32(width / disparity.shape[1]))

    return load


def pairs_with_disparity(folder):
    """The road scenes at SceneFlow's size. Their disparity is a plane, since only its type and size matter here."""
    size = 540, 960
    (drive,) = synthetic.kitti_raw(folder / "kitti", 1, 8, size).glob("*/*_sync")
    root = folder / "pairs"
    (root / "disparity").mkdir(parents=True)
    (drive / "image_02/data").rename(root / "left")
    (drive / "image_03/data").rename(root / "right")
    for left in (root / "left").iterdir():
        cv2.imwrite(root / f"disparity/{left.stem}.pfm", 5 + np.indices(size, np.float32)[0] / 10)
    return root


BENCHES = {
    "Monodepth": Bench(
        vf.StereoDataModule,
        Monodepth(),
        8,
        lambda at: synthetic.kitti_raw(at, 1, 8, (375, 1242)),
        {"torchvision": torchvision_monodepth, "albumentations": albumentations_monodepth},
        plain_monodepth,
    ),
    "Monodepth2": Bench(
        vf.StereoDataModule,
        Monodepth2(),
        12,
        lambda at: synthetic.kitti_raw(at, 1, 10, (375, 1242)),
        {"torchvision": torchvision_monodepth2, "albumentations": albumentations_monodepth2},
        plain_monodepth2,
    ),
    "RAFTStereo": Bench(
        vf.StereoDataModule,
        RAFTStereo(),
        8,
        pairs_with_disparity,
        {"torchvision": torchvision_raft_stereo, "albumentations": albumentations_raft_stereo},
        plain_raft_stereo,
    ),
}
