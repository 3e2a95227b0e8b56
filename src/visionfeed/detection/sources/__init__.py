"""The detection layouts."""

from typing import Any

from visionfeed.core.listing.format_source import sources_for
from visionfeed.core.listing.row_sources import indexable_source
from visionfeed.core.listing.source import Source
from visionfeed.detection.projection import DetectionFormat
from visionfeed.detection.sources.box_list import BoxList as BoxList
from visionfeed.detection.sources.formats import COCODetection as COCODetection
from visionfeed.detection.sources.formats import CVATDetection as CVATDetection
from visionfeed.detection.sources.formats import LabelMeDetection as LabelMeDetection
from visionfeed.detection.sources.formats import VOCDetection as VOCDetection
from visionfeed.detection.sources.formats import YOLODetection as YOLODetection
from visionfeed.detection.sources.instance_masks import InstanceMasks as InstanceMasks
from visionfeed.formats.readers import all_readers

_DECLARED = VOCDetection, COCODetection, LabelMeDetection, CVATDetection, YOLODetection
SOURCES: tuple[type[Source[Any]], ...] = (
    *_DECLARED,
    *sources_for(DetectionFormat, all_readers(), "visionfeed.detection", _DECLARED),
    InstanceMasks,
    BoxList,
)
_Indexable = indexable_source(SOURCES, __name__)
