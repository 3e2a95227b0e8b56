"""COCO's figures, by hotcoco. This file imports nothing of visionfeed, since it is also run as a program."""

import multiprocessing
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Table = np.ndarray[Any, np.dtype[np.float64]]
Entries = list[dict[str, Any]]  # as a COCO file has them


def summary(objects: Table, detections: Table, num_images: int, num_classes: int, cap: int) -> list[float]:
    """The figures in pycocotools' order, with -1 for a size that no object has.

    Args:
        objects: Rows of image, x, y, width, height, area, crowd flag and label.
        detections: Rows of image, x, y, width, height, score and label.
        cap: How many of an image's detections of one class count.
    """
    return _safely(_summary, objects, detections, num_images, num_classes, cap)


def shape_summary(
    kind: str,
    objects: Entries,
    detections: Entries,
    sizes: Sequence[tuple[int, int]],
    num_classes: int,
    caps: list[int],
    sigmas: Sequence[float] = (),
) -> list[float]:
    """As `summary`, for the kind "segm" or "keypoints". An entry's `image_id` is its place in `sizes`."""
    return _safely(_shape_summary, kind, objects, detections, sizes, num_classes, caps, sigmas)


def _safely(function: Callable[..., list[float]], *arguments: object) -> list[float]:
    if multiprocessing.parent_process() is None:
        return function(*arguments)
    # In a fork of a process that has scored, as under ddp_notebook, hotcoco waits for ever for its threads.
    program = [sys.executable, "-P", __file__]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output(program, input=pickle.dumps((function.__name__, arguments)), env=variables)
    return [float(figure) for figure in output.split()]


def _summary(objects: Table, detections: Table, num_images: int, num_classes: int, cap: int) -> list[float]:
    from hotcoco import COCO, COCOeval  # only scoring needs it

    truth = COCO.from_arrays(
        images=[{"id": image} for image in range(num_images)],
        categories=_categories(num_classes),
        image_ids=objects[:, 0].astype(int),
        boxes=objects[:, 1:5],
        area=objects[:, 5],
        iscrowd=objects[:, 6].astype(bool),
        category_ids=objects[:, 7].astype(int),
    )
    return _figures(COCOeval(truth, truth.load_res(detections), "bbox"), [1, 10, cap])


def _shape_summary(
    kind: str,
    objects: Entries,
    detections: Entries,
    sizes: Sequence[tuple[int, int]],
    num_classes: int,
    caps: list[int],
    sigmas: Sequence[float],
) -> list[float]:
    from hotcoco import COCO, COCOeval

    document = {
        "images": [{"id": image, "height": height, "width": width} for image, (height, width) in enumerate(sizes)],
        "categories": _categories(num_classes),
        "annotations": [entry | {"id": number} for number, entry in enumerate(objects, 1)],
    }
    truth = COCO(document)
    evaluation = COCOeval(truth, truth.load_res(detections), kind)
    if sigmas:
        evaluation.params.kpt_oks_sigmas = list(sigmas)
    return _figures(evaluation, caps)


def _categories(num_classes: int) -> Entries:
    return [{"id": label, "name": str(label)} for label in range(1, num_classes)]


def _figures(evaluation: Any, caps: list[int]) -> list[float]:
    evaluation.params.max_dets = caps
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summary_lines()  # as `summarize`, but it prints nothing
    return [float(figure) for figure in evaluation.stats]


if __name__ == "__main__":
    name, given = pickle.load(sys.stdin.buffer)
    print(*globals()[name](*given))
