"""The texts of the page and of its JSON."""

import json
import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import jinja2
import numpy as np

from visionfeed.errors import printable
from visionfeed.report.findings import Findings
from visionfeed.report.notes import PICTURES
from visionfeed.report.pictures import data_url

MARK = "visionfeed report"  # near the start of both files, so that a later report knows what it may replace
VERSION = 1  # of the JSON
PAGE, FIGURES = "index.html", "report.json"

_LISTED = 100  # images in a list. The JSON has every label that is in doubt.
_BINS = 20
_LEAST_FOR_HISTOGRAM = 8  # images

Names = Callable[[int], dict[str, Any]]  # from an index to the image's `id` and `file`


def texts(findings: Findings, set_name: str, scores: Mapping[str, float], names_of: Names) -> dict[str, str]:
    """By file name."""
    figures = _figures(findings, set_name, scores, names_of)
    page = _template().render(
        figures=figures, findings=findings, histogram=_histogram(findings), pictures=PICTURES, listed=_LISTED
    )
    return {PAGE: page, FIGURES: json.dumps(figures, indent=1, allow_nan=False) + "\n"}


def _figures(findings: Findings, set_name: str, scores: Mapping[str, float], names_of: Names) -> dict[str, Any]:
    notes = findings.notes

    def cases(indices: list[int]) -> list[dict[str, Any]]:
        return [{"index": index} | names_of(index) | notes.by_index[index].facts for index in indices]

    figures: dict[str, Any] = {
        "format": MARK,
        "version": VERSION,
        "task": findings.task,
        "set": set_name,
        "images": len(notes.by_index),
        "scores": {name: round(value, 9) for name, value in scores.items()},  # ranks add up in another order
        "classes": findings.classes,
    }
    if confusion := findings.confusion:
        figures["confusion"] = [
            {"truth": confusion.names[true], "prediction": confusion.names[predicted], "count": count}
            for (true, predicted), count in confusion.cells.items()
        ]
    if curve := findings.curve:
        figures["best_f1"] = curve.best._asdict()
        figures["precision_recall"] = [point._asdict() for point in curve.points]
    if findings.errors:
        figures["errors"] = findings.errors
        figures["errors_at_any_score"] = findings.errors_at_any_score
    figures["worst"] = cases(notes.ranked("badness")[:_LISTED])
    figures["suspect_labels"] = cases(notes.ranked("doubt"))
    return {name: _finite(value) for name, value in figures.items()}


def _finite(value: Any) -> Any:
    """JSON has neither NaN nor infinity."""
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _histogram(findings: Findings) -> list[tuple[float, float, int]]:
    """Each bin's bounds, and its number of images."""
    if not findings.spread:
        return []
    values = np.array([note.facts.get(findings.spread, math.nan) for note in findings.notes.by_index.values()])
    values = values[np.isfinite(values)]
    if len(values) < _LEAST_FOR_HISTOGRAM or not values.any():
        return []
    power = 10.0 ** math.floor(math.log10(values.max()))
    end = next(step * power for step in (1, 2, 4, 6, 8, 10, 20) if step * power >= values.max())  # with round quarters
    counts, edges = np.histogram(values, _BINS, (0, end))
    return list(zip(edges[:-1].tolist(), edges[1:].tolist(), counts.tolist(), strict=True))


def _number(value: float | None) -> str:
    if value is None:
        return "\N{EN DASH}"
    return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"


def _short_count(count: int) -> str:
    """In at most four characters, for a cell of the confusion matrix."""
    for size, unit in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if (scaled := count / size) >= 0.9995:
            return f"{scaled:.1f}{unit}" if scaled < 9.95 else f"{scaled:.0f}{unit}"
    return str(count)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("visionfeed", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,  # a macro's markup is a subclass
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "short_count": _short_count, "data_url": data_url}
    environment.filters["call"] = lambda value, function: function(value)
    return environment.get_template("page.html")
