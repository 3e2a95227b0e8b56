# COCO 2017 with the data recipe, batch and length of SSD512 (Liu et al., 2016).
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
      class_path: visionfeed.detection.SSD
      init_args:
        priors: ssd512_coco
    global_batch_size: 24
    steps_per_epoch: 13000
    val_fraction: 0
model:
  class_path: visionfeed.models.DetectionModel
  init_args:
    backbone: resnet50.a1_in1k
    pretrained: true
optimizer:
  class_path: torch.optim.SGD
  init_args: {lr: 0.001, momentum: 0.9, weight_decay: 5.0e-4}
schedule: {decay: steps, milestones: [0.6923, 0.9231], warmup: 0.001, warmup_from: 0.333}
trainer:
  max_steps: 520000
  callbacks: [visionfeed.models.BatchPicture]
