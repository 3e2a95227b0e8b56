"""Small datasets of images with several bands."""

import numpy as np
import tifffile

from tests.helpers.files import HEIGHT, WIDTH, write, xml

SIZE = HEIGHT, WIDTH


def scene(number):
    """Smooth, so that ways of resampling agree, in grey levels."""
    rows, columns = np.indices(SIZE)
    return (120 + 50 * np.sin(rows / 9 + number) + 50 * np.cos(columns / 11 + 2 * number)).round()


def stack(number, bands=5, dtype="uint16"):
    """Each band is the scene in other units."""
    if dtype == "uint8":
        return np.dstack([scene(number)] * bands).astype(dtype)
    gains = 1 + np.arange(bands) % 7 * 9
    shift = 500 if dtype == "uint16" else -9000
    return (scene(number)[..., None] * gains + shift).astype(dtype)


def save(path, image, no_data=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        return np.save(path, image)
    tags = [] if no_data is None else [(42113, "s", 0, str(no_data))]
    options = {"planarconfig": "contig"} if image.shape[2] > 1 else {}
    tifffile.imwrite(path, image.squeeze(), photometric="minisblack", extratags=tags, **options)


def dataset(root, task="classification", image=stack, suffix="tif", no_data=None):
    for number in range(6):
        split = "train" if number < 4 else "val"
        folder = {"classification": "ab"[number % 2], "detection": "", "segmentation": "images"}[task]
        save(root / split / folder / f"{number}.{suffix}", image(number), no_data)
        if task == "detection":
            write(root, {f"{split}/{number}.xml": xml(("a", 5, 5, 40, 30))})
        if task == "segmentation":
            write(root, {f"{split}/masks/{number}.png": np.uint8(scene(number) > 120), "classes.txt": "a\nb\n"})
    return root
