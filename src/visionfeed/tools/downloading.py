"""Downloading ahead of a run."""

from typing import Any

from visionfeed import storage
from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.listing.datasets import datasets_of
from visionfeed.core.listing.source import Source
from visionfeed.downloads import install
from visionfeed.errors import DatasetError
from visionfeed.formats.files import Files
from visionfeed.storage import absolute


def download(data: DataModule[Any] | Source[Any], mirror: str | None = None) -> list[str]:
    """Fetch what is missing of a source, or of each source of a DataModule. Returns the publishers' addresses of it.

    A dataset that only its user can fetch raises DatasetError, with what to get and where to put it.
    """
    if isinstance(data, Source):
        return _download(data, mirror)
    given = datasets_of(data)
    if not (sources := [item for item in given if isinstance(item, Source)]):
        names = [it.__name__ for it in data.task_description.sources if _is_published(it)]
        remedy = f"Name its source ({', '.join(names)}), as in `visionfeed download {names[0]} PATH`"
        raise DatasetError(str(given[0]), "is only a path, which does not say what to fetch", remedy, "download")
    return [url for source in sources for url in _download(source, mirror or data.download_from)]


def _download(source: Source[Any], mirror: str | None) -> list[str]:
    root = absolute(source.root)
    fetched = install.download(root, source.downloads(), mirror)
    if source.instructions != Source.instructions and not source._match(Files(root)):
        cause = f"has no {type(source).__name__} images, and they cannot be fetched for you"
        raise DatasetError(root, cause, source.instructions, "download")
    if not (storage.is_folder(root) or storage.is_file(root)):
        cause = f"does not exist, and {type(source).__name__} is a layout for data of your own"
        raise DatasetError(root, cause, "Check the path", "download")
    return [part.url for part in fetched]


def _is_published(source: type[Source[Any]]) -> bool:
    return source.downloads is not Source.downloads or source.instructions != Source.instructions
