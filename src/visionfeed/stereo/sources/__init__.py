"""The stereo layouts, one to a file."""

from visionfeed.stereo.sources.eth3d import ETH3D
from visionfeed.stereo.sources.kitti_raw import KITTIRaw
from visionfeed.stereo.sources.kitti_stereo import KITTI2012, KITTI2015
from visionfeed.stereo.sources.middlebury import Middlebury
from visionfeed.stereo.sources.scene_flow import SceneFlow
from visionfeed.stereo.sources.stereo_folders import StereoFolders

__all__ = ["ETH3D", "KITTI2012", "KITTI2015", "SOURCES", "KITTIRaw", "Middlebury", "SceneFlow", "StereoFolders"]

SOURCES = KITTIRaw, KITTI2015, KITTI2012, Middlebury, ETH3D, SceneFlow, StereoFolders
