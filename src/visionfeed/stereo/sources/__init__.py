"""The stereo layouts, one to a file."""

from visionfeed.stereo.sources.kitti_raw import KITTIRaw
from visionfeed.stereo.sources.kitti_stereo import KITTI2012, KITTI2015
from visionfeed.stereo.sources.stereo_folders import StereoFolders

__all__ = ["KITTI2012", "KITTI2015", "SOURCES", "KITTIRaw", "StereoFolders"]

SOURCES = KITTIRaw, KITTI2015, KITTI2012, StereoFolders
