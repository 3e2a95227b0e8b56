"""Errors of depth and disparity, over the images that have ground truth."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from visionfeed.core.metrics import ImageMeans, TaskMetric
from visionfeed.core.predictions import Prediction, Predictions, wrong_keys
from visionfeed.core.samples.fields import INDEX, ORIGINAL_SIZE
from visionfeed.core.samples.host_copies import on_host
from visionfeed.errors import require
from visionfeed.imaging.arrays import Array, Size, size_of
from visionfeed.imaging.camera import Camera
from visionfeed.report.findings import Findings
from visionfeed.stereo import report
from visionfeed.stereo.dataset import StereoSet
from visionfeed.stereo.predictions import checked
from visionfeed.stereo.protocols import KITTI_LIDAR, Protocol, protocol_of
from visionfeed.stereo.truth import read_truth

_OPTIONS = "median_scaling", "crop", "max_depth"
_DEPTH_ERRORS = "abs_rel", "sq_rel", "rmse", "rmse_log", "delta1", "delta2", "delta3"
# A pixel is bad if it is off by more.
_BAD_PIXELS = {"bad05": 0.5, "bad1": 1, "bad2": 2, "bad3": 3, "bad4": 4, "bad5": 5}
_NEAREST = 1e-3  # metres


class StereoErrors(ImageMeans, TaskMetric):
    dataset: StereoSet

    def __init__(self, dataset: StereoSet, **options: Any) -> None:
        super().__init__((*_DEPTH_ERRORS, "d1", "epe", *_BAD_PIXELS))
        for name in options:
            require(name in _OPTIONS, "an option of the stereo metric", name, f"one of {', '.join(_OPTIONS)}")
        self.dataset = dataset
        self.protocol = dataclasses.replace(protocol_of(dataset), **options)

    def update(self, predictions: Predictions, batch: Mapping[str, Tensor]) -> None:
        indices, sizes = on_host(batch[INDEX]).tolist(), on_host(batch[ORIGINAL_SIZE]).tolist()
        for prediction, index, (height, width) in zip(checked(predictions, batch), indices, sizes, strict=True):
            self._score(prediction, index, (height, width))

    def _score(self, prediction: Prediction, index: int, size: Size) -> None:
        record = self.dataset.records[index]
        if record.truth is None:
            return
        truth = torch.from_numpy(read_truth(record.truth, size))
        camera = record.camera.resized(size, size) if record.camera else None
        predicted = _in_kind(record.truth.kind, prediction, camera)
        if record.truth.kind == "depth":
            errors = depth_errors(predicted, truth, self.protocol)
            self._add_image(errors)
            report.take_note(self._notes, index, "depth", errors, lambda: _as_scored(predicted, truth, self.protocol))
        else:
            weights = {"d1": int((truth > 0).sum())} if self.protocol.pools_d1 else None
            errors = disparity_errors(predicted, truth, self.protocol)
            self._add_image(errors, weights)
            report.take_note(self._notes, index, "disparity", errors, lambda: (predicted, truth))

    def _findings(self, scores: dict[str, float]) -> Findings | None:
        return report.findings(self._notes, self._photo) if self._notes.by_index else None


def depth_errors(predicted: Tensor, truth: Tensor, protocol: Protocol = KITTI_LIDAR) -> dict[str, float]:
    """Eigen's seven metrics of one image [H, W] in metres. Empty if no depth is known where it is scored."""
    scored = _is_scored(truth, protocol)
    if not scored.any():
        return {}
    predicted, truth = (torch.from_numpy(it.numpy()[scored]).double() for it in (predicted, truth))
    predicted = _adjusted(predicted, predicted, truth, protocol)

    error = predicted - truth
    ratio = torch.maximum(predicted / truth, truth / predicted)
    return {
        "abs_rel": _mean(error.abs() / truth),
        "sq_rel": _mean(error**2 / truth),
        "rmse": math.sqrt(_mean(error**2)),
        "rmse_log": math.sqrt(_mean(ratio.log() ** 2)),
        "delta1": _mean(ratio < 1.25),
        "delta2": _mean(ratio < 1.25**2),
        "delta3": _mean(ratio < 1.25**3),
    }


def _is_scored(truth: Tensor, protocol: Protocol) -> Array:
    depth = truth.numpy()
    part = protocol.scored_part(size_of(depth))
    scored = np.zeros(depth.shape, bool)
    scored[part] = (depth[part] > _NEAREST) & (depth[part] < (protocol.max_depth or math.inf))
    return scored


def _adjusted(depth: Tensor, predicted: Tensor, truth: Tensor, protocol: Protocol) -> Tensor:
    """Predicted `depth`, scaled and limited. The other two have the pixels that are scored."""
    if protocol.median_scaling:  # NumPy's median is the published one: torch's takes the lower of two middle values
        depth = depth * float(np.median(truth.numpy()) / np.median(predicted.numpy()))
    return depth.clamp(_NEAREST, protocol.max_depth or math.inf)


def _as_scored(predicted: Tensor, truth: Tensor, protocol: Protocol) -> tuple[Tensor, Tensor]:
    """Whole maps of depth, in which the truth is 0 wherever a pixel does not count."""
    scored = torch.from_numpy(_is_scored(truth, protocol))
    return _adjusted(predicted, predicted[scored], truth[scored], protocol), truth * scored


def disparity_errors(predicted: Tensor, truth: Tensor, protocol: Protocol) -> dict[str, float]:
    """KITTI's D1 (the share that is off by over both 3 pixels and 5%) and the mean error. Empty if none is known."""
    known = truth > 0
    if not known.any():
        return {}
    truth = truth[known]
    error = (predicted[known] - truth).abs()
    is_close = (error <= 3) | (error <= 0.05 * truth)  # NaN is not close
    rates = {name: _mean(~(error <= _BAD_PIXELS[name])) for name in protocol.bad_pixel_rates}
    return {"d1": _mean(~is_close), "epe": _mean(error)} | rates


def _in_kind(kind: str, prediction: Prediction, camera: Camera | None) -> Tensor:
    """The prediction as depth or as disparity, on the CPU. The camera turns the one into the other."""
    if kind in prediction:
        return prediction[kind].float().cpu()
    if camera is None or not camera.baseline:
        raise wrong_keys(prediction, f"{kind!r}, since the dataset has true {kind} and no stereo calibration")
    offset = camera.disparity_offset or 0
    if kind == "depth":
        return camera.fx * camera.baseline / (prediction["disparity"].float().cpu() + offset)
    return camera.fx * camera.baseline / prediction["depth"].float().cpu() - offset


def _mean(values: Tensor) -> float:
    return float(values.double().mean())
