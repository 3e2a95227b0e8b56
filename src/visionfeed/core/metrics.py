"""What the tasks' metrics share. Their results do not depend on how images are dealt to ranks."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from visionfeed.core.samples.dataset import AnySet
from visionfeed.errors import BadArgument


class ImageMeans(Metric):
    """The mean of each named value, over the images that have it. A subclass's `update` calls `_add_image`."""

    full_state_update = False
    values: list[Tensor]
    known: list[Tensor]

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.names = names
        self.add_state("values", [], "cat")
        self.add_state("known", [], "cat")

    def compute(self) -> dict[str, float]:
        totals = all_rows(self.values, len(self.names)).sum(dim=0)
        counts = all_rows(self.known, len(self.names)).sum(dim=0)
        means = zip(self.names, (totals / counts).tolist(), counts.tolist(), strict=True)
        return {name: mean for name, mean, count in means if count}

    def _add_image(self, values: Mapping[str, float]) -> None:
        row = [values.get(name, 0.0) for name in self.names]
        is_known = [name in values for name in self.names]
        self.values.append(torch.tensor([row], dtype=torch.float32, device=self.device))
        self.known.append(torch.tensor([is_known], dtype=torch.float32, device=self.device))


def all_rows(state: list[Tensor], width: int) -> Tensor:
    """A metric's list of rows, or what syncing has made of it, as one float64 table on the CPU."""
    rows = dim_zero_cat(state) if len(state) else torch.empty(0)
    return rows.cpu().double().reshape(-1, width)


def require_truth(dataset: AnySet) -> None:
    if len(dataset) and not dataset.records[0].labelled:
        raise BadArgument(f"{dataset.name} has no labels to score against; give one of val_sets or test_sets")
