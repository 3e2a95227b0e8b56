"""The four tasks by name."""

from typing import Any

from visionfeed.classification import ClassificationDataModule
from visionfeed.core.lightning.datamodule import AnyDataModule
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.task import Task
from visionfeed.detection import DetectionDataModule
from visionfeed.segmentation import SegmentationDataModule
from visionfeed.stereo import StereoDataModule

_ALL: list[type[AnyDataModule]] = [
    SegmentationDataModule,
    DetectionDataModule,
    StereoDataModule,
    ClassificationDataModule,
]
DATAMODULES = {datamodule.task_description.name: datamodule for datamodule in _ALL}


def task_of(dataset: AnySet) -> Task[Any, Any]:
    """For code that is given a loader's dataset and no DataModule."""
    return next(
        datamodule.task_description for datamodule in _ALL if datamodule.task_description.set_type is type(dataset)
    )
