# Your own folders of images and masks.
# A tenth of the training data validates, unless there is a validation split.
data:
  class_path: visionfeed.SegmentationDataModule
  init_args:
    dataset:
      class_path: visionfeed.segmentation.MaskFolders
      init_args:
        root: data/masks
    recipe:
      class_path: visionfeed.segmentation.DeepLab
      init_args:
        crop: 481
    global_batch_size: 8
    drop_last: false
model:
  class_path: visionfeed.models.SegmentationModel
  init_args:
    backbone: resnet18.a1_in1k
    pretrained: true
optimizer:
  class_path: torch.optim.AdamW
  init_args: {lr: 3.0e-4, weight_decay: 0.01}
schedule: {decay: cosine, warmup: 0.05}
trainer:
  max_epochs: 50
  callbacks: [visionfeed.models.BatchPicture]
