"""The segmentation layouts."""

from typing import Any

from visionfeed.core.listing.format_source import sources_for
from visionfeed.core.listing.row_sources import indexable_source
from visionfeed.core.listing.source import Source
from visionfeed.formats.readers import all_readers
from visionfeed.segmentation.projection import SegmentationWithLines
from visionfeed.segmentation.sources.ade20k import ADE20K as ADE20K
from visionfeed.segmentation.sources.cityscapes import Cityscapes as Cityscapes
from visionfeed.segmentation.sources.formats import COCOSegmentation as COCOSegmentation
from visionfeed.segmentation.sources.formats import CVATSegmentation as CVATSegmentation
from visionfeed.segmentation.sources.formats import LabelMeSegmentation as LabelMeSegmentation
from visionfeed.segmentation.sources.formats import WebDatasetSegmentation as WebDatasetSegmentation
from visionfeed.segmentation.sources.formats import YOLOSegmentation as YOLOSegmentation
from visionfeed.segmentation.sources.mask_folders import MaskFolders as MaskFolders
from visionfeed.segmentation.sources.mask_list import MaskList as MaskList
from visionfeed.segmentation.sources.parquet import ParquetSegmentation as ParquetSegmentation
from visionfeed.segmentation.sources.voc import VOCSegmentation as VOCSegmentation

_DECLARED = (
    COCOSegmentation,
    LabelMeSegmentation,
    CVATSegmentation,
    YOLOSegmentation,
    WebDatasetSegmentation,
    ParquetSegmentation,
)
SOURCES: tuple[type[Source[Any]], ...] = (
    VOCSegmentation,
    Cityscapes,
    ADE20K,
    *_DECLARED,
    *sources_for(SegmentationWithLines, all_readers(), "visionfeed.segmentation", _DECLARED),
    MaskList,
    MaskFolders,
)
_Indexable = indexable_source(SOURCES, __name__)
