"""The regions of one annotation. Their coordinates are percentages of the image's sides."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from visionfeed.formats.annotated import Annotated, Instance, declared_size
from visionfeed.formats.instances import class_name, only_class, outlined
from visionfeed.formats.readers.label_studio.brush import read_brush
from visionfeed.formats.shapes import Figure, corners, ellipse, finite_numbers, rotated
from visionfeed.imaging.arrays import Size

_GEOMETRY = "x", "y", "width", "height", "radiusX", "radiusY", "points", "rle"
_UNREAD = "vertices", "imageDataURL", "sequence"  # of vectors, bitmasks and videos

Result = dict[str, Any]  # what one control says of a region, or of the whole image


def is_region(result: Result) -> bool:
    return any(key in result["value"] for key in (*_GEOMETRY, *_UNREAD))


def _is_point(result: Result) -> bool:
    return "x" in result["value"] and not {"height", "radiusX"} & result["value"].keys()


def labels_of(result: Result) -> list[str]:
    value = result["value"]
    leaves = [branch[-1] for branch in value.get("taxonomy", ())]
    listed = [names for key, names in value.items() if key.endswith("labels") or key == "choices"]
    return [class_name(name) for names in (*listed, leaves) for name in ([names] if isinstance(names, str) else names)]


def read_regions(results: list[Result], with_keypoints: bool) -> Annotated:
    """A point whose parent is another region is in a group with it, or else left out."""
    sizes = (declared_size(it.get("original_height"), it.get("original_width")) for it in results)
    size = next(filter(None, sizes), None)
    regions = defaultdict(list)  # each control that describes a region repeats its id and its geometry
    for number, result in enumerate(results):
        regions[result.get("id", number), repr([result["value"].get(key) for key in _GEOMETRY])].append(result)
    read = [(same[0], _instance(_class_of(same), same[0], size)) for same in regions.values()]

    parents = {result["id"]: it for result, it in read if it and it.box and "id" in result}
    objects = []
    for result, instance in read:
        parent = parents.get(result.get("parentID"))
        if parent and instance and isinstance(instance.shape, Figure) and instance.shape.kind == "points":
            if with_keypoints:
                instance.part_of = parent.part_of = str(result["parentID"])
                objects.append(instance)
        elif instance:
            objects.append(instance)
    return Annotated(size=size, relative=size is None, objects=objects)


def _class_of(results: list[Result]) -> str:
    """Beside a label, a region's choices are remarks."""
    labelling = [it for it in results if str(it.get("type")).endswith("labels")] or results
    names = list(dict.fromkeys(name for result in labelling for name in labels_of(result)))
    single = (it["from_name"] for it in labelling if "from_name" in it and len(labels_of(it)) == 1)
    return only_class(names, "from_name", single)


def _instance(name: str, result: Result, size: Size | None) -> Instance | None:
    """In pixels, or without a size in fractions. None for a brush stroke that was erased."""
    value = result["value"]
    height, width = size or (1, 1)

    def scaled(*pairs: Sequence[float]) -> list[float]:
        return [
            it * side / 100 for pair in pairs for it, side in zip(finite_numbers(pair), (width, height), strict=True)
        ]

    if any(key in value for key in _UNREAD):
        raise ValueError(f"regions of the type {result.get('type')!r} are not read")
    (degrees,) = finite_numbers([value.get("rotation") or 0])
    if size is None and (degrees or "rle" in value or _is_point(result)):
        raise KeyError("original_width")
    if "rle" in value:
        return read_brush(name, bytes(list(value["rle"])), (height, width))
    if "points" in value:
        return outlined(name, scaled(*value["points"]), relative=size is None)
    x, y = scaled((value["x"], value["y"]))
    if "radiusX" in value:
        radius_x, radius_y = scaled((value["radiusX"], value["radiusY"]))
        return outlined(name, ellipse(x, y, radius_x, radius_y, degrees), relative=size is None)
    if _is_point(result) and "rectangle" not in str(result.get("type")):
        return Instance(name, None, Figure("points", [x, y]))
    across, down = scaled((value["width"], value["height"]))
    points = rotated(corners((x, y, x + across, y + down)), (x, y), degrees)  # it turns about its first corner
    instance = outlined(name, points, relative=size is None)
    instance.corners = points
    return instance
