"""What each field of a sample is. Its kind decides how it is moved, padded, finished and drawn."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

from visionfeed.imaging.arrays import Array, Size

Sample = dict[str, Any]  # arrays and plain numbers, by field

# The fields that the loader itself adds, in every task.
INDEX = "index"  # the sample's position in its dataset
SIZE = "size"  # its height and width, without the batch's padding
ORIGINAL_SIZE = "original_size"  # the height and width of its file
ORIGINAL_BOX = "original_box"  # see pixel_map.py
TILE_SIZE = "tile_size"  # in evaluation with tiles: the height and width that a tile has at the sample's scale
UNFINISHED = "unfinished"  # marks images of floats that are not normalised yet, which their type cannot show

# Beside `keypoints` in a recipe: their order after a flip, or None if it is unknown, so that nothing is flipped.
FLIP_ORDER = "flip_order"


class Kind(Enum):
    """The kinds of field, with the shapes that a recipe sees."""

    IMAGE = "image"  # uint8 [H, W, 3], or bands [H, W, C]. A batch has it normalised, with the channels first.
    LABEL_MAP = "label map"  # uint8 [H, W], padded with 255. A batch has it as int64.
    DENSE_MAP = "dense map"  # [H, W] of any type, such as weights, padded with 0
    BOXES = "boxes"  # [G, 4]: x1, y1, x2, y2 in the image's pixels
    MASKS = "masks"  # one for each box: bool [G, H, W], or the `Masks` of imaging/masks.py, which stand for that
    KEYPOINTS = "keypoints"  # [G, K, 3]: x, y and COCO's visibility
    ORIENTED_BOXES = "oriented boxes"  # [G, 4, 2]: the corners in order
    PER_OBJECT = "per-object"  # [G, ...]: one entry for each box, which goes when its box goes. [G, H, W] moves.
    PLAIN = "plain"  # anything else; it is only stacked


MAP_KINDS = Kind.LABEL_MAP, Kind.DENSE_MAP
PIXEL_KINDS = Kind.IMAGE, *MAP_KINDS
SHAPE_KINDS = Kind.MASKS, Kind.KEYPOINTS, Kind.ORIENTED_BOXES
OBJECT_KINDS = Kind.BOXES, Kind.PER_OBJECT, *SHAPE_KINDS


class Fields(dict[str, Kind]):
    """The kind of each field. One that nobody has declared is plain."""

    def __missing__(self, key: str) -> Kind:
        return Kind.PLAIN

    def keys_of(self, sample: Mapping[str, object], *kinds: Kind) -> list[str]:
        """The sample's declared fields of these kinds."""
        return [key for key in sample if self.get(key) in kinds]

    def main_key(self, sample: Mapping[str, object], kind: Kind) -> str | None:
        """The sample's field of this kind that was declared first, which is the task's own if it has one."""
        for key, declared in self.items():
            if declared is kind and key in sample:
                return key
        return None

    def object_maps(self, sample: Mapping[str, Any], size: Size) -> list[str]:
        """The per-object fields [G, H, W] that lie on an image of this size, such as instance masks."""
        return [key for key in self.keys_of(sample, Kind.PER_OBJECT) if getattr(sample[key], "shape", ())[1:] == size]

    def first_image(self, sample: Mapping[str, Array]) -> Array:
        for key, value in sample.items():
            if self.get(key) is Kind.IMAGE:
                return value
        raise ValueError(f"a sample needs an image, and this one has only {list(sample)}")

    def image_size(self, sample: Mapping[str, Array]) -> Size:
        """The height and width of a sample whose images have the channels first."""
        height, width = self.first_image(sample).shape[-2:]
        return height, width


# The keys that have their kind in every task, and in `pad_collate`, which is not told the task.
USUAL_FIELDS = Fields(
    image=Kind.IMAGE,
    left=Kind.IMAGE,
    right=Kind.IMAGE,
    mask=Kind.LABEL_MAP,
    edge=Kind.LABEL_MAP,
    boxes=Kind.BOXES,
)
