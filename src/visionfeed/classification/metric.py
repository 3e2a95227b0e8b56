"""Top-1 and top-5 accuracy."""

from collections.abc import Mapping

import torch
from torch import Tensor

from visionfeed.classification import report
from visionfeed.classification.dataset import ClassificationSet
from visionfeed.core.metrics import ImageMeans, TaskMetric, all_rows, require_truth
from visionfeed.core.predictions import Prediction, Predictions, per_image, require_shape, wrong_keys
from visionfeed.core.samples.fields import INDEX
from visionfeed.core.samples.host_copies import on_host
from visionfeed.report.findings import Findings


def checked(predictions: Predictions, batch: Mapping[str, Tensor], num_classes: int) -> list[Prediction]:
    copies = per_image(predictions, batch)
    for prediction in copies:
        if "probabilities" not in prediction:
            raise wrong_keys(prediction, "'probabilities'")
        require_shape(prediction, "probabilities", [(num_classes,)], "one for each class")
    return copies


class Accuracy(ImageMeans, TaskMetric):
    answers: list[Tensor]  # rows of index, label, predicted label, and the probabilities of those two

    def __init__(self, dataset: ClassificationSet) -> None:
        super().__init__(("top1", "top5"))
        require_truth(dataset)
        self.dataset = dataset
        self.num_classes = len(dataset.classes)
        self.add_state("answers", [], "cat")

    def update(self, predictions: Predictions, batch: Mapping[str, Tensor]) -> None:
        predictions = checked(predictions, batch, self.num_classes)
        probabilities = torch.stack([prediction["probabilities"] for prediction in predictions])
        rankings = probabilities.argsort(dim=1, descending=True, stable=True)[:, :5]
        for best, label in zip(rankings.tolist(), on_host(batch["label"]).tolist(), strict=True):
            self._add_image({"top1": label == best[0], "top5": label in best})
        labels = torch.column_stack([batch["label"].to(rankings.device), rankings[:, 0]])
        columns = on_host(batch[INDEX]), labels, probabilities.gather(1, labels)
        self.answers.append(torch.column_stack([column.cpu().double() for column in columns]))

    def _findings(self, scores: dict[str, float]) -> Findings:
        return report.findings(all_rows(self.answers, 5).numpy(), self.dataset.classes, self._photo)
