"""The numbers of a training set that a config needs, and those that explain a model's failures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml
from rich.console import Group
from rich.table import Table
from rich.text import Text

from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.samples.bands import usable_std
from visionfeed.core.samples.fields import Sample
from visionfeed.core.samples.moments import Moments
from visionfeed.core.samples.recipe import Channels, Recipe, fields_of
from visionfeed.core.samples.tiles import tiles_in
from visionfeed.core.task import Task
from visionfeed.errors import StrPath, printable
from visionfeed.imaging.arrays import Size
from visionfeed.statistics import ClassCounts, measure
from visionfeed.tools import chart
from visionfeed.tools.output import picture_path, save

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def stats(dm: DataModule[Any], limit: int | None = None, output: StrPath | None = None) -> "Statistics":
    """Measure the whole training images, without augmentation.

    Args:
        dm: The data. Samples that are held out for validation do not count.
        limit: Read only this many samples, drawn at random.
        output: Where to save the chart.
    """
    path = None if output is None else picture_path(output, dm)
    recipe = dm.train_set.recipe  # which knows the bands and the tile
    total = Statistics(dm.classes, dm.task_description, recipe)
    for one in measure(dm, partial(_of_sample, dm.task_description, recipe), limit):
        total._add(one)
    if path:
        save(total.chart(), path)
    return total


@dataclass(repr=False)
class Statistics:
    """A box's size is the root of its area, in pixels of the model's input."""

    classes: Sequence[str]
    _task: Task[Any, Any]
    _recipe: Recipe
    _moments: Moments = field(default_factory=Moments)
    _labels: ClassCounts = field(default_factory=ClassCounts)
    image_sizes: Counter[Size] = field(default_factory=Counter)  # by height and width
    box_sizes: Counter[int] = field(default_factory=Counter)
    unmatched_box_sizes: Counter[int] = field(default_factory=Counter)  # of those that no prior matches

    @property
    def samples(self) -> int:
        return self.image_sizes.total()

    @property
    def mean(self) -> Channels:
        return self._moments.mean_and_std()[0]

    @property
    def std(self) -> Channels:
        return self._moments.mean_and_std()[1]

    @property
    def class_counts(self) -> list[int]:
        """Pixels, boxes or images, by label."""
        return [self._labels.counts[label] for label in range(len(self.classes))]

    @property
    def class_weights(self) -> list[float]:
        return self._labels.weights(len(self.classes)) if self._labels.counts else []

    @property
    def unmatched_share(self) -> float | None:
        """Of the boxes, those whose best prior is below the threshold. None unless the recipe matches priors."""
        if self._task.matching_threshold(self._recipe) is None or not self.box_sizes:
            return None
        return self.unmatched_box_sizes.total() / self.box_sizes.total()

    def chart(self) -> "Figure":
        counts = list(zip(self.classes, self.class_counts, strict=True))[self._labels.first_object_label :]
        unmatched = None if self.unmatched_share is None else self.unmatched_box_sizes
        bands = self._recipe._bands
        channels = chart.ChannelStatistics(self.mean, self.std, bands.chosen if bands else None)
        return chart.draw(channels, self.image_sizes, counts, self._labels.unit, self.box_sizes, unmatched)

    def to_yaml(self) -> str:
        """A config that can follow the training config, or be pasted into it."""
        colors = {"mean": _rounded(self.mean), "std": _rounded(usable_std(self.mean, self.std))}
        settings = self._recipe.settings()
        config: dict[str, Any] = {}
        if arguments := {name: values for name, values in colors.items() if name in settings}:
            config["data"] = {"init_args": {"recipe": {"init_args": arguments}}}
        if self.class_weights and self._labels.unit == "pixels":  # only the segmentation model takes them
            config["model"] = {"init_args": {"class_weights": _rounded(self.class_weights)}}
        caveat = self._task.normalization_caveat
        caveat = f"# {caveat}\n" if caveat and not self._recipe._bands else ""
        return caveat + yaml.safe_dump(config, default_flow_style=None, width=100) if config else ""

    def __rich__(self) -> Group:
        facts = Table.grid(padding=(0, 2))
        for name, value in self._facts():
            facts.add_row(Text(name, "bold"), Text(value))
        if not self.class_weights:
            return Group(facts)
        table = Table("class", box=None, pad_edge=False)
        for heading in (self._labels.unit, "share", "weight"):
            table.add_column(heading, justify="right")
        rows = list(enumerate(zip(self.classes, self.class_counts, self.class_weights, strict=True)))
        for label, (name, count, weight) in rows[self._labels.first_object_label :]:
            share = self._labels.share(label)
            table.add_row(Text(printable(name)), f"{count:,}", f"{share:.2%}", f"{weight:.3f}")
        return Group(table, Text(), facts)

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {value}" for name, value in self._facts())

    def _facts(self) -> Iterator[tuple[str, str]]:
        yield "samples", f"{self.samples:,}"
        yield "mean", _listed(self.mean)
        yield "std", _listed(self.std)
        for axis, name in enumerate(("height", "width")):
            sides: Counter[int] = Counter()
            for size, count in self.image_sizes.items():
                sides[size[axis]] += count
            yield f"image {name}", _spread(sides)
        if tile := self._recipe._tile:
            tiles = sum(tiles_in(size, tile) * count for size, count in self.image_sizes.items())
            yield "tiles", f"{tiles:,.0f} of {tile} px"
        if self._labels.unit == "pixels":
            yield "ignored", f"{self._labels.ignored_share:.1%} of the pixels"
        if self.box_sizes:
            yield "box size", f"{_spread(self.box_sizes)}, at the model's input"
        if self.unmatched_share is not None:
            reach = f"have no prior at IoU {self._task.matching_threshold(self._recipe):g}"
            yield "unmatched", f"{self.unmatched_share:.1%} of {self.box_sizes.total():,} boxes {reach}"

    def _add(self, other: "Statistics") -> None:
        self._moments += other._moments
        self._labels += other._labels
        self.image_sizes.update(other.image_sizes)
        self.box_sizes.update(other.box_sizes)
        self.unmatched_box_sizes.update(other.unmatched_box_sizes)


def _of_sample(task: Task[Any, Any], recipe: Recipe, sample: Sample) -> Statistics:
    size = fields_of(recipe).image_size(sample)
    moments = Moments.of(sample, has_bands=recipe._bands is not None)
    one = Statistics((), task, recipe, moments, ClassCounts.of(sample), Counter([size]))
    for box in task.box_sizes(recipe, sample):
        one.box_sizes[box.side] += 1
        if not box.is_matched:
            one.unmatched_box_sizes[box.side] += 1
    return one


def _spread(counts: Counter[int]) -> str:
    values = sorted(counts)
    if len(values) == 1:
        return f"{values[0]} px"
    median = values[np.searchsorted(np.cumsum([counts[value] for value in values]), counts.total() / 2)]
    return f"{values[0]} to {values[-1]} px, median {median}"


def _listed(values: Channels) -> str:
    return ", ".join(f"{value:.6f}" if 1e-3 < abs(value) <= 1 else f"{value:.6g}" for value in values)


def _rounded(values: Sequence[float]) -> list[float]:
    return [round(value, 6) if abs(value) > 1e-3 else float(f"{value:.6g}") for value in values]
