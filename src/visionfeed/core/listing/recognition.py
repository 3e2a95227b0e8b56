"""Telling which layout a bare path has."""

import os
from collections.abc import Sequence

from visionfeed.core.listing.source import R, Source, absolute
from visionfeed.errors import DatasetError
from visionfeed.formats.folders import describe


def recognize(path: str | os.PathLike[str], known: Sequence[type[Source[R]]]) -> Source[R]:
    """The source that fits a bare path best."""
    root = absolute(path)
    names = [source.__name__ for source in known]
    if not os.path.exists(root):
        remedy = f"Check the path. To download a dataset, name its source, as in {names[0]}({str(path)!r})"
        raise DatasetError(root, "does not exist; expected a dataset's folder", remedy, "layout")
    fits = [source._match(root) for source in known]
    best = [source for source, fit in zip(known, fits, strict=True) if fit == max(fits) > 0]
    if len(best) == 1:
        return best[0](root)
    if best:
        lines = " or ".join(f"{source.__name__}({str(path)!r})" for source in best)
        raise DatasetError(root, "fits more than one layout", f"Write {lines}", "layout")
    remedy = f"Check the task. To learn what a source expects, name it, as in {names[-1]}({str(path)!r})"
    raise DatasetError(root, f"holds {describe(root)}, which fits none of {', '.join(names)}", remedy, "layout")
