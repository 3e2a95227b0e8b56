"""The peers of the detection recipes."""

import json
import math
import random
import tempfile
from functools import partial

import albumentations as A
import cv2
import numpy as np
import torch
from torch.utils.data import default_collate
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
from benchmarks.peers.ultralytics_set import ultralytics_set
from benchmarks.twins import detr, yolo
from visionfeed.detection import DETR, SSD, YOLO
from visionfeed.tools import synthetic

LARGE_DATASET = 2000  # images


def _objects(record, dm):
    return np.array(record.boxes, np.float32).clip(0), np.array([dm.classes.index(name) for name in record.labels])


def _matched(boxes, labels, priors):
    return plain.match(torch.as_tensor(boxes).float().reshape(-1, 4) / 300, torch.as_tensor(labels).long(), priors)


def plain_ssd(dm):
    recipe, priors = dm.recipe, dm.priors

    def load(record):
        image, (boxes, labels) = read_with_opencv(record.image), _objects(record, dm)
        plan = recipe._plan(image.shape[:2], boxes, np.random.default_rng())
        image, boxes = plain.ssd(recipe, image, boxes, plan)
        return normalized(image, recipe), *_matched(boxes, labels[plan.kept], priors)

    return load


def torchvision_ssd(dm):
    geometry = [v2.RandomZoomOut(fill=dm.recipe.fill), v2.RandomIoUCrop(), v2.Resize((300, 300), antialias=False)]
    rest = [v2.RandomHorizontalFlip(), v2.RandomPhotometricDistort(), v2.SanitizeBoundingBoxes()]
    steps, priors = v2.Compose([*geometry, *rest, *torchvision_finish(dm.recipe)]), dm.priors

    def load(record):
        image, (boxes, labels) = read_with_pillow(record.image), _objects(record, dm)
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
        *albumentations_finish(dm.recipe),
    ]
    steps, priors = A.Compose(steps, A.BboxParams("pascal_voc", ["labels"], clip=True)), dm.priors

    def load(record):
        boxes, labels = _objects(record, dm)
        out = steps(image=read_with_opencv(record.image), bboxes=boxes, labels=labels)
        return out["image"], *_matched(out["bboxes"], out["labels"], priors)

    return load


def plain_yolo(dm):
    recipe, records = dm.recipe, list(dm.train_set.records)

    def load(record):
        four = [record, *random.choices(records, k=3)]
        tiles = [(read_with_opencv(each.image), *_objects(each, dm)) for each in four]
        image, boxes, labels = yolo.yolo(recipe._plan(0, np.random.default_rng()), [tiles])
        return normalized(image, recipe), torch.tensor(boxes), torch.tensor(labels)

    return load


def ultralytics_yolo(dm, cache=False):
    """See ultralytics_set.py for how to install it.

    Each worker keeps its last 128 images for the mosaics. A small dataset would fit in there and never be decoded
    again, so it is repeated until it behaves as one of the real size does.
    """
    folder = tempfile.TemporaryDirectory()
    repeats = 1 if cache else math.ceil(LARGE_DATASET / len(dm.train_set))
    dataset = ultralytics_set(dm, folder.name, repeats=repeats, cache=cache)
    dataset.folder = folder  # which is removed with the dataset

    def load(_):
        sample = dataset[random.randrange(len(dataset))]
        masks = [sample["masks"]] if dm.masks else []
        return sample["img"].float().div_(255), sample["bboxes"], sample["cls"], *masks

    return load


def plain_detr(dm):
    recipe = dm.recipe

    def load(record):
        image, (boxes, labels) = read_with_opencv(record.image), _objects(record, dm)
        image, boxes, kept = detr.detr(image, boxes, recipe._plan(image.shape[:2], np.random.default_rng()))
        return normalized(image, recipe), torch.tensor(boxes), torch.tensor(labels[kept])

    return load


def torchvision_detr(dm):
    recipe = dm.recipe
    smallest, largest = recipe.crop_sides

    def crop(sample):
        """torchvision has no crop of a random size."""
        sides = [random.randint(smallest, min(side, largest)) for side in sample["image"].shape[1:]]
        return v2.RandomCrop(sides)(sample)

    steps = v2.Compose(
        [
            v2.RandomHorizontalFlip(),
            v2.RandomApply([v2.RandomShortestSize(list(recipe.crop_from)), crop], recipe.crop),
            v2.RandomShortestSize(list(range(480, 801, 32)), recipe.max_size),
            v2.SanitizeBoundingBoxes(min_size=1, min_area=1),
            *torchvision_finish(recipe),
        ]
    )

    def load(record):
        image, (boxes, labels) = read_with_pillow(record.image), _objects(record, dm)
        boxes = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=image.shape[1:])
        out = steps({"image": image, "boxes": boxes, "labels": torch.from_numpy(labels)})
        return out["image"], out["boxes"], out["labels"]

    return load


