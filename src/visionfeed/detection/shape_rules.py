"""What a catalog asks of its sources and their records when objects are to have more than boxes."""

import copy
import math
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress
from typing import Any

from visionfeed.core.listing.datasets import FinderOptions, OneDataset, SourceFinder
from visionfeed.core.listing.source import Source
from visionfeed.core.listing.survey import Survey
from visionfeed.detection.projection import DetectionFormat
from visionfeed.detection.record import DetectionRecord, DetectionSource
from visionfeed.detection.sources import InstanceMasks
from visionfeed.errors import DatasetError, DatasetWarning, StrPath, examples
from visionfeed.formats.annotated import Labels
from visionfeed.formats.files import Files
from visionfeed.formats.keypoints import Keypoints
from visionfeed.formats.reader import LayoutMatch
from visionfeed.formats.shapes import Points

_LARGEST_FRACTION = 3  # of its image, at which a point may lie


class SourcesWithShapes(SourceFinder[DetectionRecord]):
    """Its built-in sources also read the wanted shapes. A named one is copied, since other DataModules may use it."""

    def __init__(self, known: Sequence[type[Source[Any]]], options: FinderOptions, wanted: Labels) -> None:
        super().__init__(DetectionSource, known, options)
        self._wanted = wanted
        self._in_place_of: dict[int, Source[DetectionRecord]] = {}

    def _source(self, given: OneDataset) -> Source[DetectionRecord]:
        source = super()._source(given)
        if not self._wanted or not isinstance(source, DetectionFormat):
            return source
        if id(source) not in self._in_place_of:
            own = source if self.was_guessed(source) else copy.copy(source)
            self._in_place_of[id(source)] = own._reading(self._wanted)
        return self._in_place_of[id(source)]

    def _recognize(self, path: StrPath) -> Source[DetectionRecord]:
        """Mask files serve where no format is certain."""
        files = self.files(path)
        if self._wanted & (Labels.SHAPES | Labels.CORNERS) and self._has_only_mask_files(files):
            return InstanceMasks(files.root)._seeing(files)
        try:
            return super()._recognize(path)
        except DatasetError as error:
            if not self._has_only_mask_files(files):
                raise
            remedy = f"{error.remedy.rstrip('.')}. If each object has its own number in the masks, write masks=True"
            raise DatasetError(error.path, error.cause, remedy, error.kind) from None

    def _has_only_mask_files(self, files: Files) -> bool:
        with suppress(DatasetError):  # which recognising it raises
            matches = (source._match(files.for_trial()) for source in self._known)
            is_open = files.is_folder(files.root) and max(matches) <= LayoutMatch.FALLBACK
            return is_open and InstanceMasks._fits(files.for_trial())
        return False


def with_vetted_shapes(
    record: DetectionRecord, wanted: Labels, own_names: Sequence[str], names: Sequence[str]
) -> DetectionRecord:
    """Only the wanted shapes. Keypoints come with the source's `own_names`, and leave in the order of `names`."""
    if not {len(record.masks), len(record.keypoints), len(record.oriented_boxes)} <= {0, len(record.boxes)}:
        raise DatasetError(record.image, "has unequally many boxes and shapes", "Give None for a missing shape")
    keypoints = record.keypoints if Labels.KEYPOINTS in wanted else ()
    corners = record.oriented_boxes if Labels.CORNERS in wanted else ()
    record = record._replace(
        masks=list(record.masks) if wanted & (Labels.SHAPES | Labels.CORNERS) else (),
        keypoints=[None if it is None else _keypoints(it, own_names, names, record.image) for it in keypoints],
        oriented_boxes=[None if it is None else _corners(it, record.image) for it in corners],
    )
    if record.relative and max(_labelled_coordinates(record), default=0) > _LARGEST_FRACTION:
        cause = "has its boxes in fractions of the image, and its points in pixels"
        raise DatasetError(record.image, cause, "Give both in the same unit", "bad keypoints")
    return record


