"""Object detection, with SSD's priors and matching."""

from visionfeed.detection.datamodule import DetectionDataModule
from visionfeed.detection.dataset import DetectionBatch
from visionfeed.detection.detr import DETR
from visionfeed.detection.matching import decode_boxes
from visionfeed.detection.priors import Priors
from visionfeed.detection.recipe import DetectionRecipe
from visionfeed.detection.record import DetectionRecord, DetectionSource
from visionfeed.detection.sources import (
    BoxList,
    COCODetection,
    CVATDetection,
    LabelMeDetection,
    VOCDetection,
    YOLODetection,
)
from visionfeed.detection.ssd import SSD
from visionfeed.detection.targets import pixel_mask, to_targets
from visionfeed.detection.yolo import YOLO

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
    "LabelMeDetection",
    "Priors",
    "VOCDetection",
    "YOLODetection",
    "decode_boxes",
    "pixel_mask",
    "to_targets",
]
