"""Intersection over union."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

from visionfeed.core.metrics import TaskMetric, require_truth
from visionfeed.core.predictions import Predictions
from visionfeed.core.samples.carried import LABELLED
from visionfeed.core.samples.fields import INDEX, ORIGINAL_BOX, ORIGINAL_SIZE, SIZE
from visionfeed.core.samples.host_copies import on_host
from visionfeed.imaging.arrays import IGNORE
from visionfeed.report.findings import Findings
from visionfeed.segmentation import report
from visionfeed.segmentation.dataset import SegmentationSet
from visionfeed.segmentation.predictions import checked

_ROWS_AT_ONCE = 1024  # counting takes several times the memory of the masks


class Overlap(TaskMetric):
    """IoU of each class, their mean and pixel accuracy. A class that is neither true nor predicted is left out."""

    dataset: SegmentationSet
    confusion: Tensor  # [true, predicted]. The last column is for pixels that were given no class.
    images_with: Tensor  # each class

    def __init__(self, dataset: SegmentationSet) -> None:
        super().__init__()
        require_truth(dataset)
        self.dataset = dataset
        self.num_classes = len(dataset.classes)
        shape = self.num_classes, self.num_classes + 1
        self.add_state("confusion", torch.zeros(shape, dtype=torch.int64, device="cpu"), "sum")
        self.add_state("images_with", torch.zeros_like(self.confusion[:, 0]), "sum")

    def update(self, predictions: Predictions, batch: Mapping[str, Tensor]) -> None:
        for position, prediction in enumerate(checked(predictions, batch, self.num_classes)):
            mask = prediction["mask"]
            truth = self._truth(batch, position).to(mask.device)
            if LABELLED in batch:
                mask = self._as_labelled(mask, truth, batch[LABELLED][position].to(mask.device))
            counts = torch.zeros_like(self.confusion)
            for predicted_rows, true_rows in zip(mask.split(_ROWS_AT_ONCE), truth.split(_ROWS_AT_ONCE), strict=True):
                counts += self._count(predicted_rows.long(), true_rows.long())
            self.confusion = self.confusion + counts
            self.images_with = self.images_with + counts.any(dim=1)
            index = int(on_host(batch[INDEX])[position])
            report.take_note(self._notes, index, mask, truth, counts.numpy(), self.dataset.classes)

    def compute(self) -> dict[str, float]:
        confusion = self.confusion.double()
        hits = confusion.diagonal()
        true_pixels = confusion.sum(dim=1)
        predicted_pixels = confusion.sum(dim=0)[:-1]
        ious = hits / (true_pixels + predicted_pixels - hits)
        results = {"miou": float(ious.nanmean()), "pixel_accuracy": float(hits.sum() / true_pixels.sum())}
        for name, iou in zip(self.dataset.classes, ious, strict=True):
            if not iou.isnan():
                results[f"iou/{name}"] = float(iou)
        return results

    def _as_labelled(self, mask: Tensor, truth: Tensor, labelled: Tensor) -> Tensor:
        """A class that the image's dataset does not label is right on its background, and elsewhere only a miss."""
        is_unlabelled = F.pad(~labelled, (0, IGNORE + 1 - len(labelled)))[mask.long()]
        is_background = truth == (-1 if self.dataset.background is None else self.dataset.background)
        return torch.where(is_unlabelled, torch.where(is_background, truth, IGNORE), mask)

    def _findings(self, scores: dict[str, float]) -> Findings:
        counts = self.confusion.numpy(), self.images_with.numpy()
        return report.findings(*counts, self._notes, scores, self.dataset.classes, self._photo)

    def _count(self, predicted: Tensor, truth: Tensor) -> Tensor:
        cells = truth * (self.num_classes + 1) + predicted.clamp(max=self.num_classes)
        counts = cells[truth != IGNORE].bincount(minlength=self.confusion.numel())
        return counts.view_as(self.confusion).cpu()

    def _truth(self, batch: Mapping[str, Tensor], position: int) -> Tensor:
        """The file's mask, which need not be read again if the batch has it untouched."""
        is_resized = not torch.equal(on_host(batch[SIZE])[position], on_host(batch[ORIGINAL_SIZE])[position])
        if is_resized or ORIGINAL_BOX in batch or self.dataset.transform:
            return self.dataset.read(int(on_host(batch[INDEX])[position]))["mask"]
        return _mask_in(batch, position)


class OverlapInBatch(Overlap):
    """Against the batch's masks, wherever a transform has put them. Its batches must come from `as_own_original`."""

    def _truth(self, batch: Mapping[str, Tensor], position: int) -> Tensor:
        return _mask_in(batch, position)

    def _sample_shown(self, index: int) -> dict[str, Tensor]:
        return self.dataset[index]


def as_own_original(batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The batch as it would be if its images were the files. What a transform has padded them with is not scored."""
    unmoved = {key: value for key, value in batch.items() if key != ORIGINAL_BOX}
    if ORIGINAL_BOX in batch:
        unmoved["mask"] = batch["mask"].masked_fill(_is_padding(batch), IGNORE)
    return unmoved | {ORIGINAL_SIZE: batch[SIZE]}


def _is_padding(batch: Mapping[str, Tensor]) -> Tensor:
    """[B, H, W]. Where an image's place is unknown, none of it is."""
    corners = batch[ORIGINAL_BOX].unflatten(1, (2, 2)).flip(2) * batch[SIZE][:, None]  # two of (row, column)
    low, high = corners.aminmax(dim=1)
    centres = [torch.arange(side, device=low.device) + 0.5 for side in batch["mask"].shape[1:]]
    rows, columns = ((centres[axis] < low[:, axis, None]) | (centres[axis] > high[:, axis, None]) for axis in (0, 1))
    return torch.logical_or(rows[:, :, None], columns[:, None])


def _mask_in(batch: Mapping[str, Tensor], position: int) -> Tensor:
    height, width = on_host(batch[SIZE])[position].tolist()
    return batch["mask"][position, :height, :width]
