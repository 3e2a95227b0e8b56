"""The detection layouts, one to a file."""

from visionfeed.detection.sources.box_list import BoxList
from visionfeed.detection.sources.coco import COCODetection
from visionfeed.detection.sources.drawn import CVATDetection, LabelMeDetection
from visionfeed.detection.sources.voc import VOCDetection
from visionfeed.detection.sources.yolo import YOLODetection

__all__ = [
    "SOURCES",
    "BoxList",
    "COCODetection",
    "CVATDetection",
    "LabelMeDetection",
    "VOCDetection",
    "YOLODetection",
]

SOURCES = (
    VOCDetection,
    COCODetection,
    LabelMeDetection,
    CVATDetection,
    YOLODetection,
    BoxList,
)
