"""The segmentation layouts, one to a file."""

from visionfeed.segmentation.sources.ade20k import ADE20K
from visionfeed.segmentation.sources.cityscapes import Cityscapes
from visionfeed.segmentation.sources.coco import COCOSegmentation
from visionfeed.segmentation.sources.drawn import CVATSegmentation, LabelMeSegmentation
from visionfeed.segmentation.sources.mask_folders import MaskFolders
from visionfeed.segmentation.sources.mask_list import MaskList
from visionfeed.segmentation.sources.voc import VOCSegmentation
from visionfeed.segmentation.sources.yolo import YOLOSegmentation

__all__ = [
    "ADE20K",
    "SOURCES",
    "COCOSegmentation",
    "CVATSegmentation",
    "Cityscapes",
    "LabelMeSegmentation",
    "MaskFolders",
    "MaskList",
    "VOCSegmentation",
    "YOLOSegmentation",
]

SOURCES = (
    VOCSegmentation,
    Cityscapes,
    ADE20K,
    COCOSegmentation,
    LabelMeSegmentation,
    CVATSegmentation,
    YOLOSegmentation,
    MaskList,
    MaskFolders,
)
