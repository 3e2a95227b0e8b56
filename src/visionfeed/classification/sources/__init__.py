"""The classification layouts, one to a file."""

from visionfeed.classification.sources.aircraft import FGVCAircraft
from visionfeed.classification.sources.cars import StanfordCars
from visionfeed.classification.sources.class_folders import Birds525, ClassFolders
from visionfeed.classification.sources.cub import CUB, NABirds
from visionfeed.classification.sources.dogs import StanfordDogs
from visionfeed.classification.sources.flowers import Flowers102
from visionfeed.classification.sources.food import Food101
from visionfeed.classification.sources.image_list import ImageList
from visionfeed.classification.sources.pets import OxfordPets

__all__ = [
    "CUB",
    "SOURCES",
    "Birds525",
    "ClassFolders",
    "FGVCAircraft",
    "Flowers102",
    "Food101",
    "ImageList",
    "NABirds",
    "OxfordPets",
    "StanfordCars",
    "StanfordDogs",
]

SOURCES = (
    CUB,
    NABirds,
    StanfordCars,
    StanfordDogs,
    OxfordPets,
    FGVCAircraft,
    Flowers102,
    Food101,
    Birds525,
    ImageList,
    ClassFolders,
)
