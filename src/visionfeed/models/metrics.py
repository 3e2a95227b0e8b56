"""A task's metric together with a model's own loss."""

from collections.abc import Mapping

from torch import Tensor
from torchmetrics import Metric

from visionfeed.core.metrics import ImageMeans
from visionfeed.core.predictions import Predictions


class WithLoss(ImageMeans):
    """The figures of a task's metric, and `loss`, the mean over the images."""

    def __init__(self, figures: Metric) -> None:
        super().__init__(["loss"])
        self.figures = figures

    def update(self, predictions: Predictions | None, batch: Mapping[str, Tensor], losses: Tensor | None) -> None:
        """A set may allow only the one or the other."""
        if predictions is not None:
            self.figures.update(predictions, batch)
        for loss in [] if losses is None else losses.tolist():
            self._add_image({"loss": loss})

    def compute(self) -> dict[str, float]:
        figures: dict[str, float] = self.figures.compute() if self.figures.update_called else {}
        return figures | super().compute()

    def reset(self) -> None:
        self.figures.reset()
        super().reset()
