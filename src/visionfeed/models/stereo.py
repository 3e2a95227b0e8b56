"""Monodepth: depth from one view, learnt from pairs without true depth."""

from typing import Any

import torch
from torch import Tensor

from visionfeed.core.loading.collate import Batch
from visionfeed.core.samples.pixel_map import pixel_maps
from visionfeed.models.base import Prediction, ReferenceModel
from visionfeed.models.disparity_network import DisparityNetwork
from visionfeed.models.losses import monodepth_losses
from visionfeed.models.metrics import DEPTH_ERRORS, DISPARITY_ERRORS, ImageMeans, depth_errors, disparity_errors
from visionfeed.stereo.dataset import StereoSet


class StereoModel(ReferenceModel[ImageMeans]):
    """Predicts each left view's `disparity` in original pixels and, where there is a camera, its `depth` in metres.

    Args:
        backbone: resnet18_md, resnet50_md, or the name of a timm model such as resnet34.
        pretrained: Whether to start from timm's weights, which are downloaded.
        backbone_args: More arguments for `timm.create_model`.
        input_channels: The channels of a view.
        post_process: Whether to blend each prediction with that for the mirrored view.
    """

    learning_rate = 3e-4
    headline = "abs_rel", "d1"

    def __init__(
        self,
        backbone: str = "resnet18_md",
        pretrained: bool = False,
        backbone_args: dict[str, Any] | None = None,
        input_channels: int = 3,
        post_process: bool = True,
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.post_process = post_process
        self.network = DisparityNetwork(backbone, pretrained, input_channels, **backbone_args or {})

    def forward(self, left: Tensor) -> list[Tensor]:
        """The disparity of both views [B, 2, h, w] in image widths, at four scales from fine to coarse."""
        disparities: list[Tensor] = self.network(left)
        return disparities

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        losses = monodepth_losses(self(batch["left"]), batch["left"], batch["right"])
        return {name: loss.mean() for name, loss in losses.items()}

    def predict(self, batch: Batch) -> list[Prediction]:
        return self._predictions(batch, self(batch["left"]))

    def new_metric(self, dataset: StereoSet) -> ImageMeans:
        return ImageMeans(("loss", *DEPTH_ERRORS, *DISPARITY_ERRORS))

    def score(self, metric: ImageMeans, batch: Batch, dataset: StereoSet) -> None:
        """The loss needs no truth, so every set has at least that."""
        disparities = self(batch["left"])
        losses = torch.stack(list(monodepth_losses(disparities, batch["left"], batch["right"]).values())).sum(dim=0)
        for n, prediction in enumerate(self._predictions(batch, disparities)):
            values, (height, width) = {"loss": losses[n]}, prediction["disparity"].shape
            for kind, errors in (("depth", depth_errors), ("disparity", disparity_errors)):
                if kind in batch and kind in prediction:
                    values |= errors(prediction[kind], batch[kind][n, :height, :width])
            metric.update(values)

    def _predictions(self, batch: Batch, disparities: list[Tensor]) -> list[Prediction]:
        shares = disparities[0][:, :1]
        if self.post_process:
            shares = blend_mirrored(shares, self(batch["left"].flip(3))[0][:, :1].flip(3))
        predictions = []
        for n, pixel_map in enumerate(pixel_maps(batch)):
            share = pixel_map.maps_to_original(shares[n].float())[0]
            predictions.append({"disparity": share * pixel_map.width_in_original_pixels})
            if "intrinsics" in batch:
                focal = batch["intrinsics"][n, 0, 0] / batch["size"][n, 1]  # in image widths, as the disparity is
                predictions[-1]["depth"] = focal * batch["baseline"][n] / share
        return predictions


def blend_mirrored(plain: Tensor, mirrored: Tensor) -> Tensor:
    """The mean of two passes, but at each side only the pass that has no ramp from occlusion there."""
    columns = torch.linspace(0, 1, plain.shape[-1], device=plain.device)
    left_side = 1 - (20 * (columns - 0.05)).clamp(0, 1)
    return torch.lerp(plain, mirrored, (1 + left_side - left_side.flip(0)) / 2)
