"""The contents of an entry: a header, a description of the arrays in JSON, and the arrays."""

import json
import mmap
import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import xxhash

from visionfeed.imaging.arrays import Array, Size, round_up

VERSION = 2
USUAL_OVERHEAD = 256  # bytes of an entry besides its arrays, at most for the built-in recipes

Contents = bytes | mmap.mmap
Block = bytes | memoryview

_CHECKSUM_BYTES = 8  # an entry starts with the checksum of its name and of all that follows
_HEADER = struct.Struct("<QIII")  # the state of the source files, the original size, the description's length
_DESCRIPTION_START = _CHECKSUM_BYTES + _HEADER.size
_ALIGNMENT = 16  # bytes; enough for any type of number


class Pixels(NamedTuple):
    """A sample before anything random: its decoded files, by field."""

    arrays: dict[str, Array]
    original_size: Size


class _Place(NamedTuple):
    key: str
    dtype: str
    shape: Sequence[int]
    strides: Sequence[int]
    offset: int  # from the end of the description


def can_pack(pixels: Pixels) -> bool:
    """A user's fixed step may add Python objects or structured arrays, which their bytes do not describe."""
    return all(array.dtype.kind not in "OV" for array in pixels.arrays.values())


def pack(name: str, state: int, pixels: Pixels) -> bytes:
    """Each array keeps its order in memory, which its recipe chose for speed."""
    places = []
    array_blocks: list[Block] = []
    offset = 0
    for key, array in pixels.arrays.items():
        dense = array if _is_dense(array) else array.copy(order="K")
        places.append(_Place(key, dense.dtype.str, dense.shape, dense.strides, offset))
        array_blocks += [dense.ravel(order="K").view(np.uint8).data, _padding(dense.nbytes)]
        offset += round_up(dense.nbytes, _ALIGNMENT)
    description = _description(tuple(places))
    blocks = [_HEADER.pack(state, *pixels.original_size, len(description)), description, *array_blocks]
    return b"".join([_checksum(name, blocks), *blocks])


def is_intact(name: str, contents: Contents) -> bool:
    return contents[:_CHECKSUM_BYTES] == _checksum(name, [memoryview(contents)[_CHECKSUM_BYTES:]])


def state_in(start: bytes) -> int | None:
    """That of the source files, from an entry's first bytes."""
    return _HEADER.unpack_from(start, _CHECKSUM_BYTES)[0] if len(start) >= _DESCRIPTION_START else None


def unpack(contents: Contents, state: int) -> Pixels | None:
    """Read-only views of an intact entry. None if it was made from source files in another state."""
    stored_state, height, width, length = _HEADER.unpack_from(contents, _CHECKSUM_BYTES)
    if stored_state != state:
        return None
    start = _DESCRIPTION_START + length
    arrays: dict[str, Array] = {}
    for key, dtype, shape, strides, offset in _places(contents[_DESCRIPTION_START:start]):
        arrays[key] = np.ndarray(shape, dtype, contents, start + offset, strides)
    return Pixels(arrays, (height, width))


@lru_cache(64)  # most datasets have few sizes
def _description(places: tuple[_Place, ...]) -> bytes:
    description = json.dumps(places).encode()
    return description + _padding(_DESCRIPTION_START + len(description))


@lru_cache(64)
def _places(description: bytes) -> list[_Place]:
    return [_Place(*place) for place in json.loads(description)]


def _is_dense(array: Array) -> bool:
    """Whether it fills one block of memory, with its channels last or first."""
    return array.flags.c_contiguous or (array.ndim == 3 and array.transpose(2, 0, 1).flags.c_contiguous)


def _padding(length: int) -> bytes:
    return b" " * (round_up(length, _ALIGNMENT) - length)


def _checksum(name: str, blocks: Sequence[Block]) -> bytes:
    checksum = xxhash.xxh3_64(name.encode())
    for block in blocks:
        checksum.update(block)
    return checksum.digest()
