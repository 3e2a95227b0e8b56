"""The classification layouts."""

from typing import Any

from visionfeed.classification.projection import ClassificationFormat
from visionfeed.classification.sources.aircraft import FGVCAircraft as FGVCAircraft
from visionfeed.classification.sources.cars import StanfordCars as StanfordCars
from visionfeed.classification.sources.class_folders import Birds525 as Birds525
from visionfeed.classification.sources.class_folders import ClassFolders as ClassFolders
from visionfeed.classification.sources.class_in_name import ClassInName as ClassInName
from visionfeed.classification.sources.cub import CUB as CUB
from visionfeed.classification.sources.cub import NABirds as NABirds
from visionfeed.classification.sources.dogs import StanfordDogs as StanfordDogs
from visionfeed.classification.sources.flowers import Flowers102 as Flowers102
from visionfeed.classification.sources.food import Food101 as Food101
from visionfeed.classification.sources.image_list import ImageList as ImageList
from visionfeed.classification.sources.pets import OxfordPets as OxfordPets
from visionfeed.core.listing.format_source import sources_for
from visionfeed.core.listing.row_sources import indexable_source
from visionfeed.core.listing.source import Source
from visionfeed.formats.readers import all_readers

SOURCES: tuple[type[Source[Any]], ...] = (
    CUB,
    NABirds,
    StanfordCars,
    StanfordDogs,
    OxfordPets,
    FGVCAircraft,
    Flowers102,
    Food101,
    Birds525,
    *sources_for(ClassificationFormat, all_readers(), "visionfeed.classification"),
    ImageList,
    ClassInName,
    ClassFolders,
)
_Indexable = indexable_source(SOURCES, __name__)
