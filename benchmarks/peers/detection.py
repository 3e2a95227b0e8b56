"""The peers of the detection recipes."""

import albumentations as A
import numpy as np
import torch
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
from visionfeed.detection import SSD
from visionfeed.tools import synthetic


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


BENCHES = {
    "SSD": Bench(
        vf.DetectionDataModule,
        SSD(),
        32,
        lambda at: synthetic.voc(at, 40, 1, (375, 500)),
        {"torchvision": torchvision_ssd, "albumentations": albumentations_ssd},
        plain_ssd,
    ),
}
