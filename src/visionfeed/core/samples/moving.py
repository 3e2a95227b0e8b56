"""The one geometry: a `Placement` says where an image lands, and every field follows as its kind demands.

Images have the channels last here.
"""

from collections.abc import Sequence

import numpy as np

from visionfeed.core.samples.fields import OBJECT_KINDS, ORIGINAL_BOX, PIXEL_KINDS, Fields, Kind, Sample
from visionfeed.core.samples.objects import Source, may_flip, moved_objects, with_objects
from visionfeed.core.samples.pixel_map import WHOLE_SAMPLE, nested
from visionfeed.imaging.arrays import IGNORE, Array, Fill, Size, size_of
from visionfeed.imaging.boxes import have_area
from visionfeed.imaging.geometry import Window, cut, filled, resize
from visionfeed.imaging.placement import Placement, Resample


def _antialiased(image: Array, size: Size, window: Window, mirror: bool) -> Array:
    return cut(resize(image, size), window, mirror)


def moved(
    sample: Sample,
    fields: Fields,
    placement: Placement,
    fill: Fill | int = 0,
    made: Sample | None = None,
    resample: Resample = _antialiased,
) -> Sample:
    """The sample in the placement's output, without the objects that are out of view.

    Args:
        sample: As it is before the move.
        fields: The kind of each.
        placement: Where its image lands.
        fill: The colour of images where the source does not reach.
        made: The images and maps that the recipe has moved itself, in order to recolour them or to round as published.
        resample: How the other images are resized.
    """
    made = made or {}
    result = sample | made
    has_objects = False
    for key, value in sample.items():
        kind = fields.get(key)
        if kind is None or key in made:
            continue
        if kind in OBJECT_KINDS:
            has_objects = True
        elif kind is Kind.IMAGE and value.ndim == 4:
            result[key] = np.stack([placement.image(frame, fill, resample) for frame in value])
        elif kind is Kind.IMAGE:
            result[key] = placement.image(value, fill, resample)
        elif kind in PIXEL_KINDS:
            result[key] = placement.map(value, padding_of(kind, fill))
    if not has_objects:
        return result
    result |= moved_objects([(sample, placement)], fields)
    if placement.window and (boxes_key := fields.main_key(sample, Kind.BOXES)):
        is_seen = have_area(result[boxes_key])
        if not all(is_seen.tolist()):
            return with_objects(result, fields, is_seen)
    return result


def pasted(sources: Sequence[Source], fields: Fields, fill: Fill) -> Sample:
    """Several samples in one output, with the first one's plain fields. Objects out of view stay, with empty boxes."""
    first, placement = sources[0]
    result = first | moved_objects(sources, fields)
    for key in fields.keys_of(first, *PIXEL_KINDS):
        result[key] = filled(placement.size, first[key], padding_of(fields[key], fill))
        paste = Placement.paste_image if fields[key] is Kind.IMAGE else Placement.paste_map
        for sample, placement in sources:
            paste(placement, sample[key], result[key])
    return result


def resized(sample: Sample, fields: Fields, size: Size, resample: Resample = _antialiased) -> Sample:
    source = size_of(fields.first_image(sample))
    if source == tuple(size):
        return dict(sample)
    return moved(sample, fields, Placement.of(source, size=size), resample=resample)


def cropped(sample: Sample, fields: Fields, window: Window, fill: Fill) -> Sample:
    placement = Placement.of(size_of(fields.first_image(sample)), window)
    return moved(sample, fields, placement, fill) | {ORIGINAL_BOX: _original_box(sample, placement)}


def flipped(sample: Sample, fields: Fields) -> Sample:
    if not may_flip(sample):
        return dict(sample)
    placement = Placement.of(size_of(fields.first_image(sample)), mirror=True)
    views = {key: sample[key][..., ::-1, :] for key in fields.keys_of(sample, Kind.IMAGE)}
    return moved(sample, fields, placement, made=views) | {ORIGINAL_BOX: _original_box(sample, placement)}


def padding_of(kind: Kind, image_fill: Fill | int) -> Fill | int:
    """What a recipe puts where a field has no pixels."""
    if kind is Kind.IMAGE:
        return image_fill
    return IGNORE if kind is Kind.LABEL_MAP else 0


def _original_box(sample: Sample, placement: Placement) -> Array:
    """The map from the file to the result of an upright placement, in the form that pixel_map.py inverts."""
    xx, _, x0, _, yy, y0 = placement.matrix
    (old_height, old_width), (height, width) = placement.source, placement.size
    place = x0 / width, y0 / height, (x0 + xx * old_width) / width, (y0 + yy * old_height) / height
    return np.array(nested(tuple(map(float, sample.get(ORIGINAL_BOX, WHOLE_SAMPLE))), place))