def albumentations_detr(dm):
    """Its nearest crop trims each border by a random fraction. The limit on the long side is left out."""
    steps = [
        A.RandomCropFromBorders(0.3, 0.3, 0.15, 0.15, p=dm.recipe.crop),
        A.HorizontalFlip(),
        A.SmallestMaxSize(list(range(480, 801, 32)), interpolation=cv2.INTER_LINEAR),
        *albumentations_finish(dm.recipe),
    ]
    steps = A.Compose(steps, A.BboxParams("pascal_voc", ["labels"], clip=True))

    def load(record):
        boxes, labels = _objects(record, dm)
        out = steps(image=read_with_opencv(record.image), bboxes=boxes, labels=labels)
        return out["image"], torch.as_tensor(out["bboxes"]), torch.as_tensor(out["labels"])

    return load


def with_listed_objects(samples):
    """The images padded into one tensor, and all the objects in two more, with their number in each image."""
    images, boxes, labels, *masks = zip(*samples, strict=True)
    if len({image.shape for image in images}) == 1:
        batch = default_collate(images)
    else:
        height, width = np.max([image.shape[1:] for image in images], axis=0)
        batch = torch.zeros(len(images), 3, height, width)
        for image, padded in zip(images, batch, strict=True):
            padded[:, : image.shape[1], : image.shape[2]] = image
    return (
        batch,
        torch.cat(boxes),
        torch.cat(labels),
        torch.tensor([len(each) for each in labels]),
        *map(torch.cat, masks),
    )


def with_polygons(folder):
    """As in COCO, an image has 7 objects on average, of 10 to 300 pixels, and a polygon has 27 points."""
    synthetic.voc(folder / "voc", 40, 1, (480, 640))
    root, rng = folder / "coco", np.random.default_rng(0)
    root.mkdir()
    images, objects = [], []
    for number, path in enumerate(sorted(folder.rglob("*.jpg"))):
        path.rename(root / f"{number}.jpg")
        images.append({"id": number, "file_name": f"{number}.jpg", "height": 480, "width": 640})
        for _ in range(rng.integers(1, 14)):
            angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(8, 47)))
            radii = 5 * 30 ** rng.random() * rng.uniform(0.7, 1, (len(angles), 1))
            points = rng.random(2) * (640, 480) + radii * np.column_stack([np.cos(angles), np.sin(angles)])
            points = points.clip(0, (640, 480)).round(2)
            shape = {"segmentation": [points.ravel().tolist()], "bbox": [*points.min(axis=0), *np.ptp(points, axis=0)]}
            objects.append({"id": len(objects), "image_id": number, "category_id": 1} | shape)
    document = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "thing"}]}
    (root / "annotations.json").write_text(json.dumps(document))
    return root


BENCHES = {
    "SSD": Bench(
        vf.DetectionDataModule,
        SSD(),
        32,
        lambda at: synthetic.voc(at, 40, 1, (375, 500)),
        {"torchvision": torchvision_ssd, "albumentations": albumentations_ssd},
        plain_ssd,
    ),
    "YOLO": Bench(
        vf.DetectionDataModule,
        YOLO(),
        16,
        lambda at: synthetic.voc(at, 40, 1, (480, 640)),
        {"ultralytics": ultralytics_yolo},
        plain_yolo,
        collate=with_listed_objects,
        cached_peers={"ultralytics, RAM cache": partial(ultralytics_yolo, cache="ram")},
    ),
    "YOLOMasks": Bench(
        vf.DetectionDataModule,
        YOLO(),
        16,
        with_polygons,
        {"ultralytics": ultralytics_yolo},
        options={"masks": True, "mask_stride": 4},  # as Ultralytics has it
        collate=with_listed_objects,
        cached_peers={"ultralytics, RAM cache": partial(ultralytics_yolo, cache="ram")},
    ),
    "DETR": Bench(
        vf.DetectionDataModule,
        DETR(),
        4,
        lambda at: synthetic.voc(at, 40, 1, (480, 640)),
        {"torchvision": torchvision_detr, "albumentations": albumentations_detr},
        plain_detr,
        collate=with_listed_objects,
    ),
}
