"""Ultralytics' own training dataset, on a temporary copy of a DataModule's training set.

Ultralytics is under the AGPL and is no dependency of this project. To measure against it, install it without its
requirements, which would replace the headless OpenCV:

    pip install --no-deps ultralytics
"""

import os
import shutil
from pathlib import Path

import numpy as np

from visionfeed.detection.shapes import outlines_in_pixels
from visionfeed.imaging.boxes import corner_scale
from visionfeed.imaging.decode import read_size


def ultralytics_set(dm, folder, *, repeats=1, cache=False):
    """It writes beside the images, so it gets copies in `folder`. Raises ModuleNotFoundError if not installed."""
    settings = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
    os.environ.update(settings, YOLO_CONFIG_DIR=str(folder))
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset

    images = _export(dm.train_set, Path(folder), repeats)
    recipe = dm.recipe
    options = {"imgsz": recipe.size, "mosaic": recipe.mosaic, "mixup": recipe.mixup, "cache": cache}
    if dm.masks:  # it keeps its default of one map for all objects, which is quicker and loses overlaps
        options |= {"task": "segment", "mask_ratio": dm.mask_stride}
    config = get_cfg(overrides=options | {"degrees": recipe.rotation, "shear": recipe.shear})
    dataset = build_yolo_dataset(config, str(images), config.batch, {"names": dict(enumerate(dm.classes[1:]))})

    # It adds steps that are not part of the recipe where albumentations happens to be installed.
    steps = dataset.transforms.transforms
    steps[:] = [step for step in steps if type(step).__name__ != "Albumentations"]
    return dataset


def _export(dataset, folder, repeats):
    images, labels = folder / "images", folder / "labels"
    images.mkdir()
    labels.mkdir()
    for number, record in enumerate(dataset.records):
        suffix = Path(record.image).suffix
        copy = shutil.copyfile(record.image, folder / f"{number}{suffix}")
        rows = "".join((_polygon_rows if dataset.shapes.masks else _rows)(dataset, record))
        for repeat in range(repeats):
            os.link(copy, images / f"{number}_{repeat}{suffix}")
            (labels / f"{number}_{repeat}.txt").write_text(rows)
    return images


def _polygon_rows(dataset, record):
    """The format has one polygon for an object, so several parts are chained, and an RLE is left out."""
    size = read_size(record.image)
    points, polygons, _ = outlines_in_pixels(record, size)
    owners = np.repeat(*np.array(polygons, int).reshape(-1, 2).T)
    for number in np.unique(owners):
        fractions = (points[owners == number] / size[::-1]).clip(0, 1)
        yield f"{dataset.classes.index(record.labels[number]) - 1} {' '.join(map(str, fractions.ravel()))}\n"


def _rows(dataset, record):
    size = read_size(record.image)
    objects = dataset._objects(record, size)
    for (x1, y1, x2, y2), label in zip(objects["boxes"] / corner_scale(size), objects["labels"], strict=True):
        yield f"{label - 1} {(x1 + x2) / 2} {(y1 + y2) / 2} {x2 - x1} {y2 - y1}\n"
