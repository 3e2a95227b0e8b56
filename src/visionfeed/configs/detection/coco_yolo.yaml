# COCO 2017 with YOLO's data recipe: 100 epochs, of which the last 10 have no mosaic.
# The reference model is an SSD, so the recipe also matches the boxes to priors.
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
      class_path: visionfeed.detection.YOLO
      init_args:
        size: 640
        mosaic_epochs: 90
        matching: true
    global_batch_size: 16
    val_fraction: 0
model:
  class_path: visionfeed.models.DetectionModel
  init_args:
    backbone: resnet50.a1_in1k
    pretrained: true
optimizer:
  class_path: torch.optim.AdamW
  init_args: {lr: 3.0e-4, weight_decay: 0.01}
schedule: {decay: cosine, warmup: 0.03}
trainer:
  max_epochs: 100
  callbacks: [visionfeed.models.BatchPicture]
