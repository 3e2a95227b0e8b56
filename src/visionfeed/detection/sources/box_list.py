"""Tables of boxes."""

from dataclasses import dataclass

from visionfeed.core.listing.table_source import TableSource
from visionfeed.detection.projection import DetectionFormat
from visionfeed.detection.record import DetectionRecord
from visionfeed.errors import require
from visionfeed.formats.readers.tables.boxes import BoxTables
from visionfeed.formats.shapes import FORMS


@dataclass(frozen=True, kw_only=True)
class BoxList(TableSource[DetectionRecord], DetectionFormat, reader=BoxTables):
    """A table or DataFrame with an image, a box and its class on each row. An empty box stands for no objects.

    `columns` takes `image`, `label`, `split`, `group`, and one of `corners`, `xywh` and `cxcywh`: four columns, or one
    with four numbers or a list of boxes. Boxes are in pixels from 0, or all in fractions of their images.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        boxes = [names for role, names in (self.columns or {}).items() if role in FORMS]
        is_one_box = len(boxes) <= 1 and all(not isinstance(names, list) or len(names) in (1, 4) for names in boxes)
        require(is_one_box, "columns", self.columns, f"given one of {', '.join(FORMS)}, with one column or four")
