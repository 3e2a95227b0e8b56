"""Predictions in the result formats of COCO and DOTA."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from visionfeed.core.task import Row
from visionfeed.detection.dataset import DetectionSet
from visionfeed.errors import printable
from visionfeed.formats.regions import packed_mask
from visionfeed.formats.writing import save_text, unused_path
from visionfeed.imaging.arrays import Array


def coco_rows(dataset: DetectionSet, image_id: int | str, prediction: Mapping[str, Array]) -> list[Row]:
    """COCO has no oriented boxes, so their eight numbers get a key of ours."""
    corners = prediction["boxes"].astype(np.float64)
    columns: dict[str, Any] = {
        "category_id": [dataset.category_ids[int(label)] for label in prediction["labels"]],
        "bbox": _rounded(np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])),
        "score": [round(float(score), 5) for score in prediction["scores"]],
    }
    if "masks" in prediction:
        columns["segmentation"] = [{"size": it.shape, "counts": packed_mask(it)} for it in prediction["masks"]]
    if "keypoints" in prediction:
        points = prediction["keypoints"]
        columns["keypoints"] = _rounded(points if points.shape[-1] == 3 else np.insert(points, 2, 1, axis=2))
    if "oriented_boxes" in prediction:
        columns["oriented_box"] = _rounded(prediction["oriented_boxes"])
    rows = zip(*columns.values(), strict=True)
    return [{"image_id": image_id} | dict(zip(columns, row, strict=True)) for row in rows]


def save_results(dataset: DetectionSet, rows: list[Row], folder: Path) -> Path:
    categories = [{"id": own, "name": dataset.classes[label]} for label, own in dataset.category_ids.items()]
    save_text(folder.with_suffix(".categories.json"), json.dumps(categories))
    if oriented := [row for row in rows if "oriented_box" in row]:
        _save_for_dota(dataset, oriented, folder)
    return save_text(folder.with_suffix(".json"), json.dumps(rows))


def _save_for_dota(dataset: DetectionSet, rows: list[Any], folder: Path) -> None:
    """A file for each class, even without a detection. Images go by their files' names, if those differ."""
    stems = {dataset.id(index): dataset.path(index).stem for index in range(len(dataset))}
    names = stems if len(set(stems.values())) == len(dataset) else {}
    lines: dict[int | str, list[str]] = {own: [] for own in dataset.category_ids.values()}
    for row in rows:
        name = _escaped(names.get(row["image_id"], row["image_id"]), r"\s")
        lines[row["category_id"]].append(" ".join(map(str, [name, row["score"], *row["oriented_box"]])) + "\n")
    for label, own in dataset.category_ids.items():
        name = _escaped(dataset.classes[label][:60], r"[^\w.-]")
        save_text(unused_path(folder / f"Task1_{name}.txt"), "".join(lines[own]))


def _escaped(name: int | str, pattern: str) -> str:
    return re.sub(pattern, lambda match: quote(match[0], safe=""), printable(name))


def _rounded(values: Array) -> list[list[float]]:
    return [row.astype(np.float64).round(2).ravel().tolist() for row in values]
