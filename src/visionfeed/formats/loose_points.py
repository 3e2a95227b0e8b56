"""Giving objects the points that a labelling tool saves as shapes of their own."""

from visionfeed.errors import DatasetError, StrPath
from visionfeed.formats.annotated import Annotated, Instance
from visionfeed.formats.keypoints import Keypoints, numbered
from visionfeed.formats.shapes import Figure, Points, bounds

_REMEDY = "Put each object's points in one group with its box, and give every point a name of its own"


def with_keypoints(item: Annotated, path: StrPath) -> Annotated | DatasetError:
    """For a file of many images: the item with its points on their objects, or an error that names it."""
    try:
        item.objects = item.objects and points_on_objects(item.objects, path)
    except DatasetError as error:
        return DatasetError(path, f"the image {item.image!r} {error.cause}", error.remedy, error.kind)
    return item


def points_on_objects(shapes: list[Instance], path: StrPath) -> list[Instance]:
    """Points belong to the largest shape of their group. Without one, several points are an object themselves, and a
    single point belongs to the object that it lies in.
    """
    objects = [it for it in shapes if it.box]
    kept = []
    for shape in shapes:
        if not (isinstance(shape.shape, Figure) and shape.shape.kind == "points"):
            kept.append(shape)
            continue
        dots = shape.shape.points
        points = shape.keypoints if isinstance(shape.keypoints, Keypoints) else _named(shape, dots)
        if group := [it for it in objects if shape.part_of and it.part_of == shape.part_of]:
            _add(max(group, key=_area), points, path)
        elif shape.keypoints is None and len(dots) == 2:
            _add(_around(shape.name, dots, objects, path), points, path)
        elif dots:
            x1, y1, x2, y2 = bounds(dots)
            kept.append(Instance(shape.name, (x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)), keypoints=points))
    return kept


def _named(shape: Instance, dots: Points) -> Keypoints:
    visibility = 1 if shape.difficult else 2
    values = [value for x, y in zip(dots[::2], dots[1::2], strict=True) for value in (x, y, visibility)]
    return Keypoints([shape.name] if len(dots) == 2 else numbered(len(dots) // 2), values)


def _around(name: str, dot: Points, objects: list[Instance], path: StrPath) -> Instance:
    x, y = dot
    around = [it for it in objects if it.box and it.box[0] <= x <= it.box[2] and it.box[1] <= y <= it.box[3]]
    candidates = objects if len(objects) == 1 else around
    if len(candidates) != 1:
        cause = f"has the point {name!r} at ({x:g}, {y:g}) in {len(around)} boxes, and in no group with one"
        raise DatasetError(path, cause, _REMEDY, "bad keypoints")
    return candidates[0]


def _add(owner: Instance, points: Keypoints, path: StrPath) -> None:
    names, values = owner.keypoints if isinstance(owner.keypoints, Keypoints) else ((), ())
    if repeated := [name for name in points.names if name in names]:
        raise DatasetError(path, f"has a {owner.name!r} with two points {repeated[0]!r}", _REMEDY, "bad keypoints")
    owner.keypoints = Keypoints([*names, *points.names], [*values, *points.values])


def _area(instance: Instance) -> float:
    x1, y1, x2, y2 = instance.box or (0, 0, 0, 0)
    return (x2 - x1) * (y2 - y1)
