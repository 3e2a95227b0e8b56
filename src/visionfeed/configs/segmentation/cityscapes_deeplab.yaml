# Cityscapes with the DeepLab recipe.
data:
  class_path: visionfeed.SegmentationDataModule
  init_args:
    dataset:
      class_path: visionfeed.segmentation.Cityscapes
      init_args:
        root: data/cityscapes
    recipe:
      class_path: visionfeed.segmentation.DeepLab
      init_args:
        crop: 481
    global_batch_size: 16
    val_fraction: 0
model:
  class_path: visionfeed.models.SegmentationModel
  init_args:
    backbone: resnet50.a1_in1k
    pretrained: true
    backbone_args: {output_stride: 16}
    width: 256
optimizer:
  class_path: torch.optim.SGD
  init_args: {lr: 0.01, momentum: 0.9, weight_decay: 1.0e-4}
schedule: {decay: poly, power: 0.9}
trainer:
  max_epochs: 160
  callbacks: [visionfeed.models.BatchPicture]
