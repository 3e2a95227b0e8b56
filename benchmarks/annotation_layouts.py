"""Set-up of LabelMe, CVAT and YOLO datasets at 10,000 and 100,000 images: python -m benchmarks.annotation_layouts

Each image has three polygons of 12 points. The image files are empty, so a set-up that decoded one would fail.
"""

import argparse
import json
import math
import tempfile
from pathlib import Path

from benchmarks.setup_time import _alone, measure, set_up, touch
from visionfeed import DetectionDataModule, SegmentationDataModule

IMAGES = 100_000
HEIGHT, WIDTH = 480, 640
CLASSES = [f"class {number}" for number in range(20)]
POLYGON = [(round(300 + 99 * math.cos(step / 2), 2), round(200 + 99 * math.sin(step / 2), 2)) for step in range(12)]


def image_names(scale: float) -> list[str]:
    return [f"{number:06}" for number in range(round(IMAGES * scale))]


def class_numbers(name: str) -> list[int]:
    return [(int(name) + step) % len(CLASSES) for step in range(3)]


def make_labelme(root: Path, scale: float) -> None:
    touch(root, (f"{name}.jpg" for name in image_names(scale)))
    for name in image_names(scale):
        shapes = [{"label": CLASSES[it], "points": POLYGON, "shape_type": "polygon"} for it in class_numbers(name)]
        document = {"shapes": shapes, "imagePath": f"{name}.jpg", "imageHeight": HEIGHT, "imageWidth": WIDTH}
        (root / f"{name}.json").write_text(json.dumps(document))


def make_cvat(root: Path, scale: float) -> None:
    touch(root / "images", (f"{name}.jpg" for name in image_names(scale)))
    points = ";".join(f"{x},{y}" for x, y in POLYGON)
    with open(root / "annotations.xml", "w") as file:
        file.write("<annotations>\n")
        for name in image_names(scale):
            file.write(f'<image name="{name}.jpg" width="{WIDTH}" height="{HEIGHT}">\n')
            for number in class_numbers(name):
                file.write(f'<polygon label="{CLASSES[number]}" points="{points}" z_order="0"/>\n')
            file.write("</image>\n")
        file.write("</annotations>\n")


def make_yolo(root: Path, scale: float) -> None:
    touch(root / "images", (f"{name}.jpg" for name in image_names(scale)))
    touch(root / "labels", ())
    (root / "data.yaml").write_text(f"train: images\nnames: {CLASSES}\n")
    points = " ".join(f"{x / WIDTH:.6f} {y / HEIGHT:.6f}" for x, y in POLYGON)
    for name in image_names(scale):
        (root / f"labels/{name}.txt").write_text("".join(f"{number} {points}\n" for number in class_numbers(name)))


READERS = {"detection": (set_up, DetectionDataModule), "segmentation": (set_up, SegmentationDataModule)}
CASES = {"labelme": (make_labelme, READERS), "cvat": (make_cvat, READERS), "yolo": (make_yolo, READERS)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--scales", nargs="+", type=float, default=[0.1, 1], help=f"fractions of {IMAGES:,} images")
    options = parser.parse_args()
    print("| Dataset | Task | Images | Wall (s) | CPU (s) | Peak memory (MB) |\n|---|---|---|---|---|---|")
    for dataset in options.datasets:
        make, readers = CASES[dataset]
        for scale in options.scales:
            with tempfile.TemporaryDirectory() as folder:
                _alone(make, Path(folder), scale)
                for task, call in readers.items():
                    print(f"| {dataset} | {task} | {_alone(measure, *call, Path(folder))} |", flush=True)


if __name__ == "__main__":
    main()
