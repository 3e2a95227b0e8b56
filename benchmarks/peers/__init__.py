"""The same recipes for a stock DataLoader: step by step, with torchvision v2, and with albumentations.

Each is written as its library's documentation advises: uint8 until the last step, cropping and resizing before
colour, and OpenCV's decoder for albumentations. Where a library lacks a step it gets the nearest one, so edges
come from the crop alone, and albumentations antialiases with INTER_AREA where the recipe antialiases.
"""

import os

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it asks the network for a newer version
