"""What is particular to a detection sample: its boxes before the recipe, and their matches after it."""

import itertools
from collections.abc import Mapping
from functools import cached_property
from typing import NotRequired, TypedDict

import numpy as np
from torch import Tensor

from visionfeed.core.listing.source import ClassIds
from visionfeed.core.samples.cache import Pixels
from visionfeed.core.samples.context import Context
from visionfeed.core.samples.dataset import ImageSet, Rename
from visionfeed.core.samples.fields import FLIP_ORDER, ORIGINAL_SIZE, SHAPE_KINDS, SIZE, Kind, Sample
from visionfeed.core.samples.following import require_shapes_moved
from visionfeed.core.samples.objects import enclosing, moved_objects, with_objects
from visionfeed.detection.boxes import boxes_in_pixels, dropped, subset, was_resized
from visionfeed.detection.recipes.base import DetectionRecipe
from visionfeed.detection.record import DetectionRecord
from visionfeed.detection.sample_shapes import for_batch, masks_of
from visionfeed.detection.shapes import Shapes, corners_in_pixels, keypoints_in_pixels
from visionfeed.errors import require, warn
from visionfeed.formats.classes import ClassNumbers
from visionfeed.imaging.affine import box_of
from visionfeed.imaging.arrays import Allocate, Array, Size, channels_first, size_of
from visionfeed.imaging.boxes import clip_boxes, corner_scale
from visionfeed.imaging.decode import read_image
from visionfeed.imaging.geometry import Window
from visionfeed.imaging.placement import Placement

_LEAST_IN_TILE = 0.2  # of an object's width and of its height, or of the tile's if that is less


class DetectionBatch(TypedDict):
    image: Tensor  # float32 [B, 3, H, W]
    boxes: NotRequired[Tensor]  # float32 [B, G, 4]: corners in pixels of `image`. Absent in prediction, as are labels.
    labels: NotRequired[Tensor]  # int64 [B, G], from 1; 0 is padding
    difficult: NotRequired[Tensor]  # bool [B, G]: VOC's difficult and COCO's crowd boxes, which only evaluation keeps
    masks: NotRequired[Tensor]  # bool [B, G, H / stride, W / stride]; empty for an object that has none
    keypoints: NotRequired[Tensor]  # float32 [B, G, K, 3]: x, y and COCO's visibility; all 0 for a point that has left
    oriented_boxes: NotRequired[Tensor]  # float32 [B, G, 4, 2]: the corners in order
    prior_labels: NotRequired[Tensor]  # int64 [B, P], if the recipe matches; 0 is background
    prior_offsets: NotRequired[Tensor]  # float32 [B, P, 4]; 0 where not positive
    labelled: NotRequired[Tensor]  # bool [B, K], if joined datasets label different classes
    size: Tensor  # int64 [B, 2]: height and width inside the batch's padding
    original_size: Tensor  # int64 [B, 2]: on disk
    original_box: NotRequired[Tensor]  # float32 [B, 4]: where the file's image lies, if evaluation crops or pads
    tile_size: NotRequired[Tensor]  # int64 [B, 2]: in evaluation with `tile`, a tile's height and width in `image`
    index: Tensor  # int64 [B], into the loader's dataset


