"""The classification layouts, one to a file."""

from visionfeed.classification.sources.cars import StanfordCars
from visionfeed.classification.sources.class_folders import Birds525, ClassFolders
from visionfeed.classification.sources.cub import CUB
from visionfeed.classification.sources.dogs import StanfordDogs
from visionfeed.classification.sources.image_list import ImageList
from visionfeed.classification.sources.pets import OxfordPets

__all__ = ["CUB", "SOURCES", "Birds525", "ClassFolders", "ImageList", "OxfordPets", "StanfordCars", "StanfordDogs"]

SOURCES = CUB, StanfordCars, StanfordDogs, OxfordPets, Birds525, ImageList, ClassFolders
