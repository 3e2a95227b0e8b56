"""The formats, one to a file or folder. Importing a reader here gives every task that it can serve a source for it."""

from visionfeed.formats.readers.coco.reader import COCO as COCO
from visionfeed.formats.readers.createml import CreateML as CreateML
from visionfeed.formats.readers.cvat.reader import CVAT as CVAT
from visionfeed.formats.readers.dota import DOTA as DOTA
from visionfeed.formats.readers.kitti import KITTI as KITTI
from visionfeed.formats.readers.label_studio.reader import LabelStudio as LabelStudio
from visionfeed.formats.readers.labelme import LabelMe as LabelMe
from visionfeed.formats.readers.parquet import Parquet as Parquet
from visionfeed.formats.readers.via import VIA as VIA
from visionfeed.formats.readers.voc.reader import VOC as VOC
from visionfeed.formats.readers.webdataset import WebDataset as WebDataset
from visionfeed.formats.readers.yolo.reader import YOLO as YOLO


def all_readers() -> list[type]:
    return [value for value in globals().values() if isinstance(value, type)]
