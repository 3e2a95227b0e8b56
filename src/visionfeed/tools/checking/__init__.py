"""Finding every problem of a dataset in one pass."""

from visionfeed.tools.checking.run import check

__all__ = ["check"]
