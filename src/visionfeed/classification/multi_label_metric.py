"""Average precision and F1, for images with any number of classes."""

import math
from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from visionfeed.classification import multi_label_report
from visionfeed.classification.dataset import ClassificationSet
from visionfeed.classification.metric import checked
from visionfeed.core.metrics import TaskMetric, all_rows, require_truth
from visionfeed.core.predictions import Predictions
from visionfeed.core.samples.carried import LABELLED
from visionfeed.core.samples.fields import INDEX
from visionfeed.core.samples.host_copies import on_host
from visionfeed.imaging.arrays import Array
from visionfeed.report.findings import Findings

THRESHOLD = 0.5  # a class is predicted if its probability is above this


class Scored(NamedTuple):
    """Each sample once, in the order of the dataset."""

    indices: Array  # [N]
    probabilities: Array  # [N, K]
    truth: Array  # bool [N, K]
    labelled: Array  # bool [N, K]; the others count neither way


class MultiLabelScores(TaskMetric):
    """Means over the classes. `map` leaves out those of no image, and `f1` those that are not predicted either."""

    indices: list[Tensor]
    probabilities: list[Tensor]
    truth: list[Tensor]  # 1, 0, or -1 for a class that is not labelled

    def __init__(self, dataset: ClassificationSet) -> None:
        super().__init__()
        require_truth(dataset)
        self.dataset = dataset
        for name in ("indices", "probabilities", "truth"):
            self.add_state(name, [], "cat")

    def update(self, predictions: Predictions, batch: Mapping[str, Tensor]) -> None:
        predictions = checked(predictions, batch, len(self.dataset.classes))
        truth = (on_host(batch["target"]) > THRESHOLD).to(torch.int8)
        if LABELLED in batch:
            truth = truth.masked_fill(~on_host(batch[LABELLED]), -1)
        # Flat and in floats, as the empty state is that a rank without samples sends.
        self.indices.append(on_host(batch[INDEX]).double())
        self.probabilities.append(torch.cat([it["probabilities"] for it in predictions]).cpu().double())
        self.truth.append(truth.flatten().float())

    def compute(self) -> dict[str, float]:
        scored = self.table()
        precisions, f1_scores = {}, []
        for label, name in enumerate(self.dataset.classes):
            known = scored.labelled[:, label]
            scores, truth = scored.probabilities[known, label], scored.truth[known, label]
            predicted = scores > THRESHOLD
            if truth.any():
                precisions[f"ap/{name}"] = average_precision(scores, truth)
            if truth.any() or predicted.any():
                f1_scores.append(2 * (predicted & truth).sum() / (predicted.sum() + truth.sum()))
        return {"map": fmean(precisions.values() or [math.nan]), "f1": fmean(f1_scores or [math.nan])} | precisions

    def table(self) -> Scored:
        indices, firsts = np.unique(all_rows(self.indices, 1).long().numpy(), return_index=True)
        count = len(self.dataset.classes)
        probabilities, truth = (all_rows(state, count).numpy()[firsts] for state in (self.probabilities, self.truth))
        return Scored(indices, np.nan_to_num(probabilities, nan=0), truth > 0, truth >= 0)

    def _findings(self, scores: dict[str, float]) -> Findings:
        return multi_label_report.findings(self.table(), scores, self.dataset.classes, self._photo)


def average_precision(scores: Array, truth: Array) -> float:
    """The mean precision at the positives, without interpolation. Equal scores share one threshold."""
    positives = np.sort(scores[truth])
    hits = len(positives) - positives.searchsorted(positives)
    predicted = len(scores) - np.sort(scores).searchsorted(positives)
    return float(np.mean(hits / predicted))
