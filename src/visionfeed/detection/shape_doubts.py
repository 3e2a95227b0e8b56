"""What `check` notices in shapes that can be read: that they do not lie where their objects do."""

from collections.abc import Iterator

import cv2
import numpy as np

from visionfeed.core.samples.fields import Sample
from visionfeed.detection.record import DetectionRecord
from visionfeed.errors import DatasetWarning
from visionfeed.imaging.arrays import Array

_SLACK = 3  # pixels, besides half a box's side


def misplaced_shapes(record: DetectionRecord, sample: Sample) -> Iterator[DatasetWarning]:
    remedy = "Correct its annotation: the two may be in different units, or of different objects"
    for place, box in enumerate(sample["boxes"] if record.masks or record.keypoints else ()):
        corners = ", ".join(f"{value:.0f}" for value in box)
        if "masks" in sample and sample["masks"][place].any():
            left, top, width, height = cv2.boundingRect(np.ascontiguousarray(sample["masks"][place], np.uint8))
            if _are_far(np.array([[left, top], [left + width, top + height]]), box).any():
                yield DatasetWarning(record.image, f"has a mask far beyond its box ({corners})", remedy, "bad mask")
        if "keypoints" in sample:
            points = sample["keypoints"][place]
            are_far = _are_far(points[points[:, 2] > 0, :2], box)
            if 2 * are_far.sum() > len(are_far):
                cause = f"has keypoints far from their box ({corners})"
                yield DatasetWarning(record.image, cause, remedy, "bad keypoints")


def _are_far(points: Array, box: Array) -> Array:
    margin = (box[2:] - box[:2]) / 2 + _SLACK
    return np.asarray(((points < box[:2] - margin) | (points > box[2:] + margin)).any(axis=1))
