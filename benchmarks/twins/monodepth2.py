"""Monodepth2, step by step."""

import numpy as np
from PIL import Image

from benchmarks.twins.jitter import jittered


def render(frames, size, plan):
    """The clean frames and their twins. The caller chooses the frames, and swaps the views if the plan flips."""
    clean = [np.array(Image.fromarray(frame).resize(size[::-1], Image.Resampling.BILINEAR)) for frame in frames]
    if plan.mirror:
        clean = [frame[:, ::-1] for frame in clean]
    if plan.jitter is None:
        return clean, clean
    return clean, [jittered(frame, plan.jitter) for frame in clean]
