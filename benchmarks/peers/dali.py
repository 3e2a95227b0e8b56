"""The recipes that NVIDIA DALI can express, on the CPU. It is no dependency: `pip install nvidia-dali-cuda130`.

It has threads in place of workers, and torch gets its batches without a copy. Labels that it cannot read are converted
beforehand, and only the pixels of a crop are resized. Its nearest colour step is one matrix, and it erases with one
value. It has no Canny for DFN, no count of a crop's classes for MMSeg, and no mosaic of boxes for YOLO.
"""

import math
import random
import tempfile

import cv2
import numpy as np
import torch
from nvidia.dali import fn, pipeline_def, types
from nvidia.dali import math as dali_math
from nvidia.dali.auto_aug import rand_augment
from nvidia.dali.pipeline import do_not_convert

from benchmarks.peers.stereo import frames_to_read
from visionfeed.imaging.boxes import corner_scale
from visionfeed.stereo.truth import read_map


def batches(name, dm, batch_size, threads):
    options = {"batch_size": batch_size, "num_threads": threads, "device_id": None, "enable_conditionals": True}
    with tempfile.TemporaryDirectory() as folder:
        graph = pipeline_def(GRAPHS[name], **options)(dm.recipe, Files(dm, folder))
        graph.build()
        while True:
            yield [torch.from_dlpack(output.as_tensor()) for output in graph.run()]


class Files:
    """Readers that stay in step, since each goes through the same shuffled records.

    `do_not_convert` keeps DALI from rewriting the Python that they call, as it does to find conditions in a graph.
    """

    def __init__(self, dm, folder):
        self.dm, self.folder = dm, folder
        self.indices = random.sample(range(len(dm.train_set)), len(dm.train_set))
        self.records = [dm.train_set.records[index] for index in self.indices]

    def read(self, paths):
        """The bytes of each file, and its position."""
        return fn.readers.file(files=list(paths))

    def images(self):
        return self.read(record.image for record in self.records)

    @do_not_convert
    def masks(self):
        """As grey PNG files, since it turns a palette into colours."""
        masks = [self.dm.train_set.read(index)["mask"].byte().numpy() for index in self.indices]
        return fn.decoders.image(self.read(self._saved(masks, "mask.png", cv2.imwrite))[0], output_type=types.GRAY)

    @do_not_convert
    def objects(self):
        """Boxes as fractions of the image, and their labels."""
        samples = [self.dm.train_set.read(index) for index in self.indices]
        boxes = [np.float32(it["boxes"].numpy() / corner_scale(it["image"].shape[1:])).clip(0, 1) for it in samples]
        return self.arrays(boxes, "boxes"), self.arrays([it["labels"].int().numpy() for it in samples], "labels")

    @do_not_convert
    def disparities(self):
        maps = [read_map(record.truth.path)[..., None] for record in self.records]
        return fn.reshape(self.arrays(maps, "disparity"), src_dims=[0, 1, 2], layout="HWC")

    @do_not_convert
    def arrays(self, arrays, name):
        return fn.readers.numpy(files=self._saved(arrays, f"{name}.npy", np.save))

    @do_not_convert
    def views(self):
        return [self.read(paths)[0] for paths in zip(*(record.files for record in self.records), strict=True)]

    @do_not_convert
    def frames(self):
        """A flip swaps the views and so chooses the files. Each record comes once with it and once without."""
        flips = [0, 1] * len(self.records)
        frames = [frames_to_read(record, flip) for record in self.records for flip in (0, 1)]
        return [fn.readers.file(files=list(paths), labels=flips) for paths in zip(*frames, strict=True)]

    def _saved(self, arrays, name, save):
        paths = [f"{self.folder}/{number}_{name}" for number in range(len(arrays))]
        for path, array in zip(paths, arrays, strict=True):
            save(path, array)
        return paths


def uniform(low, high, **options):
    return fn.random.uniform(range=[low, high], **options)


def chance(probability):
    return fn.random.coin_flip(probability=probability)


