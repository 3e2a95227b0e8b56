"""DETR's plan carried out step by step, with Pillow and one box at a time."""

import numpy as np
from PIL import Image, ImageOps


def detr(image, boxes, plan):
    """The image, the boxes that are left, and their positions among those given."""
    top, left, height, width = plan.window
    new_height, new_width = plan.size
    picture = Image.fromarray(image).crop((left, top, left + width, top + height))
    picture = picture.resize((new_width, new_height), Image.Resampling.BILINEAR)
    if plan.mirror:
        picture = ImageOps.mirror(picture)

    moved, kept = [], []
    for position, (x1, y1, x2, y2) in enumerate(boxes):
        x1, x2 = np.clip([x1 - left, x2 - left], 0, width)
        y1, y2 = np.clip([y1 - top, y2 - top], 0, height)
        if min(x2 - x1, y2 - y1) < 0.01:
            continue
        x1, x2 = x1 * new_width / width, x2 * new_width / width
        y1, y2 = y1 * new_height / height, y2 * new_height / height
        if plan.mirror:
            x1, x2 = new_width - x2, new_width - x1
        moved.append([x1, y1, x2, y2])
        kept.append(position)
    return np.array(picture), np.reshape(moved, (-1, 4)), np.array(kept, int)
