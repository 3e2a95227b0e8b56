"""Commands for getting to know a dataset and a machine."""

from visionfeed.tools.checking import check
from visionfeed.tools.downloading import download
from visionfeed.tools.previewing import preview
from visionfeed.tools.statistics import stats

__all__ = ["check", "download", "preview", "stats"]
