# Food-101 with the data recipe and batch of Prompt-CAM.
# It has no validation split, so a tenth of the training images is held out.
data:
  class_path: visionfeed.ClassificationDataModule
  init_args:
    dataset:
      class_path: visionfeed.classification.Food101
      init_args:
        root: data/food-101
    recipe:
      class_path: visionfeed.classification.FineGrained
      init_args:
        crop: 224
    global_batch_size: 16
    val_fraction: 0.1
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
