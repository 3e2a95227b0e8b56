"""A small reference model for each task, and callbacks that write predictions and reports, and draw batches."""

from visionfeed.models.checkpoints import load_model
from visionfeed.models.classification import ClassificationModel
from visionfeed.models.detection import DetectionModel
from visionfeed.models.picture import BatchPicture
from visionfeed.models.report_writer import ReportWriter
from visionfeed.models.segmentation import SegmentationModel
from visionfeed.models.stereo import StereoModel
from visionfeed.models.writer import PredictionWriter

__all__ = [
    "BatchPicture",
    "ClassificationModel",
    "DetectionModel",
    "PredictionWriter",
    "ReportWriter",
    "SegmentationModel",
    "StereoModel",
    "load_model",
]
