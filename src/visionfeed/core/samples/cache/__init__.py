"""Decoded pixels on disk, in a file for each sample, which is written when the sample is first decoded."""

from visionfeed.core.samples.cache.entry import Pixels
from visionfeed.core.samples.cache.lookup import Cache

__all__ = ["Cache", "Pixels"]
