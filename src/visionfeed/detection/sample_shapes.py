"""A sample's masks, keypoints and oriented boxes: as a recipe gets them, and as they enter a batch."""

from dataclasses import replace

import numpy as np

from visionfeed.core.samples.fields import Fields, Kind, Sample
from visionfeed.core.samples.objects import points_within
from visionfeed.detection.record import DetectionRecord
from visionfeed.detection.shapes import mask_runs, outlines_in_pixels
from visionfeed.errors import require
from visionfeed.formats.regions import Region, from_column_runs
from visionfeed.imaging.arrays import Size
from visionfeed.imaging.masks import NO_RUNS, Masks, runs_of


def masks_of(record: DetectionRecord, size: Size) -> Masks:
    points, polygons, regions = outlines_in_pixels(record, size)
    count = len(record.boxes)
    masks = Masks.of_polygons(points, polygons, count, size)
    if regions:
        both = Masks.joined([masks, _of_regions(regions, count, size)])
        masks = both[[number + count * (number in regions) for number in range(count)]]
    return replace(masks, exact=lambda: _as_pycocotools_draws(record, size))


def for_batch(sample: Sample, fields: Fields, size: Size, mask_stride: int) -> Sample:
    """The shapes that the recipe and the transform have left on an image of this size."""
    shapes: Sample = {}
    for key in fields.keys_of(sample, Kind.MASKS):
        masks = Masks.of(sample[key])
        require(
            masks.size == size, f"the size of {key!r} from a recipe or transform", masks.size, f"its image's, {size}"
        )
        shapes[key] = replace(masks, stride=mask_stride)
    for key in fields.keys_of(sample, Kind.KEYPOINTS):
        shapes[key] = points_within(sample[key], (0, 0, size[1], size[0])).astype(np.float32)
    for key in fields.keys_of(sample, Kind.ORIENTED_BOXES):
        shapes[key] = sample[key].astype(np.float32)
    return shapes


def _as_pycocotools_draws(record: DetectionRecord, size: Size) -> Masks:
    """It rounds a polygon's points to fifths of a pixel, so a few pixels differ from those of the exact outline."""
    runs = mask_runs(record, size)
    regions = {number: from_column_runs(each, size) for number, each in enumerate(runs) if each is not None}
    return _of_regions(regions, len(runs), size)


def _of_regions(regions: dict[int, Region], count: int, size: Size) -> Masks:
    runs = [runs_of(inside, number, top, left) for number, (top, left, inside) in regions.items()]
    return Masks.of_runs(np.concatenate([NO_RUNS, *runs]), count, size)
