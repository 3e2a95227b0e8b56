"""Finding the frames of videos among images. Both their names and their pixels must suggest it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import nsmallest
from itertools import combinations, groupby
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from visionfeed.core.listing.splits.cutting import hashed
from visionfeed.core.listing.splits.groups import without_roboflow_ending
from visionfeed.errors import DatasetError
from visionfeed.formats.files.frame_numbers import numbered_series
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.decode import read_picture

_RUNS = 20
_RUN_LENGTH = 250
_MOST_SERIES_SEEN = 12
_PAIRS_SEEN = 4  # of each series
_THUMBNAIL = 16, 16
# How much neighbouring frames may differ: as a share of what distant ones do, or of their own contrast.
_OF_DISTANT_FRAMES = 0.5
_OF_CONTRAST = 0.2

Series = dict[int, str]  # from the position of each image to its frame number, as it is written


class Frame(NamedTuple):
    video: str
    time: tuple[int, ...]


def find_frames(positions: Sequence[int], names: Sequence[str], paths: Sequence[str]) -> dict[int, Frame]:
    """Those of the images at these positions that are frames."""
    if len(positions) > _RUNS * _RUN_LENGTH and not _frames_among(_runs(positions, names), names, paths):
        return {}  # which spares a large dataset of photos the parsing of all its names
    return _frames_among(positions, names, paths)


def _runs(positions: Sequence[int], names: Sequence[str]) -> list[int]:
    """Some images with consecutive names, from all over the dataset."""
    in_order = sorted(positions, key=names.__getitem__)
    starts = range(0, len(in_order), len(in_order) // _RUNS)
    return [position for start in starts for position in in_order[start : start + _RUN_LENGTH]]


def _frames_among(positions: Sequence[int], all_names: Sequence[str], paths: Sequence[str]) -> dict[int, Frame]:
    names = {position: without_roboflow_ending(all_names[position]) for position in positions}
    series = dict(part for name, whole in numbered_series(names) for part in _by_folder(name, whole, names))
    seen = sorted(series, key=hashed)[:_MOST_SERIES_SEEN]
    is_video = {name: _looks_like_video(series[name], names, paths) for name in seen}
    # Taking photos for a video only makes the split coarser, while the opposite mistake is a leak.
    others_are_videos = 4 * sum(is_video.values()) >= len(seen)
    frames: dict[int, Frame] = {}
    for name, numbers in series.items():
        if is_video.get(name, others_are_videos):
            frames |= {position: Frame(name, time_in(number)) for position, number in numbers.items()}
    return frames


def _by_folder(name: str, series: Series, names: dict[int, str]) -> Iterator[tuple[str, Series]]:
    """Folders that repeat each other's numbers hold different videos. Others may hold one, sorted by class."""
    numbers = len(set(series.values()))
    if numbers == len(series):
        yield name, series
        return
    by_folder: dict[str, Series] = defaultdict(dict)
    for position, number in series.items():
        by_folder[names[position].rpartition("/")[0]][position] = number
    if sum(len(set(part.values())) for part in by_folder.values()) == numbers:  # only copies repeat one
        yield name, series
    else:
        yield from ((f"{folder}/{name}", part) for folder, part in by_folder.items() if len(part) > 1)


def time_in(name: str) -> tuple[int, ...]:
    """By which frames are sorted, also where their numbers are not padded."""
    return tuple(map(int, re.findall(r"\d+", name)))


def _looks_like_video(series: Series, names: dict[int, str], paths: Sequence[str]) -> bool:
    """Photos of one kind may all be alike, but only in a video are neighbours more alike than the rest."""
    in_order = sorted(series, key=series.__getitem__)
    in_order.sort(key=lambda position: len(series[position]))  # for numbers that are not padded
    one_of_each_number = (next(copies) for _, copies in groupby(in_order, series.get))
    neighbours = zip(one_of_each_number, one_of_each_number, strict=False)
    chosen = nsmallest(_PAIRS_SEEN, neighbours, key=lambda pair: hashed(names[pair[0]]))
    pairs = list(_readable_pairs([(paths[earlier], paths[later]) for earlier, later in chosen]))
    if not pairs:
        return False
    near = median(_difference(*pair) for pair in pairs)
    contrast = median(_difference(earlier, earlier.mean((0, 1))) for earlier, _ in pairs)
    distant = [_difference(one[0], other[0]) for one, other in combinations(pairs, 2)]
    has_order = len(pairs) == _PAIRS_SEEN and near < _OF_DISTANT_FRAMES * median(distant)
    return has_order or near < _OF_CONTRAST * contrast


def _readable_pairs(pairs: list[tuple[str, str]]) -> Iterator[tuple[Array, Array]]:
    for earlier, later in pairs:
        try:
            yield _thumbnail(earlier), _thumbnail(later)
        except DatasetError:  # loading reports it
            continue


def _thumbnail(path: str) -> Array:
    image = read_picture(path, at_least=_THUMBNAIL)
    return cv2.resize(image, _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)


def _difference(one: Array, other: Array) -> float:
    return float(np.abs(one - other).mean())
