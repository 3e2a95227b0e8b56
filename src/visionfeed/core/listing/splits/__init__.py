"""Which images are trained on and which are scored, such that none is both.

Start at `sides.py`, which joins the others. `groups.py` finds what belongs together, with the help of `identical.py`
and `frames.py`. `division.py` holds out whole groups, in the order of `cutting.py`, and `overlap.py` keeps training
away from a dataset's own validation and test splits. `stored.py` is what a checkpoint keeps of the result, and
`earlier.py` recovers that for older checkpoints.
"""
