"""The keys that have their kind in every task, and in `pad_collate`, which is not told the task."""

from visionfeed.core.samples.fields import Fields, Kind

USUAL_FIELDS = Fields(
    image=Kind.IMAGE,
    left=Kind.IMAGE,
    right=Kind.IMAGE,
    mask=Kind.LABEL_MAP,
    edge=Kind.LABEL_MAP,
    boxes=Kind.BOXES,
)
