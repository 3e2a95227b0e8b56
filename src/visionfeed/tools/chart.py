"""The chart of a dataset's statistics."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from visionfeed.drawing.grid import PLAIN, shortened
from visionfeed.imaging.arrays import Size

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BLUE, _ORANGE = "#3d7dd8", "#f58231"
_MOST_NAMED = 32  # classes


class ChannelStatistics(NamedTuple):
    mean: Sequence[float]
    std: Sequence[float]
    bands: Sequence[int] | None  # their numbers, unless they are RGB


def draw(
    channels: ChannelStatistics,
    image_sizes: Counter[Size],
    class_counts: Sequence[tuple[str, int]],
    unit: str,
    box_sizes: Counter[int],
    unmatched: Counter[int] | None,
) -> "Figure":
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    from visionfeed.drawing.figure import Picture

    has_classes = any(count for _, count in class_counts)
    layout = "cbb;csm" if box_sizes else "cs;cs;cm" if has_classes else "sm"
    figure = Picture(
        figsize=(12, 6.75 if has_classes else 4),
        dpi=120,
        facecolor="white",
        layout=ConstrainedLayoutEngine(h_pad=0.12, w_pad=0.12),
    )
    panels = figure.subplot_mosaic(layout)
    _sizes(panels["s"], image_sizes)
    if channels.bands:
        _bands(panels["m"], channels.mean, channels.std, channels.bands)
    else:
        _colors(panels["m"], channels.mean, channels.std)
    if "c" in panels:
        _classes(panels["c"], class_counts, unit)
    if "b" in panels:
        _boxes(panels["b"], box_sizes, unmatched)
    for axes in panels.values():
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _classes(axes: "Axes", counts: Sequence[tuple[str, int]], unit: str) -> None:
    ranked = sorted(counts, key=lambda item: -item[1])
    present, absent = [item for item in ranked if item[1]], sum(not count for _, count in ranked)
    shown = ranked if len(ranked) <= _MOST_NAMED else present
    title, labels = f"{unit.capitalize()} per class", [(shortened(name, 24), count) for name, count in shown]
    if len(shown) > _MOST_NAMED:
        half = _MOST_NAMED // 2
        labels = [*labels[:half], (f"… {len(shown) - 2 * half} more …", -1), *labels[-half:]]
    values = [max(count, 0) for _, count in labels]
    bars = axes.barh(range(len(labels)), values, color=_BLUE, height=0.72)
    axes.bar_label(
        bars, [f"{count:,}" if count >= 0 else "" for _, count in labels], padding=3, fontsize=9, color="0.3"
    )
    axes.set_yticks(range(len(labels)), [name for name, _ in labels], **PLAIN)
    if ranked[0][1] > 100 * present[-1][1]:
        axes.set_xscale("symlog", linthresh=1, linscale=0.9)
        axes.set(xlim=(0, ranked[0][1] ** 1.2), xlabel="logarithmic scale")
    else:
        axes.set_xlim(0, ranked[0][1] * 1.18)
        axes.locator_params("x", integer=True, nbins=5)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    _title(axes, f"{title} ({absent} of {len(ranked)} have none)" if absent else title)


def _sizes(axes: "Axes", sizes: Counter[Size]) -> None:
    (heights, widths), counts = np.array(list(sizes)).T, np.array(list(sizes.values()))
    axes.scatter(widths, heights, 12 + 300 * counts / counts.sum(), _BLUE, alpha=0.6, linewidths=0)
    (height, width), count = sizes.most_common(1)[0]
    note = f"{count / counts.sum():.0%} are {width}\N{MULTIPLICATION SIGN}{height}" if count > 1 else ""
    axes.text(0.03, 0.97, note, transform=axes.transAxes, va="top", color="0.3")
    axes.set(xlim=(0, widths.max() * 1.25), ylim=(0, heights.max() * 1.25), xlabel="width (px)", ylabel="height (px)")
    _title(axes, f"Sizes of {counts.sum():,} images")


def _bands(axes: "Axes", mean: Sequence[float], std: Sequence[float], numbers: Sequence[int]) -> None:
    axes.errorbar(numbers, mean, yerr=std, fmt="o", color=_BLUE, markersize=4)
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.set(xlabel="band", ylabel="in the files' units")
    _title(axes, "Mean and standard deviation")


def _colors(axes: "Axes", mean: Sequence[float], std: Sequence[float]) -> None:
    for row, color in enumerate(("#d62f3f", "#2e9e48", _BLUE)):
        axes.errorbar(mean[row], row, xerr=std[row], fmt="o", color=color, capsize=4, linewidth=2)
        note = f"{mean[row]:.3f} ± {std[row]:.3f}"
        axes.annotate(note, (mean[row], row), (0, 6), textcoords="offset points", ha="center", fontsize=9)
    axes.set_yticks(range(3), ["red", "green", "blue"])
    axes.set(xlim=(0, 1), ylim=(2.5, -0.8))
    _title(axes, "Mean and standard deviation")


def _boxes(axes: "Axes", sizes: Counter[int], unmatched: Counter[int] | None) -> None:
    edges = np.linspace(0, max(sizes) + 1, 31).tolist()
    axes.hist(list(sizes), edges, weights=list(sizes.values()), color=_BLUE, rwidth=0.9, label="matched by a prior")
    if unmatched is not None:
        label = f"by none: {unmatched.total() / sizes.total():.1%}"
        axes.hist([0, *unmatched], edges, weights=[0, *unmatched.values()], color=_ORANGE, rwidth=0.9, label=label)
        axes.legend(frameon=False)
    axes.set(xlim=(0, None), xlabel="root of the area at the model's input (px)", ylabel="boxes")
    axes.locator_params("y", integer=True)
    _title(axes, "Box sizes")


def _title(axes: "Axes", text: str) -> None:
    axes.set_title(text, loc="left", fontweight="bold", fontsize=11)
