"""Small, learnable datasets in the official layouts, for the demo and the tests."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from visionfeed.imaging.arrays import Array, Size
from visionfeed.imaging.color import to_uint8

Rng = np.random.Generator

_COLORS = (215, 60, 55), (55, 110, 220), (240, 200, 60)
_CITYSCAPES_IDS = 26, 24, 20  # car, person and traffic sign
_VOC_CLASSES = {"bird": 3, "boat": 4, "bus": 6}
_BIRDS = "001.Cardinal", "002.Bunting", "003.Goldfinch"
_BASELINE = 0.54


def cityscapes(root: Path, train: int = 48, val: int = 8, size: Size = (96, 192)) -> Path:
    """Shapes in front of a sky and a road."""
    rng = np.random.default_rng(0)
    for split, count in (("train", train), ("val", val)):
        for number in range(count):
            image, mask = _backdrop(rng, size, (150, 195, 235)), np.full(size, 23, np.uint8)
            horizon = int(size[0] * rng.uniform(0.35, 0.6))
            image[horizon:], mask[horizon:] = _backdrop(rng, size, (105, 100, 110))[horizon:], 7
            for kind in rng.permutation(3):
                mask[_add_shape(rng, image, kind)] = _CITYSCAPES_IDS[kind]
            mask[-2:] = 1  # the ego vehicle, which is ignored
            name = f"{split}/demo/demo_{number:06}_000019"
            _save(root / f"leftImg8bit/{name}_leftImg8bit.png", image)
            _save(root / f"gtFine/{name}_gtFine_labelIds.png", mask)
    return root


def voc(root: Path, train: int = 48, test: int = 8, size: Size = (120, 160)) -> Path:
    """Shapes with boxes and masks, as VOC2007. Each image is a little wider than the last."""
    rng, year = np.random.default_rng(1), root / "VOCdevkit/VOC2007"
    names = [f"{number:06}" for number in range(train + test)]
    for number, name in enumerate(names):
        image, objects = _backdrop(rng, (size[0], size[1] + number % 7), (110, 140, 105)), ""
        mask = np.zeros(image.shape[:2], np.uint8)
        for kind in rng.permutation(3)[: 1 + number % 2]:
            inside, label = _add_shape(rng, image, kind), list(_VOC_CLASSES)[kind]
            mask[inside] = _VOC_CLASSES[label]
            x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
            corners = {"xmin": x + 1, "ymin": y + 1, "xmax": x + width, "ymax": y + height}
            box = "".join(f"<{tag}>{value}</{tag}>" for tag, value in corners.items())
            objects += f"<object><name>{label}</name><difficult>0</difficult><bndbox>{box}</bndbox></object>"
        declared = f"<size><width>{image.shape[1]}</width><height>{image.shape[0]}</height></size>"
        _write(year / f"Annotations/{name}.xml", [f"<annotation>{declared}{objects}</annotation>"])
        _save(year / f"JPEGImages/{name}.jpg", image)
        _save(year / f"SegmentationClass/{name}.png", mask)
    for lists, members in (
        ("Main/trainval Segmentation/train", names[:train]),
        ("Main/test Segmentation/val", names[train:]),
    ):
        for name in lists.split():
            _write(year / f"ImageSets/{name}.txt", members)
    return root


def kitti_raw(root: Path, drives: int = 4, frames: int = 12, size: Size = (96, 320)) -> Path:
    """A textured road that recedes to the horizon and an obstacle on it, with calibration and lidar scans."""
    rng, date, (height, width) = np.random.default_rng(2), root / "2011_09_26", size
    focal, cx, cy = 0.6 * width, 0.48 * width, 0.45 * height
    projection = f"{focal} 0 {cx} {{}} 0 {focal} {cy} 0 0 0 1 0"
    cameras = {"S_rect_02": f"{width} {height}", "R_rect_00": "1 0 0 0 1 0 0 0 1"}
    cameras |= {"P_rect_02": projection.format(0), "P_rect_03": projection.format(-focal * _BASELINE)}
    _write(date / "calib_cam_to_cam.txt", [f"{key}: {value}" for key, value in cameras.items()])
    _write(date / "calib_velo_to_cam.txt", ["R: 0 -1 0 0 0 -1 1 0 0", "T: 0 0 0"])
    rows, columns = np.indices(size, np.float32)
    for drive, frame in np.ndindex(drives, frames):
        folder = date / f"2011_09_26_drive_{drive + 1:04}_sync"
        disparity = np.maximum((rows - cy) / height * 0.09, 0.008) * width
        left = np.where(
            (rows < cy)[..., None], *(_backdrop(rng, size, it, 30) for it in ((150, 195, 235), (105, 100, 110)))
        )
        right = cv2.remap(left, columns + disparity, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        obstacle = _add_shape(rng, left, frame % 3, texture=30)
        disparity[obstacle] = shift = round(float(disparity[obstacle].max()))
        shifted = np.roll(obstacle & (columns >= shift), -shift, axis=1)
        right[shifted] = np.roll(left, -shift, axis=1)[shifted]
        depth = focal * _BASELINE / disparity
        scan = np.stack(
            [depth, (cx - columns - 1) * depth / focal, (cy - rows - 1) * depth / focal, 0 * depth], axis=-1
        )
        _save(folder / f"image_02/data/{frame:010}.png", left)
        _save(folder / f"image_03/data/{frame:010}.png", right)
        (folder / "velodyne_points/data").mkdir(parents=True, exist_ok=True)
        scan[height // 3 :: 3, ::2].astype("<f4").tofile(folder / f"velodyne_points/data/{frame:010}.bin")
    return root


def cub(root: Path, train: int = 48, test: int = 12, size: Size = (72, 96)) -> Path:
    """One shape to an image, of three kinds in turn."""
    rng, base = np.random.default_rng(3), root / "CUB_200_2011"
    rows = []
    for number in range(train + test):
        image, name = _backdrop(rng, size, (110, 140, 105)), f"{_BIRDS[number % 3]}/{number}.jpg"
        box = cv2.boundingRect(_add_shape(rng, image, number % 3).view(np.uint8))
        _save(base / "images" / name, image)
        rows.append((name, number % 3 + 1, int(number < train), " ".join(map(str, box))))
    files = "images", "image_class_labels", "train_test_split", "bounding_boxes", "classes"
    for file, values in zip(files, [*zip(*rows, strict=True), _BIRDS], strict=True):
        _write(base / f"{file}.txt", [f"{number} {value}" for number, value in enumerate(values, 1)])
    return root


def _backdrop(rng: Rng, size: Size, color: tuple[int, int, int], texture: float = 10) -> Array:
    noise = rng.standard_normal((size[0] // 6 + 2, size[1] // 6 + 2), np.float32)
    return to_uint8(texture * cv2.resize(noise, size[::-1], interpolation=cv2.INTER_CUBIC)[..., None] + color)


def _add_shape(rng: Rng, image: Array, kind: int, texture: float = 10) -> Array:
    """Paint a box, a disc or a triangle, and return where it is."""
    height, width = image.shape[:2]
    radii = height * rng.uniform(0.16, 0.3, 2)
    y, x = ((np.arange(side) - rng.uniform(r, side - r)) / r for side, r in zip((height, width), radii, strict=True))
    y = y[:, None]
    inside = [np.maximum(abs(x), abs(y)) < 1, x**2 + y**2 < 1, (y < 1) & (2 * abs(x) < y + 1)][kind]
    image[inside] = _backdrop(rng, (height, width), _COLORS[kind], texture)[inside]
    return np.asarray(inside)


def _save(path: Path, pixels: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, quality=92)


def _write(path: Path, lines: list[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
