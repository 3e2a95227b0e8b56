"""The description of classification."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from torch import Tensor
from torchmetrics import Metric

from visionfeed.classification import drawing, overlay
from visionfeed.classification.catalog import ClassificationCatalog
from visionfeed.classification.dataset import ClassificationSet
from visionfeed.classification.metric import Accuracy, checked
from visionfeed.classification.multi_label_metric import THRESHOLD, MultiLabelScores
from visionfeed.classification.recipes.base import ClassificationRecipe
from visionfeed.classification.recipes.deit import DeiT
from visionfeed.classification.recipes.fine_grained import FineGrained
from visionfeed.classification.recipes.plain import Plain
from visionfeed.classification.record import ClassificationRecord
from visionfeed.core.listing.catalog import Catalog, Listing
from visionfeed.core.loading.balance import ClassTurns, Order
from visionfeed.core.predictions import Prediction, Predictions
from visionfeed.core.samples.class_cues import Cue
from visionfeed.core.samples.fields import Sample
from visionfeed.core.task import Row, SampleOptions, Task
from visionfeed.errors import BadArgument
from visionfeed.formats.writing import as_text_cell, save_text
from visionfeed.imaging.arrays import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Classification(Task[ClassificationRecord, ClassificationSet]):
    name = "classification"
    catalog_type = ClassificationCatalog
    record_type = ClassificationRecord
    set_type = ClassificationSet
    recipe_type = ClassificationRecipe
    default_recipe = FineGrained
    recipes = FineGrained, DeiT, Plain
    batch_size = 16
    eval_batch_size = 32
    predictions_have_places = False

    def new_set(
        self,
        listing: Listing[ClassificationRecord],
        catalog: Catalog[ClassificationRecord],
        classes: Sequence[str],
        options: SampleOptions,
        training: bool,
    ) -> ClassificationSet:
        dataset = super().new_set(listing, catalog, classes, options, training)
        dataset.multi_label = cast(ClassificationCatalog, catalog).multi_label
        return dataset

    def class_cues(self, classes: Sequence[str], catalog: Catalog[ClassificationRecord]) -> Mapping[Cue, Sequence[str]]:
        """A published dataset keeps its published recipe, although its species are often named after colours."""
        is_published = all(source.official_counts for source in catalog.training_sources())
        return {} if is_published else super().class_cues(classes, catalog)

    def balance(self, dataset: ClassificationSet, catalog: Catalog[ClassificationRecord]) -> Order:
        return super().balance(dataset, catalog) if dataset.multi_label else ClassTurns(dataset.labels())

    def draw(self, samples: list[Sample], classes: Sequence[str], recipe: ClassificationRecipe) -> "Figure":
        return drawing.draw(samples, classes, recipe)

    def to_original(self, predictions: Predictions, batch: Mapping[str, Tensor], num_classes: int) -> list[Prediction]:
        return checked(predictions, batch, num_classes)

    def checked(self, predictions: Predictions, batch: Mapping[str, Tensor], num_classes: int) -> list[Prediction]:
        return checked(predictions, batch, num_classes)

    def metric(self, dataset: ClassificationSet, **options: Any) -> Metric:
        if not dataset.classes:
            raise BadArgument(f"{dataset.name} has no classes to score; score its extra columns with your own metric")
        return (MultiLabelScores if dataset.multi_label else Accuracy)(dataset, **options)

    def draw_prediction(
        self, image: Array, prediction: Mapping[str, Array], classes: Sequence[str], min_score: float
    ) -> Array:
        return overlay.draw(image, prediction["probabilities"], classes)

    def save_prediction(
        self, dataset: ClassificationSet, image_id: int | str, prediction: Mapping[str, Array], folder: Path, name: str
    ) -> list[Row]:
        probabilities = prediction["probabilities"]
        if dataset.multi_label:
            by_name = dict(zip(dataset.classes, probabilities, strict=True))
            found = "|".join(name for name, probability in by_name.items() if probability > THRESHOLD)
            columns = {f"probability/{name}": f"{probability:.4f}" for name, probability in by_name.items()}
            return [{"id": as_text_cell(image_id), "classes": as_text_cell(found), **columns}]
        label = int(probabilities.argmax())
        row: Row = {
            "id": as_text_cell(image_id),
            "class": as_text_cell(dataset.classes[label]),
            "label": label,
            "probability": f"{probabilities[label]:.4f}",
        }
        return [row]

    def save_table(self, dataset: ClassificationSet, rows: list[Row], folder: Path) -> Path:
        text = io.StringIO()
        table = csv.DictWriter(text, list(rows[0]) if rows else ["id"])
        table.writeheader()
        table.writerows(rows)
        return save_text(folder.with_suffix(".csv"), text.getvalue())
