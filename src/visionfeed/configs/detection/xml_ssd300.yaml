# Your own images with VOC XML files, as labelImg and CVAT save them.
# A tenth of the training data validates, unless there is a validation split.
data:
  class_path: visionfeed.DetectionDataModule
  init_args:
    dataset:
      class_path: visionfeed.detection.VOCDetection
      init_args:
        root: data/xml
    recipe:
      class_path: visionfeed.detection.SSD
      init_args:
        priors: ssd300_voc
    global_batch_size: 8
    drop_last: false
model:
  class_path: visionfeed.models.DetectionModel
  init_args:
    backbone: resnet18.a1_in1k
    pretrained: true
optimizer:
  class_path: torch.optim.AdamW
  init_args: {lr: 3.0e-4, weight_decay: 0.01}
schedule: {decay: cosine, warmup: 0.05}
trainer:
  max_epochs: 100
  callbacks: [visionfeed.models.BatchPicture]
