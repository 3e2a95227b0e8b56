"""Fetching and unpacking the files of a dataset."""

from typing import Any

from visionfeed.core.source import Source


def download(source: Source[Any], mirror: str | None = None) -> None:
    raise NotImplementedError("downloading is not built yet")
