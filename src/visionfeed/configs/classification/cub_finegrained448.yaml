# CUB-200-2011 at 448 pixels, with the data recipe and batch of TransFG.
# As published, it scores the test split. To tune, set `val: null` and `val_fraction: 0.1`.
data:
  class_path: visionfeed.ClassificationDataModule
  init_args:
    dataset:
      class_path: visionfeed.classification.CUB
      init_args:
        root: data/CUB_200_2011
        val: test
    recipe:
      class_path: visionfeed.classification.FineGrained
      init_args:
        crop: 448
        resize: 600
        center_crop: true
        mean: [0.485, 0.456, 0.406]
        std: [0.229, 0.224, 0.225]
    global_batch_size: 64
    val_fraction: 0
model:
  class_path: visionfeed.models.ClassificationModel
  init_args:
    backbone: resnet50.a1_in1k
    pretrained: true
optimizer:
  class_path: torch.optim.AdamW
  init_args: {lr: 3.0e-4, weight_decay: 0.01}
schedule: {decay: cosine, warmup: 0.05}
trainer:
  max_epochs: 30
  callbacks: [visionfeed.models.BatchPicture]
