"""The segmentation sources that have more to them than their format's reader, or that type checkers should know."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from visionfeed.errors import Problem, require
from visionfeed.formats.annotated import Annotated
from visionfeed.formats.reader import Download, ImageOptions
from visionfeed.formats.readers import COCO, CVAT, YOLO, LabelMe, WebDataset
from visionfeed.formats.readers.coco import official
from visionfeed.formats.readers.voc.official import VOC_CLASSES
from visionfeed.formats.readers.yolo.reader import YOLOOptions
from visionfeed.segmentation.mask_projection import MaskFormat
from visionfeed.segmentation.projection import SegmentationFormat, SegmentationWithLines
from visionfeed.segmentation.record import SegmentationRecord

_COCO_NAMES = {
    "aeroplane": "airplane", "diningtable": "dining table", "motorbike": "motorcycle",
    "pottedplant": "potted plant", "sofa": "couch", "tvmonitor": "tv",
}  # fmt: skip
_VOC_LABELS = {name: label for label, name in enumerate(VOC_CLASSES, 1)}
_VOC_LABELS |= {coco_name: _VOC_LABELS[name] for name, coco_name in _COCO_NAMES.items()}
_LEAST_AREA = 1000


@dataclass(frozen=True, kw_only=True)
class COCOSegmentation(ImageOptions, SegmentationFormat, reader=COCO):
    """Background and the file's own categories. A split is a JSON file, its short name or a list of images.

    Args:
        voc_classes: Use VOC's 21 classes, and train only on images where their objects cover over 1000 pixels.
        overlap: Where objects overlap, the `smaller` one is on top, or the pixels are 255 (`ignore`). Default:
            `ignore` with `voc_classes`, as that protocol has it, and otherwise `smaller`.
    """

    voc_classes: bool = False
    overlap: Literal["smaller", "ignore"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not (self.voc_classes and self.classes), "classes", self.classes, "left out with voc_classes")

    def downloads(self) -> Sequence[Download]:
        return official.downloads(self.train, self.val, self.test)

    def class_names(self) -> Sequence[str]:
        return ["background", *VOC_CLASSES] if self.voc_classes else super().class_names()

    def records(self, split: str) -> Iterator[SegmentationRecord | Problem]:
        left_out = self._nearly_empty(split) if self.voc_classes and split in self.splits("train") else set()
        return (it for it in super().records(split) if isinstance(it, Problem) or it.image not in left_out)

    def _nearly_empty(self, split: str) -> set[str]:
        """The images that the VOC protocol does not train on."""
        items = self._reader.every_item() if self._reader.is_list(split) else self._reader.items(split)
        labelled = (item for item in items if isinstance(item, Annotated) and item.objects is not None)
        return {item.image for item in labelled if _voc_area(item) <= _LEAST_AREA}

    def _label(self, name: str, file: str) -> int | None:
        if self.voc_classes:
            return _VOC_LABELS.get(name)
        label = super()._label(name, file)
        return label if label or self._overlap == "smaller" else None  # an outline of the background is a hole

    @property
    def _overlap(self) -> Literal["smaller", "ignore"]:
        return self.overlap or ("ignore" if self.voc_classes else "smaller")


@dataclass(frozen=True, kw_only=True)
class YOLOSegmentation(YOLOOptions, SegmentationFormat, reader=YOLO):
    """Background and the classes of `data.yaml` or `classes.txt`. Where polygons overlap, the smaller one is on top."""


@dataclass(frozen=True, kw_only=True)
class LabelMeSegmentation(ImageOptions, SegmentationWithLines, reader=LabelMe):
    """LabelMe's JSON files, one for each image. A later shape covers an earlier one, and `__ignore__` is 255."""


@dataclass(frozen=True, kw_only=True)
class CVATSegmentation(ImageOptions, SegmentationWithLines, reader=CVAT):
    """The XML of "CVAT for images". The shape with the higher `z_order` is on top, and among equals the later one."""


@dataclass(frozen=True, kw_only=True)
class WebDatasetSegmentation(MaskFormat, reader=WebDataset):
    """A folder of WebDataset shards, or one shard, with `KEY.mask.png` beside each `KEY.jpg`."""


def _voc_area(item: Annotated) -> float:
    return sum(instance.area or 0 for instance in item.objects or () if instance.name in _VOC_LABELS)
