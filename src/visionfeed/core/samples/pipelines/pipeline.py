"""A sample into a pipeline's targets, and back."""

import copy
import random
import warnings
from functools import partial
from typing import Any

import albumentations as A
import cv2
import numpy as np

from visionfeed.core.samples.fields import FLIP_ORDER, MAP_KINDS, ORIGINAL_BOX, SHAPE_KINDS, Fields, Kind, Sample
from visionfeed.core.samples.objects import around_shapes, enclosing, with_objects
from visionfeed.core.samples.pipelines import points, steps
from visionfeed.core.samples.pixel_map import WHOLE_SAMPLE, Place
from visionfeed.errors import BadArgument
from visionfeed.imaging.arrays import IGNORE, Array, Size, channels_first, contiguous, size_of
from visionfeed.imaging.boxes import clip_boxes

Targets = dict[str, Any]  # the arguments of a pipeline, or its result

_IMAGE = "image"  # the library's name for the image that its steps look at
_POINTS = "our points"
_COVERED = "our cover"  # a map of `_INSIDE`, in which padding shows
_INSIDE = 254
_CORNERS_OF_BOX = [[0, 1], [2, 1], [2, 3], [0, 3]]


class Pipeline:
    """It runs a copy, so the user's own object keeps its settings and its random state."""

    def __init__(self, given: steps.Step, fields: Fields, zero_is_background: bool) -> None:
        own = copy.deepcopy(given)
        own.set_deterministic(False)  # a ReplayCompose would record each call
        steps.leave_finishing_to_the_loader(own)
        self._expects_boxes = "bboxes" in own.processors
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Got processor for")
            self._compose = A.Compose([own], _box_params(own), _keypoint_params(own), is_check_shapes=False)
        self._fields = fields
        self._keeps_zero_padding = zero_is_background
        self._declared: dict[str, str] = dict(getattr(own, "additional_targets", {}))
        self._added: set[str] = set()
        self._leaves = list(steps.leaves(own))
        self._asked_for = {key for leaf in self._leaves for key in (*leaf.targets, *leaf.targets_as_params)}
        self._movers = list(filter(steps.may_move, self._leaves))
        self._pads = any(steps.border_of(leaf) == cv2.BORDER_CONSTANT for leaf in self._movers)
        self._reflects = any(map(steps.reflects, self._movers))
        self._scales = any(isinstance(leaf, A.ToFloat) for leaf in self._leaves)
        self._may_clip = not self._scales and any(isinstance(leaf, A.ImageOnlyTransform) for leaf in self._leaves)
        self.has_own_code = steps.is_users_own(own)
        self.normalizes = bool(steps.scalers(own))  # so that its images are finished
        for leaf in self._leaves:  # the library has no public way to add a kind of target
            if leaf in self._movers or steps.erases(leaf):
                leaf._key2func[_POINTS] = partial(points.erased if steps.erases(leaf) else points.moved, leaf)

    def __call__(self, sample: Sample, seeds: list[int]) -> Sample:
        """Images have the channels first. The result has an `original_box` if the library's own steps can tell it."""
        # Its `set_random_seed` would give each step the same numbers, so that two flips always came together.
        self._compose.set_random_state(np.random.default_rng(seeds), random.Random(str(seeds)))
        frames, maps = self._frame_names(sample), self._map_names(sample)
        plain = {key: sample[key] for key in self._asked_for & sample.keys() if self._fields[key] is Kind.PLAIN}
        targets = self._compose(**plain | self._pixel_targets(sample, frames, maps), **self._object_targets(sample))
        size = size_of(targets[_IMAGE])

        result = sample | {key: targets[key] for key in plain} | self._maps(sample, targets, maps)
        for key, names in frames.items():
            result[key] = self._image(sample[key], [targets[name] for name in names])
        result = self._with_moved_objects(sample, result, targets, size)
        place = targets[_POINTS].place(size)
        return result if place is None else result | {ORIGINAL_BOX: place}

    # Images and maps.

    def _frame_names(self, sample: Sample) -> dict[str, list[str]]:
        """The target for each frame of each image or stack."""
        names = {}
        for key in self._fields.keys_of(sample, Kind.IMAGE):
            count = int(np.prod(sample[key].shape[:-3]))
            names[key] = [self._target(f"our {key} {number}", "image") for number in range(count)]
        next(iter(names.values()))[0] = _IMAGE
        return names

    def _map_names(self, sample: Sample) -> dict[str, str]:
        names = {key: self._target(f"our {key}", "mask") for key in self._fields.keys_of(sample, Kind.LABEL_MAP)}
        if main := self._fields.main_key(sample, Kind.LABEL_MAP):
            names[main] = "mask"
        for key in self._fields.keys_of(sample, Kind.DENSE_MAP):
            names[key] = self._target(f"our {key}", "mask", only_moves=True)
        for key, target in self._declared.items():
            if key in sample and target in ("image", "mask") and self._fields[key] in (Kind.PLAIN, Kind.DENSE_MAP):
                names[key] = key
        for key in self._per_object_maps(sample):
            is_main = key == self._fields.main_key(sample, Kind.MASKS)
            names[key] = "masks" if is_main else self._target(f"our {key}", "masks", only_moves=True)
        return names

    def _per_object_maps(self, sample: Sample) -> list[str]:
        size = self._fields.image_size(sample)
        return self._fields.keys_of(sample, Kind.MASKS) + self._fields.object_maps(sample, size)

    def _target(self, name: str, like: str, only_moves: bool = False) -> str:
        """Steps that erase write a label into what they take for a mask, which only labels can hold."""
        if name not in self._added:
            self._added.add(name)
            for leaf in self._movers if only_moves else self._leaves:
                if like in leaf.targets:
                    leaf._key2func[name] = leaf.targets[like]
        return name

    def _pixel_targets(self, sample: Sample, frames: dict[str, list[str]], maps: dict[str, str]) -> Targets:
        targets: Targets = {}
        for key, names in frames.items():
            stack = sample[key].reshape(-1, *sample[key].shape[-3:])
            targets |= {
                name: self._as_target(frame.transpose(1, 2, 0)) for name, frame in zip(names, stack, strict=True)
            }
        for key, name in maps.items():
            values = np.asarray(sample[key])
            if values.size:  # there may be no objects
                targets[name] = values.astype(_type_for_opencv(values.dtype), order="C")
        if maps and self._pads:
            covered = np.full(self._fields.image_size(sample), _INSIDE, np.uint8)
            targets[self._target(_COVERED, "mask", only_moves=True)] = covered
        return targets

    def _as_target(self, frame: Array) -> Array:
        """A step may write into its input, which may be the cache's. `ToFloat` goes by the files' own type."""
        keeps_type = frame.dtype == np.uint8 or (self._scales and frame.dtype == np.uint16)
        copied = np.ascontiguousarray(contiguous(frame), frame.dtype if keeps_type else np.float32)
        return copied if copied.flags.writeable and not np.may_share_memory(copied, frame) else copied.copy()

    def _image(self, given: Array, frames: list[Array]) -> Array:
        planes = [channels_first(np.atleast_3d(frame)) for frame in frames]
        image = planes[0] if given.ndim == 3 else np.stack(planes).reshape(*given.shape[:-3], *planes[0].shape)
        if self.normalizes and image.dtype.kind == "f":
            return image.astype(np.float32, copy=False)
        if given.dtype == np.uint8:
            return image
        if self._may_clip and image.max() == 1 < given.max():
            raise BadArgument(
                "the pipeline has clipped the bands to 0..1, as albumentations does to floats when it changes their"
                " colours. Begin it with A.ToFloat(max_value=...), with the largest value that the files can have"
            )
        return image.astype(np.float32, copy=False)

    def _maps(self, sample: Sample, targets: Targets, names: dict[str, str]) -> Sample:
        """The library pads with 0 by default, which may be a false label. Another `fill_mask` is meant for labels."""
        covered = targets.get(_COVERED)
        is_padded = covered is not None and (not self.has_own_code or _INSIDE in covered)  # own code may relabel it
        maps: Sample = {}
        for key, name in names.items():
            kind, dtype = self._fields[key], np.asarray(sample[key][:0]).dtype
            values = targets.get(name)
            if values is None:
                values = np.zeros((0, *size_of(targets[_IMAGE])), dtype)
            elif kind is Kind.MASKS:
                values = np.asarray(values) == 1
            elif is_padded and kind is Kind.LABEL_MAP:
                is_true = self._keeps_zero_padding and name == "mask"
                values = values if is_true else np.where(covered == 0, IGNORE, values)
            elif is_padded and kind in (*MAP_KINDS, Kind.PER_OBJECT):
                values = np.where(covered == _INSIDE, values, 0)
            maps[key] = values if kind is Kind.LABEL_MAP else np.asarray(values, dtype)
        return maps

    # Objects.

    def _object_targets(self, sample: Sample) -> Targets:
        fields, (height, width) = self._fields, self._fields.image_size(sample)
        main = fields.main_key(sample, Kind.BOXES)
        if self._reflects and fields.keys_of(sample, *SHAPE_KINDS):
            raise _repeats_objects()
        shapes: Sample = {key: sample[key] for key in fields.keys_of(sample, Kind.KEYPOINTS, Kind.ORIENTED_BOXES)}
        others = {key: sample[key][:, _CORNERS_OF_BOX] for key in fields.keys_of(sample, Kind.BOXES) if key != main}
        kinds = Fields({key: kind for key, kind in fields.items() if key in shapes})
        kinds.update(dict.fromkeys(others, Kind.ORIENTED_BOXES))
        corners = None if self.has_own_code else np.array([[0.0, 0], [width, 0], [0, height]])
        travelling = shapes | others | {FLIP_ORDER: sample.get(FLIP_ORDER, ())}
        targets: Targets = {_POINTS: points.Travellers(travelling, kinds, corners)}
        if main:  # a box's class is where steps look for it, and its row says which objects are left
            boxes, usable = clip_boxes(sample[main].reshape(-1, 4), (height, width))
            labels = sample[key] if (key := self._classes_key(sample)) else np.zeros(len(boxes))
            targets["bboxes"] = np.column_stack([boxes, labels, np.arange(len(boxes))]).astype(np.float32)[usable]
        elif self._expects_boxes:
            targets["bboxes"] = np.zeros((0, 6), np.float32)
        return targets

    def _classes_key(self, sample: Sample) -> str | None:
        key = self._fields.main_key(sample, Kind.PER_OBJECT)
        return key if key and sample[key].ndim == 1 and sample[key].dtype.kind in "iu" else None

    def _with_moved_objects(self, sample: Sample, result: Sample, targets: Targets, size: Size) -> Sample:
        fields = self._fields
        for key, values in targets[_POINTS].within(size).items():
            result[key] = clip_boxes(enclosing(values), size)[0] if fields[key] is Kind.BOXES else values
        main = fields.main_key(sample, Kind.BOXES)
        if not main:
            return result
        table = np.reshape(targets["bboxes"], (-1, 6))
        boxes, rows = table[:, :4], table[:, 5].round().astype(int)
        result = with_objects(result, fields, rows) | {main: boxes}
        if classes := self._classes_key(sample):
            result[classes] = table[:, 4].round().astype(sample[classes].dtype)
        if not fields.keys_of(sample, *SHAPE_KINDS):
            return result
        if len(set(rows.tolist())) < len(rows):
            raise _repeats_objects()
        before = with_objects(sample, fields, rows)
        is_exact = _only_placed(
            before[main], self._fields.image_size(sample), boxes, size, targets[_POINTS].place(size)
        )
        return result | {main: np.where(is_exact[:, None], boxes, around_shapes(boxes, result, before, fields))}


