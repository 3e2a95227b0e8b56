"""Random tiles of 4000x4000 scenes from the cache, against albumentations on tiles that were cut beforehand."""

import random
import tempfile

import albumentations as A
import cv2
import numpy as np
import torch

import visionfeed as vf
from benchmarks.peers.common import Bench, albumentations_finish, read_with_opencv
from benchmarks.peers.detection import with_listed_objects
from benchmarks.verify_tiles import write_scenes
from visionfeed.detection import YOLO
from visionfeed.imaging.windows import covering


def generate(root, count=3, side=4000):
    """With 500 objects in each, as in a busy scene of DOTA."""
    return write_scenes(root, {"train": count}, side, objects=500, suffix="png")


def cut_beforehand(dm, folder):
    """Each tile's file, boxes and labels. OpenCV's default compression is the quickest to decode."""
    tiles = []
    for index in range(len(dm.train_set)):
        scene = {key: value.numpy() for key, value in dm.train_set.read(index).items()}
        image = scene["image"].transpose(1, 2, 0)
        for window in covering(image.shape[:2], (dm.tile,) * 2, (dm.tile,) * 2):
            rows, columns = window.clip(image.shape[:2]).slices
            path = f"{folder}/{len(tiles)}.png"
            cv2.imwrite(path, image[rows, columns, ::-1])
            boxes = (scene["boxes"] - np.float32([columns.start, rows.start] * 2)).clip(0, dm.tile)
            is_inside = (boxes[:, 2:] - boxes[:, :2] > 2).all(axis=1)
            tiles.append((path, boxes[is_inside], scene["labels"][is_inside]))
    return tiles


def albumentations_tiles(dm):
    recipe, folder = dm.recipe, tempfile.TemporaryDirectory()
    tiles = cut_beforehand(dm, folder.name)
    shift = -recipe.translate, recipe.translate
    steps = [
        A.Affine(scale=recipe.scale_range, keep_ratio=True, translate_percent=shift, fill=recipe.fill, p=1),
        A.HueSaturationValue(3, 70, 40, p=1),
        A.HorizontalFlip(),
        *albumentations_finish(recipe),
    ]
    steps = A.Compose(steps, A.BboxParams("pascal_voc", ["labels"], clip=True))

    def load(_):
        path, boxes, labels = random.choice(tiles)
        out = steps(image=read_with_opencv(path), bboxes=boxes, labels=labels)
        return out["image"], torch.as_tensor(out["bboxes"]).reshape(-1, 4), torch.as_tensor(out["labels"])

    load.folder = folder  # which is removed with the function
    return load


BENCHES = {
    "Tiles": Bench(
        vf.DetectionDataModule,
        YOLO(mosaic=0),  # so that the peer decodes one file for a sample
        16,
        generate,
        peers={},
        options={"tile": 640},
        collate=with_listed_objects,
        cached_peers={"albumentations, cut beforehand": albumentations_tiles},
    ),
}
