"""The segmentation layouts, one to a file."""

from visionfeed.segmentation.sources.ade20k import ADE20K
from visionfeed.segmentation.sources.cityscapes import Cityscapes
from visionfeed.segmentation.sources.coco import COCOSegmentation
from visionfeed.segmentation.sources.mask_folders import MaskFolders
from visionfeed.segmentation.sources.mask_list import MaskList
from visionfeed.segmentation.sources.voc import VOCSegmentation

__all__ = ["ADE20K", "SOURCES", "COCOSegmentation", "Cityscapes", "MaskFolders", "MaskList", "VOCSegmentation"]

SOURCES = VOCSegmentation, Cityscapes, ADE20K, COCOSegmentation, MaskList, MaskFolders