def missing_shapes(found: Survey[DetectionRecord], wanted: Labels) -> Iterator[DatasetWarning]:
    """Raises if a split's objects all lack a wanted shape."""
    records = [record for record in found.records if record.labels]
    if not records or found.errors:  # which may be the reason
        return
    has_masks = any(any(record.masks) for record in records)
    if Labels.SHAPES in wanted and not has_masks:
        raise lacking(found.source, "masks", f"no polygons or masks in the split {found.split!r}")
    if Labels.KEYPOINTS in wanted and not any(any(record.keypoints) for record in records):
        raise lacking(found.source, "keypoints", f"no keypoints in the split {found.split!r}")
    if Labels.CORNERS in wanted and not has_masks and not any(any(record.oriented_boxes) for record in records):
        raise lacking(found.source, "oriented", f"no oriented boxes or polygons in the split {found.split!r}")
    for record in records if Labels.SHAPES in wanted else ():
        masks = record.masks or [None] * len(record.boxes)
        if bare := [name for name, mask in zip(record.labels or (), masks, strict=True) if not mask]:
            cause = f"has a {bare[0]!r} with no mask, or with a polygon of fewer than three points"
            yield DatasetWarning(record.image, cause, "It keeps its box, and its mask is empty", "no mask")


def lacking(source: Source[DetectionRecord], argument: str, what: str) -> DatasetError:
    remedy = f"Leave out {argument}=True, or export the labels in a format that has them, such as COCO or CVAT"
    return DatasetError(source.folder, f"is read as {type(source).__name__}, and has {what}", remedy, "layout")


def _labelled_coordinates(record: DetectionRecord) -> Iterator[float]:
    for points in filter(None, record.keypoints):
        yield from compress(points[::3], points[2::3])
    for corners in filter(None, record.oriented_boxes):
        yield from corners


def _keypoints(given: Points | Keypoints, own_names: Sequence[str], names: Sequence[str], image: str) -> Points:
    own_names, values = given if isinstance(given, Keypoints) else (own_names, _flat(given))
    if len(values) != 3 * len(own_names):
        cause = f"has an object with {len(values)} numbers for its keypoints, not 3 for each of {len(own_names)}"
        remedy = "Give x, y and the visibility of every point, with 0, 0, 0 for one that is not labelled"
        raise DatasetError(image, cause, remedy, "bad keypoints")
    if not math.isfinite(sum(values)) or not set(values[2::3]) <= {0, 1, 2}:
        cause = "has a keypoint that is not finite, or whose visibility is not 0, 1 or 2"
        raise DatasetError(image, cause, "Correct its annotation", "bad keypoints")
    if own_names == names:
        return array("f", values)
    if unknown := [name for name in own_names if name not in names]:
        cause = f"has keypoints that the training data lacks: {examples(unknown)}"
        raise DatasetError(image, cause, f"Name them as that does: {examples(names)}", "bad keypoints")
    points = {name: values[3 * place : 3 * place + 3] for place, name in enumerate(own_names)}
    return array("f", [value for name in names for value in points.get(name, (0, 0, 0))])


def _corners(given: Points, image: str) -> Points:
    values = _flat(given)
    if len(values) != 8 or not math.isfinite(sum(values)):
        cause = "has an oriented box that is not four finite corners"
        raise DatasetError(image, cause, "Correct its annotation", "bad box")
    points = list(zip(values[::2], values[1::2], strict=True))
    if _crosses_itself(points):  # such as top left, top right, bottom left, bottom right
        untangled = [points[place] for place in (0, 1, 3, 2)]
        points = [points[place] for place in (0, 2, 1, 3)] if _crosses_itself(untangled) else untangled
    return array("d", chain.from_iterable(points))


def _crosses_itself(points: list[tuple[float, float]]) -> bool:
    """Such an outline turns left at two corners, and right at the other two."""
    turns = []
    for place, (x, y) in enumerate(points):
        (x1, y1), (x2, y2) = points[place - 1], points[place - 2]
        turns.append((x1 - x2) * (y - y1) - (y1 - y2) * (x - x1))
    return sum(turn > 0 for turn in turns) == sum(turn < 0 for turn in turns) == 2


def _flat(values: Any) -> list[float]:
    """A user's source may give a row for each point."""
    if len(values) and hasattr(values[0], "__len__"):
        return [float(value) for point in values for value in point]
    return list(map(float, values))
