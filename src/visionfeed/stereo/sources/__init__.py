"""The stereo layouts."""

from typing import Any

from visionfeed.core.listing.format_source import sources_for
from visionfeed.core.listing.row_sources import indexable_source
from visionfeed.core.listing.source import Source
from visionfeed.formats.readers import all_readers
from visionfeed.stereo.projection import StereoFormat
from visionfeed.stereo.sources.kitti_benchmarks import KITTI2012, KITTI2015
from visionfeed.stereo.sources.kitti_raw import KITTIRaw
from visionfeed.stereo.sources.scene_flow import SceneFlow
from visionfeed.stereo.sources.scenes import ETH3D, Middlebury
from visionfeed.stereo.sources.stereo_folders import StereoFolders

__all__ = ["ETH3D", "KITTI2012", "KITTI2015", "SOURCES", "KITTIRaw", "Middlebury", "SceneFlow", "StereoFolders"]

SOURCES: tuple[type[Source[Any]], ...] = (
    KITTIRaw,
    KITTI2015,
    KITTI2012,
    Middlebury,
    ETH3D,
    SceneFlow,
    *sources_for(StereoFormat, all_readers(), "visionfeed.stereo"),
    StereoFolders,
)
_Indexable = indexable_source(SOURCES, __name__)
