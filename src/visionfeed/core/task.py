"""The description of a task. The DataModule, the tools, the models and the command ask it, and know no task by name."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from torch import Tensor
from torchmetrics import Metric

from visionfeed.core.listing.catalog import Catalog, Listing
from visionfeed.core.listing.index import Index
from visionfeed.core.listing.source import R, Source
from visionfeed.core.loading.balance import Order, RepeatFactors
from visionfeed.core.predictions import Prediction, Predictions
from visionfeed.core.samples.carried import label_sets
from visionfeed.core.samples.class_cues import Cue, cues_in
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.samples.fields import Sample
from visionfeed.core.samples.recipe import Recipe
from visionfeed.core.samples.tiles import with_tile
from visionfeed.core.samples.transform import Transform
from visionfeed.errors import Problem
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.decode import read_picture, read_values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SetT = TypeVar("SetT", bound=AnySet)
Row = dict[str, object]  # of a table of predictions
FileReader = tuple[Callable[[str], object], str]  # a function that decodes a file, and that file


class SampleOptions(Protocol):
    """The arguments of a DataModule that decide what becomes of a record."""

    recipe: Any
    transform: Transform | None
    eval_transform: Transform | None
    pixel_range: tuple[float, float] | None

    @property
    def on_error(self) -> str: ...


class BoxSize(NamedTuple):
    side: int  # the root of its area, in pixels of the model's input
    is_matched: bool


class Tiling(NamedTuple):
    tile: int
    problem: Problem  # that the data has without it


class Task(ABC, Generic[R, SetT]):
    """Each task's package has one subclass, in `task.py`. Its fields are the `field_kinds` of its `recipe_type`."""

    name: ClassVar[str]
    catalog_type: ClassVar[type[Catalog[Any]]]
    record_type: ClassVar[type]  # it can be made of an id and the paths of the views
    views: ClassVar[tuple[str, ...]] = ("image",)  # the keys of a sample's own pictures
    set_type: type[SetT]
    recipe_type: ClassVar[type]  # the base of its recipes
    default_recipe: ClassVar[type[Recipe]]
    recipes: ClassVar[tuple[type[Recipe], ...]]  # the built-in ones
    batch_size: ClassVar[int]  # the defaults
    eval_batch_size: ClassVar[int]
    first_object_label: ClassVar[int] = 0  # those below it stand for the background
    predictions_have_places: ClassVar[bool] = True  # in the image, so that they are mapped back to its file
    normalization_caveat: ClassVar[str] = ""  # for those who set `mean` and `std` from the data

    @property
    def sources(self) -> Sequence[type[Source[R]]]:
        """The built-in layouts."""
        return self.catalog_type.known_sources

    def object_classes(self, classes: Sequence[str]) -> Sequence[str]:
        """A DataModule's classes without the background of detection."""
        return classes[self.first_object_label :]

    def new_set(
        self, listing: Listing[R], catalog: Catalog[R], classes: Sequence[str], options: SampleOptions, training: bool
    ) -> SetT:
        dataset = self.set_type(
            name=listing.name,
            records=Index(catalog.as_one_set(listing.records)),
            classes=classes,
            recipe=with_tile(options.recipe, getattr(options, "tile", None)),
            training=training,
            transform=options.transform if training else options.eval_transform,
            skip_errors=training and options.on_error == "skip",
            read_as=options.pixel_range,
            maps_back=self.predictions_have_places,
            roots=catalog.roots(listing.source),
            source_type=type(listing.source) if listing.source else None,
            label_sets=label_sets(listing.records) if training else None,
        )
        class_ids = listing.source._class_ids(listing.split) if listing.source else catalog.class_ids
        dataset._take_ids(class_ids, catalog.name_in_use)
        return dataset

    def class_cues(self, classes: Sequence[str], catalog: Catalog[R]) -> Mapping[Cue, Sequence[str]]:
        """What the classes differ in, which a recipe's defaults must then leave alone."""
        return cues_in(classes)

    def balance(self, dataset: SetT, catalog: Catalog[R]) -> Order:
        """How `balanced` draws the samples of rare classes more often."""
        return RepeatFactors.of(catalog.classes_in(list(dataset.records)))

    @abstractmethod
    def draw(self, samples: list[Sample], classes: Sequence[str], recipe: Any) -> "Figure":
        """A picture of samples whose images are uint8 [H, W, 3]."""

    # For any model's predictions.

    @abstractmethod
    def to_original(self, predictions: Predictions, batch: Mapping[str, Tensor], num_classes: int) -> list[Prediction]:
        """From the pixels of an evaluation batch to those of its files."""

    @abstractmethod
    def checked(self, predictions: Predictions, batch: Mapping[str, Tensor], num_classes: int) -> list[Prediction]:
        """Predictions in original pixels, refused if their keys, shapes or labels are wrong."""

    @abstractmethod
    def metric(self, dataset: SetT, **options: Any) -> Metric:
        """Its `update` takes predictions in original pixels and their batch, and `compute` gives numbers by name."""

    # For the writer of predictions.

    @abstractmethod
    def save_prediction(
        self, dataset: SetT, image_id: int | str, prediction: Mapping[str, Array], folder: Path, name: str
    ) -> list[Row]:
        """Write one image's pictures under this file name, and return its rows of the task's table."""

    @abstractmethod
    def draw_prediction(
        self, image: Array, prediction: Mapping[str, Array], classes: Sequence[str], min_score: float
    ) -> Array:
        """The image, uint8 [H, W, 3], with its prediction drawn on it."""

    def save_table(self, dataset: SetT, rows: list[Row], folder: Path) -> Path:
        """Write the rows of all images, if the task has a table, and say where the predictions are."""
        return folder

    # For `check` and `stats`.

    def file_readers(self, record: R) -> list[FileReader]:
        """To try each of a sample's files on its own."""
        image, *others = record.files
        return [(read_picture, image), *((read_values, path) for path in others if not str(path).endswith(".mat"))]

    def doubts(self, record: R, sample: Sample) -> list[Problem]:
        """What looks wrong in a sample that could be decoded."""
        return []

    def identity(self, source: Source[R], record: R) -> Hashable | None:
        """What shows that two files are one picture, even if their pixels differ."""
        return None

    def needed_tiling(self, dataset: SetT) -> Tiling | None:
        """If its objects are too small for its recipe."""
        return None

    def box_sizes(self, recipe: Any, sample: Sample) -> list[BoxSize]:
        return []

    def matching_threshold(self, recipe: Any) -> float | None:
        """The overlap from which a prior matches a box, if the recipe has priors."""
        return None
