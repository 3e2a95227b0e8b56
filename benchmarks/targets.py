"""The speed that each recipe should reach, as a multiple of its fastest peer's, and a table of how far it does."""

from typing import NamedTuple

from rich.table import Table

DECODING, FILES, CACHE, DALI = "decoding alone", "files, finished", "cache, finished", "DALI"
SHARE_OF_DECODING = 0.85  # the most that is asked from files


class Target(NamedTuple):
    files: float | None
    cache: float | None
    folder: str | None = None  # of its dataset, among the samples. Without one the data is generated.
    is_against_dali: bool = False


TARGETS = {
    "DFN": Target(3.4, 20, "cityscapes"),
    "DeepLab": Target(3.5, 10, "voc"),
    "MMSeg": Target(4, 8, "voc"),
    "SSD": Target(4, 10, "voc"),
    "YOLO": Target(2.6, 5, "coco"),
    "YOLOMasks": Target(2, 4, "coco"),
    "DETR": Target(4.5, 7, "coco"),
    "Monodepth": Target(2.5, 35, "kitti_raw"),
    "Monodepth2": Target(2.5, 15, "kitti_raw"),
    "RAFTStereo": Target(2.5, 8, "sceneflow"),
    "FineGrained": Target(2.5, 20, "cub"),
    "DeiT": Target(4, 9, "cub"),
    "ImageNet": Target(1.5, None, "cub", is_against_dali=True),
    "Bands": Target(1.5, 3),
    "Tiles": Target(None, 2),
}


def summary(results):
    columns = "recipe", "fastest peer", "its samples/s", "decoding", "files", "target", "cache", "target", "files/DALI"
    table = Table(*columns, caption=f"* is {SHARE_OF_DECODING:.0%} of decoding alone", box=None)
    for name, contenders in results.items():
        target = TARGETS[name]
        key = "dali_ratio" if target.is_against_dali else "ratio"
        decoding, files, cache = (contenders.get(label, {}).get(key) for label in (DECODING, FILES, CACHE))
        peer = DALI if target.is_against_dali else contenders.get(FILES, contenders.get(CACHE, {})).get("peer")
        rate = f"{contenders[peer]['rate']:,.0f}" if peer in contenders else ""
        is_capped = decoding and target.files and SHARE_OF_DECODING * decoding < target.files
        from_files = verdict(files, SHARE_OF_DECODING * decoding, "*") if is_capped else verdict(files, target.files)
        ratios = figure(decoding), figure(files), from_files, figure(cache), verdict(cache, target.cache)
        table.add_row(name, peer, rate, *ratios, figure(contenders.get(FILES, {}).get("dali_ratio")))
    return table


def figure(ratio):
    return f"{ratio:.2f}" if ratio else ""


def verdict(ratio, target, mark=""):
    return f"{target:.3g}{mark} {'met' if ratio >= target else 'MISSED'}" if ratio and target else ""
