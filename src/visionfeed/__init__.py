"""Fast, repeatable Lightning DataModules for segmentation, detection, stereo and classification."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "ClassificationDataModule",
    "Context",
    "DatasetError",
    "DatasetWarning",
    "DetectionDataModule",
    "Kind",
    "SegmentationDataModule",
    "StereoDataModule",
    "class_weights",
    "mean_and_std",
    "pad_collate",
]

# Names are imported on first use, since torch takes seconds and `visionfeed --help` needs none of it.
_HOMES = {
    "ClassificationDataModule": "visionfeed.classification",
    "Context": "visionfeed.core.samples.context",
    "DatasetError": "visionfeed.errors",
    "DatasetWarning": "visionfeed.errors",
    "DetectionDataModule": "visionfeed.detection",
    "Kind": "visionfeed.core.samples.fields",
    "SegmentationDataModule": "visionfeed.segmentation",
    "StereoDataModule": "visionfeed.stereo",
    "class_weights": "visionfeed.statistics",
    "mean_and_std": "visionfeed.statistics",
    "pad_collate": "visionfeed.core.loading.collate",
}
_SUBMODULES = ["classification", "detection", "errors", "imaging", "segmentation", "stereo"]

# Once Lightning is loaded there is little left to save, and its CLI finds short names only among imported classes.
if TYPE_CHECKING or "lightning" in sys.modules:
    from visionfeed.classification import ClassificationDataModule
    from visionfeed.core.loading.collate import pad_collate
    from visionfeed.core.samples.context import Context
    from visionfeed.core.samples.fields import Kind
    from visionfeed.detection import DetectionDataModule
    from visionfeed.errors import DatasetError, DatasetWarning
    from visionfeed.segmentation import SegmentationDataModule
    from visionfeed.statistics import class_weights, mean_and_std
    from visionfeed.stereo import StereoDataModule
else:

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(import_module(_HOMES[name]), name)
        if name in _SUBMODULES:
            return import_module(f"visionfeed.{name}")
        raise AttributeError(f"module 'visionfeed' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES, *_SUBMODULES})
