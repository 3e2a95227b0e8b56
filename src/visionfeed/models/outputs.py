"""One set's predictions as files, in the formats of its task's benchmarks."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from visionfeed.classification.dataset import ClassificationSet
from visionfeed.core.samples.dataset import ImageSet
from visionfeed.detection.dataset import DetectionSet
from visionfeed.errors import DatasetError
from visionfeed.imaging.arrays import Array
from visionfeed.models.base import Prediction
from visionfeed.segmentation.dataset import SegmentationSet

Row = dict[str, Any]


class SetOutput:
    """One set's files. Each rank writes its own images at once; the rows of a table wait for the other ranks."""

    def __init__(self, folder: Path, dataset: ImageSet[Any, Any], dataset_folders: list[Path]) -> None:
        self.dataset, self.place = dataset, folder / dataset.name
        self.rows: dict[int, list[Row]] = {}
        self._names = _file_names([dataset.id(index) for index in range(len(dataset))])
        place, images = self.place.resolve(), {dataset.path(index).parent for index in range(len(dataset))}
        if any(place.is_relative_to(root.resolve()) for root in dataset_folders) or any(
            root.resolve().is_relative_to(place) for root in [*dataset_folders, *images]
        ):
            cause = "overlaps a dataset, which is never written to"
            raise DatasetError(self.place, cause, "Choose another folder for the predictions", "layout")

    def add(self, index: int, prediction: Prediction) -> None:
        dataset, arrays = self.dataset, {key: value.float().cpu().numpy() for key, value in prediction.items()}
        if isinstance(dataset, DetectionSet):
            self.rows[index] = _coco_results(dataset.id(index), arrays, dataset.category_ids)
        elif isinstance(dataset, ClassificationSet):
            label = int(arrays["probabilities"].argmax())
            names = {"id": _as_text(dataset.id(index)), "class": _as_text(dataset.classes[label])}
            self.rows[index] = [names | {"label": label, "probability": f"{arrays['probabilities'][label]:.4f}"}]
        elif isinstance(dataset, SegmentationSet):
            values = np.array(dataset.submission_values or range(len(dataset.classes)), np.uint8)
            _save_png(self.place / self._names[index], values[arrays["mask"].astype(np.uint8)])
        else:
            for kind in arrays.keys() & {"disparity", "depth"}:
                steps = np.rint(256 * arrays[kind]).clip(1, 65535)  # as in KITTI, where 0 means unknown
                _save_png(self.place / kind / self._names[index], steps.astype(np.uint16))

    def finish(self, rows: list[Row]) -> Path:
        """Write the table, if the task has one, and say where the predictions are."""
        if isinstance(self.dataset, DetectionSet):
            names = [{"id": own, "name": self.dataset.classes[n]} for n, own in self.dataset.category_ids.items()]
            _save_text(self.place.with_suffix(".categories.json"), json.dumps(names))
            return _save_text(self.place.with_suffix(".json"), json.dumps(rows))
        if isinstance(self.dataset, ClassificationSet):
            table = csv.DictWriter(text := io.StringIO(), ["id", "class", "label", "probability"])
            table.writeheader()
            table.writerows(rows)
            return _save_text(self.place.with_suffix(".csv"), text.getvalue())
        return self.place


def _file_names(ids: list[int | str]) -> list[str]:
    """A PNG for each id. Slashes make folders, nothing leads outside, and ids that would share a file get numbers."""
    parts = [[re.sub(r"[\\:\0]|^\.*$", "_", part) for part in str(it).split("/")] for it in ids]
    names = ["/".join(name) for name in parts]
    counts = Counter(name.casefold() for name in names)
    return [f"{name}~{n}.png" if counts[name.casefold()] > 1 else f"{name}.png" for n, name in enumerate(names)]


def _save_png(path: Path, pixels: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def _save_text(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="backslashreplace"))  # a file's name need not be valid UTF-8
    return path


def _coco_results(image: int | str, arrays: Mapping[str, Array], categories: Mapping[int, int | str]) -> list[Row]:
    corners = arrays["boxes"].astype(np.float64)
    boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).round(2).tolist()
    return [
        {"image_id": image, "category_id": categories[int(label)], "bbox": box, "score": round(float(score), 5)}
        for box, label, score in zip(boxes, arrays["labels"], arrays["scores"], strict=True)
    ]


def _as_text(value: int | str) -> int | str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and re.match(r"[\t\r]|\s*[=+\-@]", value) else value
