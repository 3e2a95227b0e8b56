"""13 bands of uint16 at 512x512, as Sentinel-2 has them, against tifffile with albumentations."""

import albumentations as A
import cv2
import numpy as np
import tifffile
import torch

import visionfeed as vf
from benchmarks.peers.common import Bench
from visionfeed.segmentation import DeepLab

SIDE, BANDS = 512, 13


def generate(root, count=16):
    """Smooth fields with a sensor's noise. The bands are interleaved and uncompressed, as is GDAL's default."""
    rng = np.random.default_rng(0)
    for folder in ("images", "masks"):
        (root / folder).mkdir(parents=True)
    (root / "classes.txt").write_text("land\nwater\n")
    for number in range(count):
        fields = cv2.resize(rng.uniform(500, 4000, (16, 16, BANDS)).astype(np.float32), (SIDE, SIDE))
        image = (fields + 30 * rng.standard_normal(fields.shape, np.float32)).astype(np.uint16)
        tifffile.imwrite(root / f"images/{number:02x}x.tif", image, planarconfig="contig")
        cv2.imwrite(str(root / f"masks/{number:02x}x.png"), np.uint8(fields[..., 0] > 2000))
    return root


def albumentations_bands(dm):
    """It resizes and crops in 16 bits, and converts only the crop."""
    recipe = dm.recipe
    shortest, longest = (int(recipe.base_size * factor) for factor in recipe.scale_range)
    steps = A.Compose(
        [
            A.SmallestMaxSize(list(range(shortest, longest + 1)), area_for_downscale="image"),
            A.RandomCrop(recipe.crop, recipe.crop, pad_if_needed=True, fill_mask=255),
            A.HorizontalFlip(),
            A.Normalize(dm.mean, dm.std, max_pixel_value=1),
            A.ToTensorV2(),
        ]
    )

    def load(record):
        image = tifffile.imread(record.image, maxworkers=1)
        image = image.transpose(1, 2, 0) if len(image) == BANDS else image
        out = steps(image=image, mask=cv2.imread(record.mask, cv2.IMREAD_GRAYSCALE))
        return out["image"], out["mask"].to(torch.int64)

    return load


BENCHES = {
    "Bands": Bench(vf.SegmentationDataModule, DeepLab(), 8, generate, {"albumentations": albumentations_bands}),
}
