"""The sources that come with the package. Each task lists its own, in a sub-package that lies above this one."""

import sys
from typing import Any

from visionfeed.core.listing.source import Source
from visionfeed.core.origin import is_built_in

SourceType = type[Source[Any]]


def task_of(source_type: SourceType) -> str:
    """The name of a built-in source's sub-package."""
    return source_type.__module__.split(".")[1]


def built_in_sources() -> list[SourceType]:
    """Each task's base class tells its package."""
    packages = dict.fromkeys(f"visionfeed.{task_of(it)}.sources" for it in Source.__subclasses__() if is_built_in(it))
    return [source for package in packages for source in getattr(sys.modules.get(package), "SOURCES", ())]


def sources_of_task(source_type: SourceType) -> list[SourceType]:
    return [other for other in built_in_sources() if task_of(other) == task_of(source_type)]