class DetectionSet(ImageSet[DetectionRecord, DetectionRecipe]):
    category_ids: Mapping[int, int | str]  # from each label to the dataset's own id
    shapes = Shapes()

    _labels_have_sizes = True
    _record_labels_have_places = True

    def _read_files(self, record: DetectionRecord, at_least: Size | None) -> Pixels:
        image, size = read_image(
            record.image,
            labelled_at=record.size,
            ignores_exif=self._ignores_exif,
            at_least=at_least,
            read_as=self.read_as,
        )
        return Pixels({"image": image}, size)

    def _labels_of(self, record: DetectionRecord, pixels: Pixels) -> Sample:
        if not record.labelled:
            return {}
        objects = self._objects(record, pixels.original_size, with_shapes=True)
        size = size_of(pixels.arrays["image"])
        if size != pixels.original_size:
            objects = moved_objects([(objects, Placement.of(pixels.original_size, size=size))], self._fields)
        return objects | self._flip_order

    def _spots_of_objects(self, record: DetectionRecord, summary: Pixels) -> Array:
        boxes = boxes_in_pixels(record, summary.original_size)
        return np.asarray((boxes[:, 1::-1] + boxes[:, :1:-1]) / 2)

    def _fields_of_tile(self, record: DetectionRecord, summary: Pixels, window: Window) -> Sample:
        """Only the shapes of the tile's own objects are read. Of a sliver, no model could tell what it is."""
        size = summary.original_size
        if not was_resized(record, size):
            record = record._replace(size=None)  # so that fewer boxes cannot make it seem so
        boxes = clip_boxes(boxes_in_pixels(record, size), size)[0]
        frame = box_of(window)
        shown = np.minimum(boxes[:, 2:], frame[2:]) - np.maximum(boxes[:, :2], frame[:2])
        is_kept = (shown > _LEAST_IN_TILE * np.minimum(boxes[:, 2:] - boxes[:, :2], window.width)).all(axis=1)
        objects = self._objects(subset(record, is_kept.tolist()), size, with_shapes=True)
        return with_objects(summary.arrays, self._fields, is_kept) | objects | self._flip_order

    def _after_recipe(self, sample: Sample, context: Context) -> Sample:
        result = super()._after_recipe(sample, context)
        if not self.shapes.keys or "labels" not in sample or not isinstance(result, dict):
            return result
        name = type(self.recipe).__name__
        lost = [key for key in self.shapes.keys if key not in result]
        require(not lost, f"the keys from {name}", list(result), f"those that it was given, with {lost}")
        require_shapes_moved(sample, result, self._fields, name)
        return result | self._flip_order

    def _with_targets(self, sample: Sample, hidden: Sample) -> Sample:
        sizes = {SIZE: hidden[SIZE], ORIGINAL_SIZE: hidden[ORIGINAL_SIZE]}
        if "labels" not in sample:
            return sample | sizes
        sample = self._with_usable_objects(sample, hidden[SIZE]) | sizes
        sample.pop(FLIP_ORDER, None)
        return sample

    def _batch_targets(self, batch: Mapping[str, Array], allocate: Allocate) -> dict[str, Array]:
        is_whole_scene = self.recipe._tile and not self.training  # while priors fit a tile
        if not self.recipe.matching or "labels" not in batch or is_whole_scene:
            return {}
        scales = np.array([corner_scale(size) for size in batch[SIZE].tolist()], np.float32)
        plain_labels = np.where(batch["difficult"], 0, batch["labels"])
        labels, offsets = self.recipe._matcher(batch["boxes"] / scales[:, None], plain_labels, allocate)
        return {"prior_labels": labels, "prior_offsets": offsets}

    def _original(self, record: DetectionRecord) -> Sample:
        pixels = self._read_files(record, at_least=None)
        sample = {"image": channels_first(pixels.arrays["image"]), **self._labels_of(record, pixels)}
        if record.labelled:
            sample["boxes"] = sample["boxes"].astype(np.float32)
            sample |= for_batch(sample, self._fields, pixels.original_size, mask_stride=1)
            sample.pop(FLIP_ORDER, None)
        return sample

    def _objects(self, record: DetectionRecord, size: Size, with_shapes: bool = False) -> Sample:
        """A record's boxes (in float64), labels and flags, on an image of this size."""
        corners = corners_in_pixels(record, size) if self.shapes.oriented else None
        annotated = boxes_in_pixels(record, size) if corners is None else enclosing(corners)
        boxes, usable = clip_boxes(annotated, size)
        all_usable = all(usable)  # quicker than NumPy's on a few boxes
        if not all_usable:  # the declared size was wrong
            warn(dropped(record.image, box) for box in annotated[~usable])
        labels = np.array([self._numbers.of(name, record.image) for name in record.labels or ()], np.int64)
        difficult = np.array(record.difficult or [False] * len(boxes), bool)
        objects: Sample = {"boxes": boxes, "labels": labels, "difficult": difficult}
        if with_shapes and self.shapes.masks:
            objects["masks"] = masks_of(record, size)
        if with_shapes and self.shapes.keypoint_names:
            objects["keypoints"] = keypoints_in_pixels(record, size, len(self.shapes.keypoint_names))
        if with_shapes and self.shapes.oriented:
            objects["oriented_boxes"] = corners
        return objects if all_usable else with_objects(objects, self._fields, usable)

    @staticmethod
    def _size_of_labels(record: DetectionRecord) -> Size | None:
        return record.size

    def _decode_details(self, record: DetectionRecord) -> object:
        return record.size

    def _take_ids(self, class_ids: ClassIds, rename: Rename) -> None:
        """A merged class has the id of the first of its parts, and a class that this source lacks has a free one."""
        ids: dict[int, int | str] = {}
        for name, own_id in class_ids:
            if label := self._numbers.get(rename(name) or ""):
                ids.setdefault(label, own_id)
        labels = range(1, len(self.classes))
        for label in labels:
            if label not in ids:
                taken = set(ids.values())
                ids[label] = next(number for number in itertools.count(label) if number not in taken)
        self.category_ids = {label: ids[label] for label in labels}

    def _with_usable_objects(self, sample: Sample, size: Size) -> Sample:
        """The objects that the recipe and the transform have left inside the image."""
        boxes = sample["boxes"].reshape(-1, 4)
        difficult = sample["difficult"]
        if len(difficult) != len(boxes):  # SanitizeBoundingBoxes filters only the labels by default
            require(not difficult.any(), "`difficult` from a transform", len(difficult), "filtered as the boxes are")
            difficult = np.zeros(len(boxes), bool)
        boxes, usable = clip_boxes(boxes, size)
        sample = sample | {
            "boxes": boxes.astype(np.float32),
            "labels": sample["labels"].astype(np.int64),
            "difficult": difficult.astype(bool),
        }
        for key in self._fields.keys_of(sample, Kind.PER_OBJECT, *SHAPE_KINDS):
            count = len(sample[key])
            require(
                count == len(boxes), f"the {key} from a recipe or transform", count, f"{len(boxes)}, one for each box"
            )
        if not all(usable.tolist()):
            sample = with_objects(sample, self._fields, usable)
        has_shapes = self._fields.keys_of(sample, *SHAPE_KINDS)
        return sample | for_batch(sample, self._fields, size, self.shapes.mask_stride) if has_shapes else sample

    @property
    def _flip_order(self) -> Sample:
        return {FLIP_ORDER: self.shapes.flip_order} if self.shapes.keypoint_names else {}

    @cached_property
    def _numbers(self) -> ClassNumbers:
        return ClassNumbers(self.classes[1:], first=1)
