"""The Mask R-CNN example, with its small network, learns generated shapes: python -m benchmarks.verify_shapes"""

import io
import json
import runpy
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from lightning.pytorch import seed_everything

if TYPE_CHECKING:
    from benchmarks.verify import Result

EXAMPLE = Path(__file__).parents[1] / "examples/mask_rcnn.py"
KEYPOINTS = "top", "left_corner", "right_corner"
# In a box from 0 to 1: the outline, and the keypoints. Each fills half of its box, so a box scores nothing as a mask.
SHAPES = {
    "triangle": ([(0.5, 0), (1, 1), (0, 1)], [(0.5, 0), (0, 1), (1, 1)]),
    "diamond": ([(0.5, 0), (1, 0.5), (0.5, 1), (0, 0.5)], [(0.5, 0), (0, 0.5), (1, 0.5)]),
}


def write_shapes(root: Path, train: int = 200, val: int = 24, size: tuple[int, int] = (72, 96)) -> Path:
    """A COCO dataset with polygons and keypoints. Each half of an image has a shape of any colour, on noise."""
    rng = np.random.default_rng(0)
    height, width = size
    categories = [{"id": number, "name": name, "keypoints": KEYPOINTS} for number, name in enumerate(SHAPES, 1)]
    for split, count in (("train", train), ("val", val)):
        (root / split).mkdir(parents=True)
        images, annotations = [], []
        for number in range(count):
            pixels = rng.integers(0, 90, (height, width, 3), np.uint8)
            for half in (0, 1):
                room = np.array([width / 2, height])
                sides = rng.uniform(0.55, 0.95, 2) * room.min()
                start = rng.random(2) * (room - sides) + (half * width / 2, 0)
                kind = int(rng.integers(len(SHAPES)))
                outline, points = (start + sides * np.array(it) for it in list(SHAPES.values())[kind])
                color = rng.integers(130, 256, 3).tolist()
                cv2.fillPoly(pixels, [np.int32((outline - 0.5) * 16)], color, cv2.LINE_AA, shift=4)
                annotation = {"id": len(annotations) + 1, "image_id": number, "category_id": kind + 1, "iscrowd": 0}
                annotation |= {"bbox": [*start, *sides], "area": sides.prod() / 2}
                annotation["segmentation"] = [outline.ravel().tolist()]
                annotation["keypoints"] = np.insert(points, 2, 2, axis=1).ravel().tolist()
                annotations.append(annotation)
            cv2.imwrite(str(root / f"{split}/{split}{number}.png"), pixels)
            images.append({"id": number, "file_name": f"{split}{number}.png", "height": height, "width": width})
        document = {"images": images, "categories": categories, "annotations": annotations}
        (root / f"{split}/annotations.json").write_text(json.dumps(document))
    return root


def mask_rcnn(samples: Path | None = None) -> Iterator["Result"]:
    """From random weights, and scored on other images than it was trained on."""
    from benchmarks.verify import Result  # which imports this file

    seed_everything(0, verbose=False)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(io.StringIO()):
        data = write_shapes(Path(folder, "shapes"))
        scores = runpy.run_path(str(EXAMPLE))["main"](data, steps=250, size=96, small=True)
    yield Result("mask AP at an IoU of 0.5, on new images", scores["coco_mask_map50"], 0.9)
    yield Result("mask AP at an IoU of 0.75", scores["coco_mask_map75"], 0.6)


if __name__ == "__main__":
    results = list(mask_rcnn())
    for result in results:
        print(f"{'ok' if result.holds else 'FAILED':6} {result.name}: {result.value:.4f}")
    sys.exit(not all(result.holds for result in results))
