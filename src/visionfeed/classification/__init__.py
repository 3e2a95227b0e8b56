"""Fine-grained image classification."""

from visionfeed.classification.datamodule import ClassificationDataModule
from visionfeed.classification.dataset import ClassificationBatch
from visionfeed.classification.recipes.base import ClassificationRecipe
from visionfeed.classification.recipes.deit import DeiT
from visionfeed.classification.recipes.fine_grained import FineGrained
from visionfeed.classification.recipes.plain import Plain
from visionfeed.classification.record import ClassificationRecord, ClassificationSource
from visionfeed.classification.sources import (
    CUB,
    SOURCES,
    Birds525,
    ClassFolders,
    ClassInName,
    FGVCAircraft,
    Flowers102,
    Food101,
    ImageList,
    NABirds,
    OxfordPets,
    StanfordCars,
    StanfordDogs,
)
from visionfeed.core.listing.format_source import export

__all__ = [
    "CUB",
    "Birds525",
    "ClassFolders",
    "ClassInName",
    "ClassificationBatch",
    "ClassificationDataModule",
    "ClassificationRecipe",
    "ClassificationRecord",
    "ClassificationSource",
    "DeiT",
    "FGVCAircraft",
    "FineGrained",
    "Flowers102",
    "Food101",
    "ImageList",
    "NABirds",
    "OxfordPets",
    "Plain",
    "StanfordCars",
    "StanfordDogs",
]
export(SOURCES, globals())
