"""Fast, repeatable Lightning DataModules for segmentation, detection, stereo and classification."""

from visionfeed.classification import ClassificationDataModule
from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.listing.indexable import Indexable
from visionfeed.core.loading.collate import pad_collate
from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import Kind
from visionfeed.detection import DetectionDataModule
from visionfeed.errors import DatasetError, DatasetWarning, StorageError
from visionfeed.segmentation import SegmentationDataModule
from visionfeed.statistics import class_weights, mean_and_std
from visionfeed.stereo import StereoDataModule

__all__ = [
    "ClassificationDataModule",
    "Context",
    "DataModule",
    "DatasetError",
    "DatasetWarning",
    "DetectionDataModule",
    "Indexable",
    "Kind",
    "SegmentationDataModule",
    "StereoDataModule",
    "StorageError",
    "class_weights",
    "mean_and_std",
    "pad_collate",
]