def finished(image, recipe, **options):
    mean, std = ([255 * value for value in values] for values in (recipe.mean, recipe.std))
    return fn.crop_mirror_normalize(image, mean=mean, std=std, dtype=types.FLOAT, output_layout="CHW", **options)


def twist(brightness, contrast, saturation, degrees):
    factors = {"brightness": uniform(*brightness), "contrast": uniform(*contrast), "saturation": uniform(*saturation)}
    return factors | {"hue": uniform(-degrees, degrees)}


def size_in_file(data):
    return fn.cast(fn.peek_image_shape(data)[:2], dtype=types.FLOAT)


def scaled_crop(size, scale, crop):
    """The arguments with which `fn.resize` makes only a random crop of the scaled image."""
    scaled = dali_math.floor(size * scale)
    seen = dali_math.min(scaled, np.float32(crop))
    start = uniform(0, 1, shape=2) * (scaled - seen)
    return {"size": seen, "roi_start": start / scaled, "roi_end": (start + seen) / scaled, "roi_relative": True}


def random_resized_crop(data, recipe):
    """It decodes only the crop's region."""
    image = fn.decoders.image_random_crop(data, random_area=recipe.crop_area, random_aspect_ratio=recipe.crop_aspect)
    interpolation = {"bicubic": types.INTERP_CUBIC, "bilinear": types.INTERP_LINEAR}[recipe.interpolation]
    return fn.resize(image, size=[recipe.size] * 2, interp_type=interpolation)


def imagenet(recipe, files):
    data, label = files.images()
    return finished(random_resized_crop(data, recipe), recipe, mirror=chance(recipe.mirror)), label


def deit(recipe, files):
    """One operation stands for two at half the chance. Mixup stands for CutMix too, and makes no soft target."""
    data, label = files.images()
    image = rand_augment.rand_augment(random_resized_crop(data, recipe), n=1, m=27, shape=(recipe.size, recipe.size))
    if chance(recipe.erasing):
        image = fn.erase(image, anchor=uniform(0, 0.6, shape=2), shape=uniform(0.15, 0.6, shape=2), normalized=True)
    image = finished(image, recipe, mirror=chance(recipe.mirror))
    partners, weight = fn.batch_permutation(), fn.random.beta(alpha=recipe.mixup_alpha, beta=recipe.mixup_alpha)
    mixed = image * weight + fn.permute_batch(image, indices=partners) * (1 - weight)
    return mixed, label, fn.permute_batch(label, indices=partners), weight


def fine_grained(recipe, files):
    data, label = files.images()
    image = fn.resize(fn.decoders.image(data), **scaled_crop(types.Constant(np.float32([240, 240])), 1, recipe.crop))
    return finished(image, recipe, mirror=chance(recipe.mirror)), label


def deeplab(recipe, files):
    data, _ = files.images()
    size = size_in_file(data)
    window = scaled_crop(size, recipe.base_size * uniform(*recipe.scale_range) / fn.reductions.min(size), recipe.crop)
    image = fn.resize(fn.decoders.image(data), **window)
    mask = fn.resize(files.masks(), interp_type=types.INTERP_NN, antialias=False, **window)
    padding, mirror = {"crop": [recipe.crop] * 2, "out_of_bounds_policy": "pad"}, chance(recipe.mirror)
    mask = fn.crop(fn.flip(mask, horizontal=mirror), fill_values=255, **padding)
    return finished(image, recipe, mirror=mirror, **padding), fn.cast(mask, dtype=types.INT64)


def ssd(recipe, files):
    """The crop is drawn on the zoomed-out canvas, and cut from the image itself."""
    (data, _), (boxes, labels) = files.images(), files.objects()
    zoom, x, y = 1 + chance(0.5) * uniform(0, 3), uniform(0, 1), uniform(0, 1)
    boxes = fn.bbox_paste(boxes, ratio=zoom, paste_x=x, paste_y=y, ltrb=True)
    limits = {"aspect_ratio": [0.5, 2], "scaling": [0.3, 1], "thresholds": [0, 0.1, 0.3, 0.5, 0.7, 0.9]}
    start, shape, boxes, labels = fn.random_bbox_crop(boxes, labels, bbox_layout="xyXY", **limits)
    start = start * zoom - fn.stack(x, y) * (zoom - 1)
    image = fn.slice(fn.decoders.image(data), start, shape * zoom, out_of_bounds_policy="pad", fill_values=117)
    image = fn.resize(image, size=[300, 300], antialias=False)
    image, mirror = fn.color_twist(image, **twist((0.875, 1.125), (0.5, 1.5), (0.5, 1.5), 18)), chance(0.5)
    targets = fn.box_encoder(fn.bb_flip(boxes, ltrb=True, horizontal=mirror), labels, anchors=corners(files.dm.priors))
    return finished(image, recipe, mirror=mirror), *targets


