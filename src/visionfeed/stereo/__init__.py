"""Stereo pairs for learning depth."""

from visionfeed.core.listing.format_source import export
from visionfeed.formats.views import Truth
from visionfeed.imaging.camera import Camera
from visionfeed.stereo.datamodule import StereoDataModule
from visionfeed.stereo.dataset import StereoBatch
from visionfeed.stereo.recipes.base import StereoRecipe
from visionfeed.stereo.recipes.monodepth import Monodepth
from visionfeed.stereo.recipes.monodepth2 import Monodepth2
from visionfeed.stereo.recipes.plain import Plain
from visionfeed.stereo.recipes.raft_stereo import RAFTStereo
from visionfeed.stereo.record import StereoRecord, StereoSource
from visionfeed.stereo.sources import (
    ETH3D,
    KITTI2012,
    KITTI2015,
    SOURCES,
    KITTIRaw,
    Middlebury,
    SceneFlow,
    StereoFolders,
)

__all__ = [
    "ETH3D",
    "KITTI2012",
    "KITTI2015",
    "Camera",
    "KITTIRaw",
    "Middlebury",
    "Monodepth",
    "Monodepth2",
    "Plain",
    "RAFTStereo",
    "SceneFlow",
    "StereoBatch",
    "StereoDataModule",
    "StereoFolders",
    "StereoRecipe",
    "StereoRecord",
    "StereoSource",
    "Truth",
]
export(SOURCES, globals())
