# COCO 2017 with the data recipe and batch of DETR (Carion et al., 2020).
# There is no reference model for images of varying sizes, so this file has only the data: add your own model.
data:
  class_path: visionfeed.DetectionDataModule
  init_args:
    dataset:
      class_path: visionfeed.detection.COCODetection
      init_args:
        root: data/coco
        train: train2017
        val: val2017
    recipe:
      class_path: visionfeed.detection.DETR
    global_batch_size: 64
    group_by_aspect: true
    val_fraction: 0
