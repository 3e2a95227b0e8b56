"""Object detection, with SSD's priors and matching."""

from visionfeed.core.listing.format_source import export
from visionfeed.detection.datamodule import DetectionDataModule
from visionfeed.detection.dataset import DetectionBatch
from visionfeed.detection.recipes.base import DetectionRecipe
from visionfeed.detection.recipes.detr import DETR
from visionfeed.detection.recipes.matching import decode_boxes
from visionfeed.detection.recipes.plain import Plain
from visionfeed.detection.recipes.priors import Priors
from visionfeed.detection.recipes.ssd import SSD
from visionfeed.detection.recipes.yolo import YOLO
from visionfeed.detection.record import DetectionRecord, DetectionSource
from visionfeed.detection.sources import (
    SOURCES,
    BoxList,
    COCODetection,
    CVATDetection,
    InstanceMasks,
    LabelMeDetection,
    VOCDetection,
    YOLODetection,
)
from visionfeed.detection.targets import pixel_mask, to_targets
from visionfeed.detection.windows import sliding_window

__all__ = [
    "DETR",
    "SSD",
    "YOLO",
    "BoxList",
    "COCODetection",
    "CVATDetection",
    "DetectionBatch",
    "DetectionDataModule",
    "DetectionRecipe",
    "DetectionRecord",
    "DetectionSource",
    "InstanceMasks",
    "LabelMeDetection",
    "Plain",
    "Priors",
    "VOCDetection",
    "YOLODetection",
    "decode_boxes",
    "pixel_mask",
    "sliding_window",
    "to_targets",
]
export(SOURCES, globals())
