"""DeepLab with RandAugment, step by step on the whole resized image."""

from PIL import Image

from benchmarks import plain
from benchmarks.twins import randaugment


def deeplab(recipe, image, mask, plan):
    image = plain.pillow_resize(image, plan.size)
    mask = plain.pillow_resize(mask, plan.size, Image.Resampling.NEAREST)
    maps = [mask, plain.edges(mask, recipe.edge_width)] if recipe.edges else [mask]
    for operation in plan.operations:
        image = randaugment.on_image(image, operation, recipe.fill)
        maps = [randaugment.on_map(labels, operation, 255) for labels in maps]

    def finished(plane, fill):
        if plan.degrees:
            plane = plain.rotate(plane, plan.degrees, fill)
        plane = plain.crop(plane, plan.window, fill)
        return plane[:, ::-1] if plan.mirror else plane

    return finished(image, recipe.fill), *(finished(labels, 255) for labels in maps)
