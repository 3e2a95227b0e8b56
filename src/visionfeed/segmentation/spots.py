"""Where a large mask has its objects, so that most tiles can show one."""

import numpy as np

from visionfeed.imaging.arrays import IGNORE, Array

_CELL = 32  # pixels a side
_THINNING = 8  # every such row and column tells the commonest class


def spots_in(mask: Array, background: int | None) -> Array:
    """The row and column [N, 2] of one object's pixel in each cell that has any.

    Without a class of that name, the image's commonest class is its background.
    """
    if background is None:
        counts = np.bincount(mask[::_THINNING, ::_THINNING].ravel(), minlength=IGNORE)
        background = int(counts[:IGNORE].argmax())
    is_object = np.pad((mask != background) & (mask != IGNORE), [(0, -side % _CELL) for side in mask.shape])
    cells = is_object.reshape(len(is_object) // _CELL, _CELL, -1, _CELL)
    rows, columns = np.nonzero(cells.max(axis=1).max(axis=2))
    down, across = np.divmod(cells[rows, :, columns].reshape(len(rows), _CELL * _CELL).argmax(axis=1), _CELL)
    return np.column_stack([rows * _CELL + down, columns * _CELL + across]).astype(np.int32)
