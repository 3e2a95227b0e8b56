"""Pairing left and right views."""

from visionfeed.errors import DatasetWarning


def no_left_view(right: str) -> DatasetWarning:
    return DatasetWarning(right, "has no left view and is left out", "Add it to use the pair", "missing partner")