def _only_placed(before: Array, old_size: Size, boxes: Array, size: Size, place: Place | None) -> Array:
    """Which boxes were neither cut nor turned. Those are more exact than their resampled masks."""
    origin, far_corner = np.reshape(place or WHOLE_SAMPLE, (2, 2)) * size[::-1]
    expected = np.sort(origin + before.reshape(-1, 2, 2) / old_size[::-1] * (far_corner - origin), axis=1)
    return np.asarray((abs(expected.reshape(-1, 4) - boxes) < 0.02).all(axis=1))


def _box_params(pipeline: steps.Step) -> Any:
    """The user's limits, for boxes in our form."""
    processor = pipeline.processors.get("bboxes")
    params = copy.copy(processor.params) if processor else A.BboxParams("pascal_voc")
    params.format, params.label_fields = "pascal_voc", None
    return params


def _keypoint_params(pipeline: steps.Step) -> Any:
    """Steps that erase ask it for `remove_invisible`."""
    processor = pipeline.processors.get("keypoints")
    return A.KeypointParams("xy", remove_invisible=processor.params.remove_invisible if processor else True)


def _type_for_opencv(dtype: np.dtype[Any]) -> type:
    if dtype in (np.uint8, np.bool_):
        return np.uint8
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def _repeats_objects() -> BadArgument:
    return BadArgument(
        "the pipeline repeats or splits objects, whose masks, keypoints and oriented boxes cannot follow that. Give"
        " its steps border_mode=cv2.BORDER_CONSTANT, and leave out Mosaic and RandomGridShuffle"
    )
