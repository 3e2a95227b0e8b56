"""The detection layouts, one to a file."""

from visionfeed.detection.sources.box_list import BoxList
from visionfeed.detection.sources.coco import COCODetection
from visionfeed.detection.sources.voc import VOCDetection
from visionfeed.detection.sources.yolo import YOLODetection

__all__ = ["SOURCES", "BoxList", "COCODetection", "VOCDetection", "YOLODetection"]

SOURCES = VOCDetection, COCODetection, YOLODetection, BoxList