def corners(priors):
    centers, sides = priors[:, :2], priors[:, 2:]
    return torch.cat([centers - sides / 2, centers + sides / 2], 1).clamp(0, 1).ravel().tolist()


def detr(recipe, files):
    """Its crop is a share of each side, and the resize before it is left out."""
    (data, _), (boxes, labels) = files.images(), files.objects()
    limits = {"aspect_ratio": [0.5, 2], "scaling": [0.6, 1], "thresholds": [0]}
    start, shape, boxes, labels = fn.random_bbox_crop(boxes, labels, bbox_layout="xyXY", **limits)
    side, mirror = fn.random.uniform(values=list(range(480, 801, 32))), chance(0.5)
    image = fn.resize(fn.decoders.image_slice(data, start, shape), resize_shorter=side, max_size=recipe.max_size)
    boxes = fn.bb_flip(boxes, ltrb=True, horizontal=mirror)
    return fn.pad(finished(image, recipe, mirror=mirror)), fn.pad(boxes), fn.pad(labels)


def monodepth(recipe, files):
    left, right = [fn.resize(fn.decoders.image(data), size=recipe.size) for data in files.views()]
    mirror = chance(recipe.mirror)
    if mirror:
        left, right = right, left
    left, right = finished(left, recipe, mirror=mirror), finished(right, recipe, mirror=mirror)
    if chance(recipe.color):
        gamma, gains = uniform(*recipe.gamma), uniform(*recipe.brightness) * uniform(0.8, 1.2, shape=[3, 1, 1])
        left, right = dali_math.min(left**gamma * gains, 1.0), dali_math.min(right**gamma * gains, 1.0)
    return left, right


def monodepth2(recipe, files):
    colors, recolors = twist(recipe.brightness, recipe.contrast, recipe.saturation, recipe.hue), chance(recipe.color)
    outputs = []
    for data, flip in files.frames():
        clean = augmented = fn.resize(fn.decoders.image(data), size=recipe.size)
        if recolors:
            augmented = fn.color_twist(clean, **colors)
        outputs += [finished(clean, recipe, mirror=flip[0]), finished(augmented, recipe, mirror=flip[0])]
    return tuple(outputs)


def raft_stereo(recipe, files):
    """The dense variant."""
    views = files.views()
    scale = dali_math.exp(math.log(2) * (uniform(*recipe.log2_scale) + uniform(-0.2, 0.2, shape=2)))
    size = size_in_file(views[0])
    scale = dali_math.max(scale, types.Constant(np.float32(recipe.crop) + 8) / size)
    window = scaled_crop(size, scale, recipe.crop) | {"antialias": False}
    colors = twist((0.6, 1.4), (0.6, 1.4), recipe.saturation, 57)
    left, right = [fn.color_twist(fn.resize(fn.decoders.image(data), **window), **colors) for data in views]
    if chance(recipe.eraser):
        right = fn.erase(right, anchor=uniform(0, 1, shape=2), shape=uniform(50, 99, shape=2), normalized_anchor=True)
    return finished(left, recipe), finished(right, recipe), fn.resize(files.disparities(), **window) * scale[1]


GRAPHS = {
    "DeepLab": deeplab,
    "SSD": ssd,
    "DETR": detr,
    "Monodepth": monodepth,
    "Monodepth2": monodepth2,
    "RAFTStereo": raft_stereo,
    "FineGrained": fine_grained,
    "DeiT": deit,
    "ImageNet": imagenet,
}
