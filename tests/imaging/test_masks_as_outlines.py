"""Outlines that are moved, cut and drawn at once, against shapely, point by point."""

import numpy as np
import pytest
import shapely
from numpy.testing import assert_array_equal

from visionfeed.imaging import affine
from visionfeed.imaging.masks import Masks

SIZE = 40, 50


def star(rng):
    """A concave polygon, which may overhang the image."""
    angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(3, 12)))
    radii = rng.uniform(2, 25, (len(angles), 1))
    return rng.uniform(0, 45, 2) + radii * np.column_stack([np.cos(angles), np.sin(angles)])


def any_move(rng):
    turn = affine.turning(rng.choice([0, 90, rng.uniform(0, 360)])) @ affine.scaling(*rng.choice([-1.3, 0.7, 2.1], 2))
    matrix = affine.translation(*rng.uniform(15, 35, 2)) @ turn @ affine.translation(-25, -20)
    return matrix, (*rng.uniform(0, 15, 2), *rng.uniform(25, 40, 2))


def traced_back(moves, stride):
    """Where each drawn pixel's centre came from, and whether it passed every window."""
    rows, columns = np.mgrid[: -(-SIZE[0] // stride), : -(-SIZE[1] // stride)]
    points, is_shown = (np.dstack([columns, rows]) + 0.5) * stride, True
    for matrix, window in reversed(moves):
        linear, shift = np.hsplit(np.reshape(matrix, (2, 3)), [2])
        points = (points - shift.ravel()) @ np.linalg.inv(linear).T
        is_shown &= ((points > window[:2]) & (points < window[2:])).all(axis=2)
    return points[..., 0], points[..., 1], is_shown


@pytest.mark.parametrize("stride", [1, 2])
def test_a_pixel_is_inside_if_its_centre_came_from_inside(stride):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        objects = [[star(rng) for _ in range(parts)] for parts in (1, 0, 3)]
        polygons = [(owner, len(part)) for owner, parts in enumerate(objects) for part in parts]
        outlined = Masks.of_polygons(np.concatenate(objects[0] + objects[2]), polygons, 3, SIZE)
        bitmaps = rng.random((2, *SIZE)) < 0.5
        masks = Masks.joined([outlined, Masks.of(bitmaps)])
        moves = [any_move(rng) for _ in range(seed % 3)]
        for matrix, window in moves:
            masks = masks.moved(matrix, SIZE, window)
        order = [4, 2, 1, 0, 2, 3]
        masks = masks[order]
        masks.stride = stride

        x, y, is_shown = traced_back(moves, stride)
        expected = np.zeros((5, *x.shape), bool)
        for mask, parts in zip(expected, objects, strict=False):
            for part in parts:
                mask |= shapely.contains_xy(shapely.Polygon(part), x, y)
        expected[3:] = bitmaps[:, y.astype(int).clip(0, SIZE[0] - 1), x.astype(int).clip(0, SIZE[1] - 1)]
        expected = (expected & is_shown)[order]
        assert_array_equal(masks, expected)
        for box, mask in zip(masks.bounds(), expected, strict=True):
            pixels = np.argwhere(mask)[:, ::-1]
            assert_array_equal(box, [*pixels.min(axis=0), *pixels.max(axis=0) + 1] if len(pixels) else 0)


def test_no_objects_and_empty_ones():
    for count in (0, 2):
        masks = Masks.of(np.zeros((count, *SIZE), bool)).moved(affine.turning(30), (7, 9), (1, 1, 5, 5))
        assert_array_equal(masks, np.zeros((count, 7, 9), bool))
        assert_array_equal(masks.bounds(), np.zeros((count, 4)))
