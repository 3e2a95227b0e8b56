# ImageNet in class folders, from scratch, with the data recipe and batch of DeiT.
data:
  class_path: visionfeed.ClassificationDataModule
  init_args:
    dataset:
      class_path: visionfeed.classification.ClassFolders
      init_args:
        root: data/imagenet
    recipe:
      class_path: visionfeed.classification.DeiT
      init_args:
        size: 224
    global_batch_size: 1024
model:
  class_path: visionfeed.models.ClassificationModel
  init_args:
    backbone: deit_small_patch16_224
    pretrained: false
    backbone_args: {drop_path_rate: 0.1}
optimizer:
  class_path: torch.optim.AdamW
  init_args: {lr: 1.0e-3, weight_decay: 0.05}
schedule: {decay: cosine, warmup: 0.017}
trainer:
  max_epochs: 300
  callbacks: [visionfeed.models.BatchPicture]
