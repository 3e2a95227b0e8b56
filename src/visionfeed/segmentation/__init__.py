"""Semantic segmentation, with edge labels."""

from visionfeed.core.listing.format_source import export
from visionfeed.segmentation.datamodule import SegmentationDataModule
from visionfeed.segmentation.dataset import SegmentationBatch
from visionfeed.segmentation.recipes.base import SegmentationRecipe
from visionfeed.segmentation.recipes.deeplab import DeepLab
from visionfeed.segmentation.recipes.dfn import DFN
from visionfeed.segmentation.recipes.mmseg import MMSeg
from visionfeed.segmentation.recipes.plain import Plain
from visionfeed.segmentation.record import SegmentationRecord, SegmentationSource
from visionfeed.segmentation.sources import (
    ADE20K,
    SOURCES,
    Cityscapes,
    COCOSegmentation,
    CVATSegmentation,
    LabelMeSegmentation,
    MaskFolders,
    MaskList,
    ParquetSegmentation,
    VOCSegmentation,
    YOLOSegmentation,
)
from visionfeed.segmentation.windows import sliding_window

__all__ = [
    "ADE20K",
    "DFN",
    "COCOSegmentation",
    "CVATSegmentation",
    "Cityscapes",
    "DeepLab",
    "LabelMeSegmentation",
    "MMSeg",
    "MaskFolders",
    "MaskList",
    "ParquetSegmentation",
    "Plain",
    "SegmentationBatch",
    "SegmentationDataModule",
    "SegmentationRecipe",
    "SegmentationRecord",
    "SegmentationSource",
    "VOCSegmentation",
    "YOLOSegmentation",
    "sliding_window",
]
export(SOURCES, globals())
