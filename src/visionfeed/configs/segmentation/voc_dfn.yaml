# VOC 2012 with the data recipe, batch and length of DFN (Yu et al., 2018).
# It trains on train_aug if SegmentationClassAug or SBD is under the root, as published, and on train if not.
data:
  class_path: visionfeed.SegmentationDataModule
  init_args:
    dataset:
      class_path: visionfeed.segmentation.VOCSegmentation
      init_args:
        root: data/VOCdevkit
    recipe:
      class_path: visionfeed.segmentation.DFN
      init_args:
        crop: 512
    global_batch_size: 32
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
  init_args: {lr: 0.008, momentum: 0.9, weight_decay: 1.0e-4}
schedule: {decay: poly, power: 0.9}
trainer:
  max_epochs: 120
  callbacks: [visionfeed.models.BatchPicture]
